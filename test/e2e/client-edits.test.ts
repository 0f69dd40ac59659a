import { expect, it, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { MOST_EDITS } from "../../src/client/edits.ts";
import { Session } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { emptyTenant } from "../tenant.ts";
import { url } from "./service.ts";

const asking = (id, expr, approval) => ({ id, effect: "confirm", tools: "*", when: { expr }, approval });

/** Refunds over 100 ask, and their amount and details may be edited. */
async function newShop({ rules = [], counters = [], tool = {} } = {}) {
  const { admin, as, hostKey, overseer } = await emptyTenant();
  const inputSchema = { type: "object", additionalProperties: true, properties: { amount: { type: "number" } } };
  const large = asking("large", "args.amount > 100", { editable: ["/amount", "/details"] });
  await admin.publish({
    tools: [{ name: "refund", inputSchema, capabilities: ["data.write"], effect: "write", ...tool }],
    policy: { counters, rules: [{ id: "all", effect: "allow", tools: "*" }, large, ...rules] },
  });
  const relay = as((await admin.createKey({ name: "relay", roles: ["relay"] })).key);
  const host = as(hostKey);
  const session = await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING, executes: "*" });
  const edit = async ({ id }, changes, approver?) => {
    const { digest, arguments: args } = await overseer.getChallenge(id);
    const response = { verdict: "approve", digest, arguments: { ...args, ...changes }, approver };
    await (approver ? relay : overseer).respond(id, response);
  };
  return { host, session, edit, execute: vi.fn((approved) => approved) };
}

const pendingOf = (run) =>
  run.then(() => expect.unreachable()).catch((error) => error.challenge ?? Promise.reject(error));

it.each(["a host", "a token"])(
  "runs the edited call once when a person wants a smaller amount, for %s",
  async (who) => {
    const { session: own, edit, execute } = await newShop();
    const session = who === "a host" ? own : new Session({ url, token: own.token });
    const [args, onEdit] = [{ order: "a", amount: 500 }, vi.fn()];
    const options = { callId: "c", acceptEdits: true, onEdit, onChallenge: (link) => edit(link, { amount: 300 }) };
    expect(await session.run("refund", args, options, execute)).toEqual({ order: "a", amount: 300 });
    expect(onEdit.mock.calls).toMatchObject([[{ approver: "grace", changes: [{ path: "/amount", value: 300 }] }]]);

    for (const amount of [500, 300]) {
      const again = session.run("refund", { ...args, amount }, options, execute);
      await expect(again).rejects.toMatchObject({ code: "already_consumed" });
    }
    expect([execute.mock.calls.length, args.amount]).toEqual([1, 500]);
  },
);

it("takes an edit for a rejection that says what to change, unless asked", async () => {
  const { session, edit, execute } = await newShop();
  const options = { callId: "c", onChallenge: (link) => edit(link, { amount: 300 }) };
  for (let tries = 0; tries < 2; tries++) {
    await expect(session.run("refund", { amount: 500 }, options, execute)).rejects.toMatchObject({
      code: "rejected_by_approver",
      message: expect.stringContaining("/amount to 300"),
      edit: { changes: [{ path: "/amount", value: 300 }] },
    });
  }
  expect(execute).not.toHaveBeenCalled();
});

it.each(["obtainReceipt", "assertAllowed"])("never gives %s a receipt for other arguments", async (method) => {
  const { session, edit } = await newShop();
  const options = { acceptEdits: true, wait: 60_000, onChallenge: (link) => edit(link, { amount: 300 }) };
  await expect(session[method]("refund", '{"amount":500}', options)).rejects.toMatchObject({
    code: "rejected_by_approver",
  });
});

it("follows two edits from the first arguments and the call id alone", async () => {
  const rules = [asking("own", "args.amount == 300", { from: "subject", editable: ["/amount"] })];
  const { host, session, edit, execute } = await newShop({ rules });
  const run = async () =>
    (await host.session(session.id)).run(
      "refund",
      '{"amount": 500}',
      { callId: "c", acceptEdits: true, wait: 0 },
      execute,
    );
  await edit(await pendingOf(run()), { amount: 300 });
  const second = await pendingOf(run());
  expect(await pendingOf(run())).toEqual(second);
  await edit(second, { amount: 80 }, { id: "ada" });
  expect(await run()).toEqual({ amount: 80 });
});

it("runs once when several processes take up one edit", async () => {
  const { host, session, edit, execute } = await newShop();
  const run = async () =>
    (await host.session(session.id)).run(
      "refund",
      { amount: 500 },
      { callId: "c", acceptEdits: true, wait: 0 },
      execute,
    );
  await edit(await pendingOf(run()), { amount: 300 });
  const ends = await Promise.all(
    [1, 2, 3, 4].map(() =>
      run().then(
        () => "ran",
        ({ code }) => code,
      ),
    ),
  );
  expect(ends.sort()).toEqual(["already_consumed", "already_consumed", "already_consumed", "ran"]);
});

it("decides the edited call on its own facts", async () => {
  const factsSchema = { type: "object", required: ["paid"], properties: { paid: { type: "boolean" } } };
  const rules = [{ id: "unpaid", effect: "deny", tools: "*", when: { expr: "!facts.paid" } }];
  const { session, edit, execute } = await newShop({ rules, tool: { factsSchema } });
  const args = { amount: 500 };
  const facts = ({ amount } = args) => ({ paid: amount <= 500 });
  const options = { acceptEdits: true, facts, onChallenge: (link) => edit(link, { amount: 600 }) };
  await expect(session.run("refund", args, options, execute)).rejects.toMatchObject({ reasons: [{ rule: "unpaid" }] });
  expect(execute).not.toHaveBeenCalled();
});

it("keeps large integers exact, secrets whole, and any key as data", async () => {
  const { session, edit, execute } = await newShop({ tool: { secret: ["/card"] } });
  const text = '{"amount":500,"id":9007199254740993,"card":"4242","details":{"a/~1":[1,{"b":2}],"gone":1}}';
  const details = { "a/~1": [18446744073709551615n, { b: null }], ["__proto__"]: { admin: true } };
  const options = { acceptEdits: true, onChallenge: (link) => edit(link, { details }) };
  const ran = await session.run("refund", text, options, execute);
  expect(ran).toEqual({ amount: 500, id: 9007199254740993n, card: "4242", details });
  expect([Object.keys(ran.details), ran.details.admin, {}.admin]).toEqual([
    ["a/~1", "__proto__"],
    undefined,
    undefined,
  ]);
});

it("follows as many edits as the service allows", () => {
  expect(MOST_EDITS).toBe(LIMITS.edits);
});

it("takes up an edit that fits a budget which the first arguments no longer do", async () => {
  const counters = [{ id: "spent", tools: "*", amount: "args.amount", per: "subject" }];
  const rules = [{ id: "budget", effect: "deny", tools: "*", when: { counter: { id: "spent", above: 550 } } }];
  const { session, edit, execute } = await newShop({ counters, rules });
  const run = () => session.run("refund", { amount: 500 }, { callId: "c", acceptEdits: true, wait: 0 }, execute);
  const challenge = await pendingOf(run());
  await session.run("refund", { amount: 100 }, {}, execute);
  await edit(challenge, { amount: 300 });
  expect(await run()).toEqual({ amount: 300 });
});

it("runs one of two identical calls whose shared challenge was edited, even to what needs no approval", async () => {
  const { session, edit, execute } = await newShop();
  const run = (callId) => session.run("refund", { amount: 900 }, { callId, acceptEdits: true, wait: 0 }, execute);
  const [challenge] = [await pendingOf(run("a")), await pendingOf(run("b"))];
  await edit(challenge, { amount: 50 });
  const results = await Promise.all(["a", "b"].map((callId) => run(callId).catch(({ message }) => message)));
  expect(results).toEqual([{ amount: 50 }, expect.stringContaining("has been used")]);
  expect(execute).toHaveBeenCalledTimes(1);
});
