import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { exports } from "cloudflare:workers";
import { describe, expect, test, vi } from "vitest";
import { Inbox } from "../../durable-objects/inbox/inbox.ts";
import { payments, transfer } from "../fixtures.ts";
import { advance, count, drain, env, evict, HOUR, MINUTE, newTenant, ok, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

const when = (amount) => ({ expr: `args.amount == ${amount}` });
const rules = [
  {
    id: "finance",
    effect: "confirm",
    tools: ["payments.transfer"],
    when: when(1),
    approval: { count: 2, from: { groups: ["finance"] } },
  },
  { id: "own", effect: "confirm", tools: ["payments.transfer"], when: when(2), approval: { from: "subject" } },
];

async function scene() {
  const tenant = await newTenant(payments({ rules }));
  const session = await tenant.open();
  const object = () => env.INBOX.getByName(tenant.id);
  const announced = () => expect.poll(() => count(session.ledger, "notices"), { interval: 5 }).toBe(0);
  const page = (key = tenant.keys.approver, query = "") => ok(tenant.send("GET", `/v1/challenges?${query}`, key));
  const amounts = async (key?, query?) => {
    await announced();
    return (await page(key, query)).items.map((challenge) => challenge.arguments.amount);
  };
  return { tenant, session, object, announced, page, amounts };
}

describe("the inbox", () => {
  test("lists for each caller what they may answer", async () => {
    const { tenant, session, amounts } = await scene();
    const [quorum] = await session.batch([transfer(1), transfer(2), transfer(500)]);
    const approver = async (principal, groups) => (await tenant.newKey({ roles: ["approver"], principal, groups })).key;
    const [alan, ada] = [await approver("alan", ["finance"]), await approver("ada", ["finance"])];
    const relay = async (groups) => (await tenant.newKey({ roles: ["relay"], groups })).key;

    expect([await amounts(), await amounts(alan), await amounts(ada)]).toEqual([[500], [1, 500], [2, 500]]);
    expect([await amounts(await relay([])), await amounts(await relay(["finance"]))]).toEqual([
      [2, 500],
      [1, 2, 500],
    ]);
    const key = await relay(["finance"]);
    expect([
      await amounts(key, "approver=ada"),
      await amounts(key, "approver=eve"),
      await amounts(key, "approver=eve&groups=finance"),
    ]).toEqual([[2, 500], [], [1]]);
    expect(await amounts(key, "approver=eve&groups=board,finance")).toEqual([1]);

    await ok(tenant.answer(quorum.challenge, "approve", {}, alan));
    expect([await amounts(alan), await amounts(await approver("barbara", ["finance"]))]).toEqual([[500], [1, 500]]);
  });

  test("drops a challenge that is answered, cancelled or expired, and keeps none of its arguments", async () => {
    const { tenant, session, object, amounts } = await scene();
    const [approved, rejected, cancelled] = await session.batch([101, 102, 103, 104].map((amount) => transfer(amount)));
    await ok(tenant.answer(approved.challenge));
    await ok(tenant.answer(rejected.challenge, "reject"));
    await ok(tenant.send("DELETE", `/v1/challenges/${cancelled.challenge.id}`, session.token));
    expect([await amounts(), await count(object, "challenges WHERE record NOT NULL")]).toEqual([[104], 1]);

    advance(15 * MINUTE);
    expect(await amounts()).toEqual([]);
    advance(HOUR);
    await runDurableObjectAlarm(object());
    expect([await count(object, "challenges"), await count(object, "audiences")]).toEqual([0, 0]);
  });

  test("pages without gaps, and reads rows in step with the page and not with the inbox", async () => {
    const { session, object, announced, page } = await scene();
    const opened = await session.batch(Array.from({ length: 60 }, (_, n) => transfer(101 + n)));
    await announced();
    const listed = [];
    for (let cursor = "0"; cursor; ) {
      const next = await page(undefined, `limit=7&cursor=${cursor}`);
      listed.push(...next.items.map(({ id }) => id));
      cursor = next.cursor;
    }
    expect(listed).toEqual(opened.map(({ challenge }) => challenge.id));

    const cursors = await runInDurableObject(object(), (_, { storage }) => vi.spyOn(storage.sql, "exec").mock.results);
    await page(undefined, "limit=2");
    expect(
      await runInDurableObject(object(), () => cursors.reduce((sum, { value }) => sum + value.rowsRead, 0)),
    ).toBeLessThan(15);
  });

  test.each([
    [0, ["arguments", "nonce"]],
    [1, []],
  ])("leaves long arguments to the challenge itself: %i past 16 KiB", async (past, fields) => {
    const { session, announced, page } = await scene();
    const to = "x".repeat(16 * 1024 + past - JSON.stringify({ to: "", amount: 500 }).length);
    const { challenge } = await session.authorize({ ...transfer(1), arguments: { to, amount: 500 } });
    await announced();
    const [listed] = (await page()).items;
    expect(["arguments", "nonce"].filter((field) => field in listed)).toEqual(fields);
    expect(await session.challenge(challenge)).toMatchObject({
      ...listed,
      arguments: { to },
      nonce: expect.any(String),
    });
  });

  test("that is down delays no decision, and is told later", async () => {
    const { session, amounts } = await scene();
    vi.spyOn(console, "error").mockImplementation(() => {});
    const down = vi.spyOn(Inbox.prototype, "notify").mockImplementation(() => new Promise(() => {}));
    expect((await session.authorize(transfer(500))).outcome).toBe("confirm");
    await vi.waitUntil(() => down.mock.calls.length > 0, { timeout: 30_000 });
    await evict(session.ledger);
    down.mockRestore();
    await drain(session.ledger);
    expect(await amounts()).toEqual([500]);
  });

  test("does not bring back a closed challenge for a notice that comes late", async () => {
    const { tenant, session, object, amounts } = await scene();
    const { challenge } = await session.authorize(transfer(500));
    const whilePending = await session.challenge(challenge);
    await ok(tenant.answer(challenge));
    expect(await amounts()).toEqual([]);
    await object().notify([whilePending]);
    expect(await amounts()).toEqual([]);
  });
});

describe("a WebSocket", () => {
  async function listen({ id }, headers) {
    const response = await exports.default.fetch(`https://countersign.test/v1/challenges/${id}`, {
      headers: { Upgrade: "websocket", ...headers },
    });
    const heard = [];
    const closed = new Promise((resolve) => {
      response.webSocket?.addEventListener("message", ({ data }) => void heard.push(JSON.parse(data)));
      response.webSocket?.addEventListener("close", ({ code }) => resolve(code));
    });
    response.webSocket?.accept();
    return {
      response,
      closed,
      said: () => heard.map(({ status, requirements }) => `${status} ${requirements[0].have}`),
    };
  }
  const bearer = (token) => ({ Authorization: `Bearer ${token}` });

  test("is sent each step of a quorum and closed at its end, and one that comes late misses nothing", async () => {
    const { tenant, session } = await scene();
    const { challenge } = await session.authorize(transfer(1));
    const early = await listen(challenge, { "Sec-WebSocket-Protocol": `countersign, ${session.token}` });
    expect(early.response.headers.get("Sec-WebSocket-Protocol")).toBe("countersign");
    for (const principal of ["alan", "barbara"]) {
      await ok(
        tenant.answer(
          challenge,
          "approve",
          {},
          (await tenant.newKey({ roles: ["approver"], principal, groups: ["finance"] })).key,
        ),
      );
    }
    expect([await early.closed, early.said()]).toEqual([1000, ["pending 0", "pending 1", "approved 2"]]);
    const late = await listen(challenge, bearer(tenant.keys.host));
    expect([await late.closed, late.said()]).toEqual([1000, ["approved 2"]]);
  });

  test("is held by the runtime, so that its object can hibernate, and is told of expiry by the alarm", async () => {
    const { session } = await scene();
    const { challenge } = await session.authorize(transfer(500));
    const socket = await listen(challenge, bearer(session.token));
    expect(await runInDurableObject(session.ledger(), (_, state) => state.getWebSockets(challenge.id).length)).toBe(1);
    advance(15 * MINUTE);
    await runDurableObjectAlarm(session.ledger());
    expect([await socket.closed, socket.said()]).toEqual([1000, ["pending 0", "expired 0"]]);
  });

  test("that its client closes is let go", async () => {
    const { session } = await scene();
    const { response, closed } = await listen(
      (await session.authorize(transfer(500))).challenge,
      bearer(session.token),
    );
    response.webSocket.close(1000);
    expect(await closed).toBe(1000);
    await expect.poll(() => runInDurableObject(session.ledger(), (_, state) => state.getWebSockets().length)).toBe(0);
  });

  test("is refused as a read is", async () => {
    const { tenant, session } = await scene();
    const { challenge } = await session.authorize(transfer(500));
    const attempts = [
      {},
      bearer((await tenant.open()).token),
      { ...bearer(session.token), Origin: "https://evil.example" },
    ];
    expect(
      await Promise.all(attempts.map(async (headers) => (await listen(challenge, headers)).response.status)),
    ).toEqual([401, 404, 403]);
  });
});
