import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import {
  ApprovalPending,
  type ChallengeLink,
  type Configuration,
  Denied,
  type NewSession,
  paginate,
  Refused,
  Session,
} from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { Server } from "./server.ts";

const CONFIGURATION: Configuration = {
  tools: [
    {
      name: "transfer",
      inputSchema: { type: "object", properties: { amount: { type: "number" }, id: { type: "integer" }, memo: {} } },
      capabilities: ["data.write"],
      effect: "write",
    },
    {
      name: "refund",
      inputSchema: { type: "object" },
      factsSchema: { type: "object", required: ["paid"], properties: { paid: { type: "boolean" } } },
      capabilities: ["data.write"],
      effect: "destructive",
    },
  ],
  policy: {
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "large", effect: "confirm", tools: ["transfer"], when: { expr: "args.amount > 100" } },
      { id: "cap", effect: "deny", tools: ["transfer"], when: { expr: "args.amount > 1000" }, message: "Too much." },
      { id: "unpaid", effect: "deny", tools: ["refund"], when: { expr: "!facts.paid" } },
    ],
  },
};
const SMALL = { amount: 1 };
const LARGE = { amount: 500 };

let server: Server;
beforeAll(async () => {
  server = await Server.start();
  await server.as("admin").publish(CONFIGURATION);
});
afterAll(() => server.stop());

const open = (claims?: Partial<NewSession>) =>
  server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING, ...claims });
const approve = ({ id }: ChallengeLink) => server.answer(id, "approve");
const echo = () => vi.fn((approved: unknown) => approved);

describe("run", () => {
  it("throws Denied with the rule and its message", async () => {
    const [session, tool] = [await open(), echo()];
    const error = await session.run("transfer", { amount: 5000 }, {}, tool).catch((error: unknown) => error);
    expect(error).toBeInstanceOf(Denied);
    expect(error).toMatchObject({ code: "denied_by_rule", message: "Too much.", reasons: [{ rule: "cap" }] });
    expect(tool).not.toHaveBeenCalled();
  });

  it.each([
    ["an object", { amount: 1, id: 9007199254740993n }],
    ["the model's string", '{"amount": 1.0, "id": 9007199254740993}'],
  ])("keeps a 64-bit integer exact in %s", async (_, args) => {
    expect(await (await open()).run("transfer", args, {}, echo())).toEqual({ amount: 1, id: 9007199254740993n });
  });

  it("names the argument that is wrong", async () => {
    const running = (await open()).run("transfer", { amount: "1" }, {}, echo());
    await expect(running).rejects.toThrow("The argument /amount must be a number.");
  });

  it.each(['{"amount": 1, "amount": 5000}', '{"amount": 1', "[]"])("denies the model's string %s", async (args) => {
    await expect((await open()).run("transfer", args, {}, echo())).rejects.toMatchObject({ code: "invalid_arguments" });
  });

  it("refuses arguments that JSON would change", async () => {
    await expect((await open()).run("transfer", { memo: new Date() }, {}, echo())).rejects.toThrow(TypeError);
  });

  it("carries megabytes of arguments, and names the limit past them", async () => {
    const session = await open();
    const send = (bytes: number) =>
      session.run("transfer", { ...SMALL, memo: "x".repeat(bytes) }, {}, (a) => a.memo.length);
    expect(await send(9_000_000)).toBe(9_000_000);
    await expect(send(9_500_000)).rejects.toMatchObject({ problem: { limit: { name: "call_body_bytes" } } });
  });
});

describe("a call that needs a person", () => {
  it("runs with what was approved, whatever becomes of the caller's object meanwhile", async () => {
    const args = { amount: 500, memo: { note: "rent" } };
    const onChallenge = (challenge: ChallengeLink) => {
      args.amount = 999;
      args.memo.note = "changed";
      return approve(challenge);
    };
    const approved = await (await open()).run("transfer", args, { onChallenge }, echo());
    expect(approved).toEqual({ amount: 500, memo: { note: "rent" } });
  });

  it.concurrent("is woken from its long poll by the answer", async ({ expect }) => {
    const polls: string[] = [];
    const watching = (url: string, init: RequestInit) => {
      const id = /challenges\/(\w+)/.exec(url)?.[1];
      if (id) {
        polls.push(new URL(url).search);
        setTimeout(() => server.answer(id, "approve"), 1200);
      }
      return fetch(url, init);
    };
    const session = await server.as("host", { fetch: watching, timeout: 1000 }).session((await open()).id);
    expect(await session.run("transfer", LARGE, {}, echo())).toEqual(LARGE);
    expect(polls).toEqual(["?wait=25"]);
  });

  it.concurrent("is denied when its challenge expires", async ({ expect }) => {
    const run = (await open({ ttl: "2s" })).run("transfer", LARGE, {}, echo());
    await expect(run).rejects.toMatchObject({ name: "Denied", code: "ttl_expired" });
  });

  it("is decided on fresh facts after the yes", async () => {
    const facts = vi.fn().mockResolvedValueOnce({ paid: true }).mockResolvedValueOnce({ paid: false });
    const run = (await open()).run("refund", {}, { facts, onChallenge: approve }, echo());
    await expect(run).rejects.toMatchObject({ reasons: [{ rule: "unpaid" }] });
    expect(facts).toHaveBeenCalledTimes(2);
  });

  it("is denied with the person's message when they say no, and they are not asked again", async () => {
    const [session, tool] = [await open(), echo()];
    const onChallenge = vi.fn(({ id }: ChallengeLink) => server.answer(id, "reject", "Use the other account."));
    const denial = { code: "rejected_by_approver", message: expect.stringContaining("Use the other account.") };
    await expect(session.run("transfer", LARGE, { onChallenge }, tool)).rejects.toMatchObject(denial);
    await expect(session.run("transfer", LARGE, { onChallenge }, tool)).rejects.toMatchObject(denial);
    expect(onChallenge).toHaveBeenCalledOnce();
    expect(tool).not.toHaveBeenCalled();
  });

  it("is denied when its challenge is cancelled", async () => {
    const session = await open();
    const run = session.run("transfer", LARGE, { onChallenge: ({ id }) => session.cancelChallenge(id) }, echo());
    await expect(run).rejects.toMatchObject({ name: "Denied", code: "challenge_cancelled" });
  });

  it("asks again when an equal call has spent the approval", async () => {
    const [session, tool] = [await open(), echo()];
    const onChallenge = vi.fn(approve).mockImplementationOnce(async (challenge) => {
      const approved = await approve(challenge);
      await session.run("transfer", LARGE, {}, tool);
      return approved;
    });
    await session.run("transfer", LARGE, { onChallenge }, tool);
    expect(new Set(onChallenge.mock.calls.map(([{ id }]) => id)).size).toBe(2);
    expect(tool).toHaveBeenCalledTimes(2);
  });

  it("is taken up by another client from its session id and call id", async () => {
    const tool = echo();
    const pending = await (await open()).run("transfer", LARGE, { wait: 50 }, tool).catch((error: unknown) => error);
    if (!(pending instanceof ApprovalPending)) return expect.unreachable();
    expect(pending.challenge.url.startsWith(`${server.url}/`)).toBe(true);
    await approve(pending.challenge);

    const resumed = await server.as("host").session(pending.sessionId);
    const again = () => resumed.run("transfer", LARGE, { callId: pending.callId }, tool);
    expect(await again()).toEqual(LARGE);
    await expect(again()).rejects.toMatchObject({ code: "already_consumed" });
    expect(tool).toHaveBeenCalledOnce();
  });

  it.each([
    ["cancelled", new Error("The user pressed Stop.")],
    ["pending", new DOMException("Time is up.", "TimeoutError")],
  ])("stops waiting when aborted, and leaves the challenge %s after %s", async (status, reason) => {
    const [session, controller] = [await open(), new AbortController()];
    const onChallenge = vi.fn((_: ChallengeLink) => void setTimeout(() => controller.abort(reason), 50));
    await expect(session.run("transfer", LARGE, { onChallenge, signal: controller.signal }, echo())).rejects.toBe(
      reason,
    );

    const [challenge] = onChallenge.mock.calls[0] ?? expect.unreachable();
    await vi.waitFor(
      async () => expect(await session.waitForChallenge(challenge, { wait: 0 })).toMatchObject({ status }),
      { timeout: 30_000 },
    );
  });

  it("keeps waiting while the server is killed and started again", async () => {
    let answered: Promise<unknown> | undefined;
    const onChallenge = (challenge: ChallengeLink) => {
      answered = server.restart().then(() => approve(challenge));
    };
    expect(await (await open()).run("transfer", LARGE, { onChallenge }, echo())).toEqual(LARGE);
    await answered;
  });
});

describe("a session made from a token", () => {
  it("runs only the tools that its host lets it execute", async () => {
    const inPage = async (executes: string[]) =>
      new Session({ url: server.url, token: (await open({ executes })).token });
    expect(await (await inPage(["transfer"])).run("transfer", LARGE, { onChallenge: approve }, echo())).toEqual(LARGE);
    await expect((await inPage([])).run("transfer", SMALL, {}, echo())).rejects.toMatchObject({ code: "forbidden" });
  });

  it("proposes a call that an executor verifies, consumes once and reports", async () => {
    const [page, executor] = [new Session({ url: server.url, token: (await open()).token }), server.as("host")];
    const { authorization = expect.unreachable() } = await page.authorize("transfer", SMALL);
    const call = { token: authorization.token, subject: "ada", tool: "transfer", arguments: SMALL };

    expect(await executor.verify(call)).toMatchObject({ authorization_id: authorization.id });
    const { id: receipt } = await executor.consume(call);
    await expect(executor.consume(call)).rejects.toBeInstanceOf(Refused);
    await executor.reportOutcome({ receipt, status: "failed" });
    expect(await executor.reportOutcome({ receipt, status: "succeeded" })).toMatchObject({ status: "failed" });
  });
});

describe("a host", () => {
  it("has a batch decided in order", async () => {
    const decisions = await (await open()).authorizeBatch([
      { tool: "transfer", arguments: SMALL, consume: true },
      { tool: "transfer", arguments: LARGE },
      { tool: "transfer", arguments: "{" },
    ]);
    expect(decisions).toMatchObject([{ receipt: {} }, { outcome: "confirm" }, { outcome: "deny" }]);
  });

  it("renews the intent, reports influence and closes", async () => {
    const session = await open();
    await session.renewIntent({ ...EVERYTHING, tools: ["refund"] });
    expect((await session.authorize("transfer", SMALL)).reasons).toMatchObject([{ code: "outside_scope" }]);

    await session.reportInfluence({ kind: "retrieval", labels: ["untrusted"] });
    expect((await session.state()).influence).toContain("untrusted");

    await session.close();
    await expect(server.as("host").session(session.id)).rejects.toMatchObject({ code: "session_ended" });
  });
});

it("lets an admin publish, roll back, freeze and rotate, and an auditor page through it", async () => {
  const { id, admin_key } = await server.as("root").createTenant({ id: "other" });
  const admin = server.as("admin", { key: admin_key });
  await admin.publish(CONFIGURATION, { ifRelease: 0 });
  await expect(admin.publish(CONFIGURATION, { ifRelease: 0 })).rejects.toMatchObject({ code: "release_changed" });
  await admin.publish({ ...CONFIGURATION, policy: { rules: [] } });
  await admin.activateRelease(1);
  expect((await admin.getPolicy()).rules).toHaveLength(4);
  expect(await admin.setFrozen(true)).toMatchObject({ frozen: true });
  const { kid } = await admin.rotateSigningKey();
  expect((await admin.getJwks(id)).keys.map((key) => key.kid)).toContain(kid);

  const auditor = server.as("auditor", { key: (await admin.createKey({ name: "a", roles: ["auditor"] })).key });
  const published = async () => {
    const releases = [];
    const list = (cursor?: string) => auditor.listEvents({ type: "release.published", limit: 1, cursor });
    for await (const event of paginate(list)) releases.push(event.release);
    return releases;
  };
  await expect.poll(published, { timeout: 15_000, interval: 200 }).toEqual([1, 2]);
});
