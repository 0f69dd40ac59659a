import { runDurableObjectAlarm } from "cloudflare:test";
import { describe, expect, test } from "vitest";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import {
  advance,
  count,
  drain,
  evict,
  HOUR,
  MINUTE,
  newTenant,
  ok,
  query,
  refusalOf,
  restoreAfterEach,
  SECOND,
  verdict,
} from "./harness.ts";

restoreAfterEach();

const tools = ["payments.transfer"];

function budget(above, counter = {}, more = {}) {
  const counters = [{ id: "spend", tools, amount: "args.amount", per: "subject", window: "24h", ...counter }];
  return payments({
    rules: [{ id: "budget", effect: "deny", tools, when: { counter: { id: "spend", above } } }],
    policy: { counters },
    ...more,
  });
}

const pay = async (session, amount, more = {}) =>
  (await session.authorize(transfer(amount, { consume: true, ...more }))).outcome;

/** What is left of a budget of 100, as a dry run sees it. */
async function left(session) {
  const { rules } = await session.evaluate(transfer(1));
  return 101 - rules.find(({ id }) => id === "budget").when.total;
}

test("100 racing calls over several sessions never pass a subject's budget", async () => {
  const tenant = await newTenant(budget(250));
  const sessions = await Promise.all([1, 2, 3, 4, 5].map(() => tenant.open()));
  const decisions = await Promise.all(
    Array.from({ length: 100 }, (_, n) => sessions[n % 5].authorize(transfer(10, { consume: n % 2 === 0 }))),
  );
  expect(decisions.map(verdict).sort()).toEqual([
    ...Array(25).fill("allow: allowed_by_rule(payments)"),
    ...Array(75).fill("deny: denied_by_rule(budget)"),
  ]);
});

test("30 calls of 0.1 exactly fill a budget of 3", async () => {
  const session = await (await newTenant(budget(3))).open();
  for (let n = 0; n < 30; n++) expect(await pay(session, 0.1)).toBe("allow");
  expect([await pay(session, 0.1), await pay(session, 0.000001), await pay(session, 1e-9)]).toEqual([
    "deny",
    "deny",
    "deny",
  ]);
});

test("totals are exact beyond what a double can hold", async () => {
  const session = await (
    await newTenant({
      ...budget(1e15),
      policy: { ...budget(1e15).policy, rules: budget(1e15).policy.rules.filter(({ id }) => !/large|cap/.test(id)) },
    })
  ).open();
  expect([await pay(session, 5e14), await pay(session, 5e14), await pay(session, 0.000001)]).toEqual([
    "allow",
    "allow",
    "deny",
  ]);
  expect(await session.decide(transfer(1e15 + 1))).toBe("deny: evaluation_error");
});

test("neither a new session, a delegation, a release nor an eviction resets a subject's budget", async () => {
  const tenant = await newTenant(budget(100));
  const first = await tenant.open();
  await pay(first, 100);
  await first.close();
  await tenant.publish(budget(100, {}, { transfer: { description: "New." } }));
  await evict(first.ledger);
  const second = await tenant.open();
  expect([await pay(second, 1), await pay(await second.delegate(), 1)]).toEqual(["deny", "deny"]);
  expect(await pay(await tenant.open({ subject: { id: "bob" } }), 100)).toBe("allow");
});

test("a session's counter is its own, and is shared with its delegations", async () => {
  const tenant = await newTenant(budget(100, { per: "session" }));
  const session = await tenant.open();
  await pay(await session.delegate(), 100);
  expect([await pay(session, 1), await pay(await tenant.open(), 1)]).toEqual(["deny", "allow"]);
});

test("the window slides", async () => {
  const session = await (await newTenant(budget(100, { window: "1h" }))).open();
  advance(0);
  await pay(session, 60);
  advance(30 * MINUTE);
  await pay(session, 40);
  advance(30 * MINUTE - 1);
  expect(await left(session)).toBe(0);
  advance(1);
  expect(await left(session)).toBe(60);
  advance(30 * MINUTE);
  expect(await left(session)).toBe(100);
});

describe("a counter over more tools than its cap", () => {
  const hold = tool("payments.hold", { amount: { type: "number" } });
  const holding = (amount, more = {}) => ({ tool: hold.name, arguments: { amount }, ...more });
  const open = async (counter = {}) => {
    const configuration = budget(100, { tools: [...tools, hold.name], ...counter }, { tools: [hold] });
    const tenant = await newTenant(configuration);
    return { tenant, session: await tenant.open() };
  };

  test.each(["24h", undefined])("keeps what was spent when huge holds expire, with a window of %s", async (window) => {
    const { session } = await open({ window });
    advance(0);
    await pay(session, 30);
    await session.batch(Array(64).fill(holding(9e14)));
    expect(await pay(session, 1)).toBe("deny");
    advance(2 * MINUTE);
    expect([await left(session), await pay(session, 71), await pay(session, 70)]).toEqual([70, "deny", "allow"]);
  });

  test("keeps what was spent when huge calls fail", async () => {
    const { session } = await open({ window: undefined, release_on_failure: true });
    await pay(session, 30);
    for (const { receipt } of await session.batch(Array(6).fill(holding(9e14, { consume: true }))))
      await session.report(receipt, "failed");
    expect(await left(session)).toBe(70);
  });

  test("stops growing before it could overflow, and then gives nothing back", async () => {
    const { session } = await open({ window: undefined });
    await session.authorize(holding(1e15));
    await query(session.ledger, "UPDATE tallies SET units = 8999000000000000001");
    await query(session.ledger, "INSERT INTO tallies SELECT series, 1, units, 0, last_at, NULL FROM tallies");
    await session.batch(Array(10).fill(holding(1e15)));
    advance(2 * MINUTE);
    expect(await left(session)).toBe(-1.7999e19);
  });

  test("counts a total that an earlier version left below zero as empty", async () => {
    const { session } = await open({ window: undefined });
    await pay(session, 1);
    await query(session.ledger, "UPDATE tallies SET units = -5e14");
    expect([await pay(session, 101), await pay(session, 60), await pay(session, 60)]).toEqual([
      "deny",
      "allow",
      "deny",
    ]);
  });
});

describe("a budget that an unspent authorization gives back", () => {
  test.each([
    ["expires", "expired", (session) => advance(2 * MINUTE) ?? runDurableObjectAlarm(session.ledger())],
    ["loses its session", "revoked", (session) => session.close()],
    ["loses its intent", "revoked", (session) => session.renew()],
    ["is denied on a retry", "revoked", (session) => session.authorize(transfer(40, { call_id: "c", version: 9 }))],
  ])("is logged when it %s", async (_, reason, end) => {
    const tenant = await newTenant(budget(100));
    const session = await tenant.open();
    const { authorization } = await session.authorize(transfer(40, { call_id: "c" }));
    await end(session);
    const logged = { authorization_id: authorization.id, call_id: "c", reasons: [reason] };
    expect(await tenant.events("type=authorization.refused")).toMatchObject([logged]);
    expect(await left(await tenant.open())).toBe(100);
  });
});

test("a report that the outcome is unknown logs the call's actions once, and gives nothing back", async () => {
  const tenant = await newTenant(budget(100, { release_on_failure: true }));
  const session = await tenant.open();
  const { receipt } = await session.authorize(transfer(40, { consume: true }));
  const actions = [{ type: "tool.capabilities_override", outcome: "allow", capabilities: ["payment.send"] }];
  const report = (status) =>
    ok(tenant.send("POST", "/v1/outcomes", tenant.keys.host, { receipt: receipt.id, status, actions }));
  for (const status of ["unknown", "unknown", "failed"]) expect((await report(status)).status).toBe("unknown");
  expect((await tenant.events("subject=ada")).slice(-2).map(({ type }) => type)).toEqual([
    "authorization.consumed",
    "tool.capabilities_override",
  ]);
  expect(await left(session)).toBe(60);
});

test("authorizations cannot be gathered across windows and spent together", async () => {
  const session = await (await newTenant(budget(100, { window: "1s" }))).open();
  const held = await session.authorize(transfer(100));
  advance(30 * SECOND);
  expect(await pay(session, 1)).toBe("deny");
  await ok(session.consume(held, transfer(100)));
  expect(await pay(session, 1)).toBe("deny");
  advance(SECOND);
  expect(await pay(session, 1)).toBe("allow");
});

test("an agent cannot refund its own budget by saying that it failed", async () => {
  const tenant = await newTenant(budget(100, { release_on_failure: true }));
  const session = await tenant.open({ executes: "*" });
  const { receipt } = await ok(session.propose(transfer(100, { consume: true })));
  await ok(tenant.send("POST", "/v1/outcomes", session.token, { receipt: receipt.id, status: "failed" }));
  expect(await pay(session, 1)).toBe("deny");
});

test("calls that are never spent leave no totals behind", async () => {
  const session = await (
    await newTenant(budget(1, { amount: undefined, window: undefined, key: "args.amount" }))
  ).open();
  await session.batch([1, 2, 3].map((amount) => transfer(amount)));
  await session.close();
  expect(await count(session.ledger, "tallies")).toBe(0);
});

describe("a reservation", () => {
  async function reserved(counter?) {
    const tenant = await newTenant(budget(100, counter));
    const [session, watcher] = [await tenant.open(), await tenant.open()];
    const agent = await session.delegate();
    const call = transfer(70, { call_id: "c1" });
    const decision = await agent.authorize(call);
    expect(await left(watcher)).toBe(30);
    return { tenant, session, agent, watcher, call, decision };
  }

  test.each([
    ["expires", () => advance(60 * SECOND)],
    ["loses its session", ({ session }) => session.close()],
    ["loses its intent", ({ session }) => session.renew()],
    [
      "loses its delegation",
      ({ tenant, agent }) => tenant.send("DELETE", `/v1/delegations/${agent.id}`, tenant.keys.host),
    ],
    [
      "is voided",
      async ({ tenant, agent, decision, call }) => {
        await tenant.freeze(true);
        await agent.consume(decision, call);
        await tenant.freeze(false);
      },
    ],
  ])("is given back, once, when its authorization %s", async (_, end) => {
    const state = await reserved();
    await end(state);
    expect(await left(state.watcher)).toBe(100);
    expect(await refusalOf(state.agent.consume(state.decision, state.call))).toMatch(/expired|revoked/);
    advance(2 * MINUTE);
    expect([await pay(state.watcher, 100), await pay(state.watcher, 1)]).toEqual(["allow", "deny"]);
  });

  test("is made once however often its call is retried, and kept once it is consumed", async () => {
    const { agent, watcher, call, decision } = await reserved();
    expect((await agent.authorize(call)).authorization).toEqual(decision.authorization);
    await ok(agent.consume(decision, call));
    advance(2 * MINUTE);
    expect(await left(watcher)).toBe(30);
    expect(await count(watcher.ledger, "reservations")).toBe(0);
  });

  test.each([
    [{}, "failed", 30],
    [{ release_on_failure: true }, "failed", 100],
    [{ release_on_failure: true }, "succeeded", 30],
  ])("of a counter with %j, after a call that %s, leaves %i", async (counter, status, remains) => {
    const { agent, watcher, call, decision } = await reserved(counter);
    const receipt = await ok(agent.consume(decision, call));
    for (const _ of [1, 2]) await agent.report(receipt, status);
    expect(await left(watcher)).toBe(remains);
  });

  test("is not made by a denial, a pending challenge or a dry run, and an approval does not lift the budget", async () => {
    const tenant = await newTenant(budget(200));
    const session = await tenant.open();
    const { challenge } = await session.authorize(transfer(150));
    await session.authorize(transfer(50_000));
    await session.evaluate(transfer(100, { consume: true }));
    await ok(tenant.answer(challenge));
    expect([await pay(session, 100), await pay(session, 100), await pay(session, 150)]).toEqual([
      "allow",
      "allow",
      "deny",
    ]);
  });

  test("that ends unspent does not give back its approval", async () => {
    const tenant = await newTenant(budget(1000));
    const session = await tenant.open();
    const call = transfer(500, { call_id: "c1" });
    await ok(tenant.answer((await session.authorize(call)).challenge));
    const { authorization } = await session.authorize(call);
    expect((await session.authorize(call)).authorization).toEqual(authorization);
    advance(60 * SECOND);
    expect((await session.authorize(call)).outcome).toBe("confirm");
  });
});

test("a keyed counter allows one call for each key, and does not store the key", async () => {
  const session = await (await newTenant(budget(1, { amount: undefined, window: undefined, key: "args.to" }))).open();
  const to = (account) => pay(session, 1, { arguments: { to: account, amount: 1 } });
  expect([await to("MARKER"), await to("b"), await to("MARKER")]).toEqual(["allow", "allow", "deny"]);
  expect(await count(session.ledger, "tallies WHERE series LIKE '%MARKER%'")).toBe(0);
});

test("a counter of successes moves on the outcome, which makes 'only after'", async () => {
  const counters = [{ id: "looked", tools: ["payments.balance"], per: "session", counts: "successes" }];
  const rules = [{ id: "look-first", effect: "deny", tools, when: { counter: { id: "looked", below: 1 } } }];
  const session = await (await newTenant(payments({ rules, policy: { counters } }))).open();
  const look = async () => (await session.authorize(balance({ consume: true }))).receipt;

  await session.report(await look(), "failed");
  const running = await look();
  expect(await pay(session, 1)).toBe("deny");
  await session.report(running, "succeeded");
  expect(await pay(session, 1)).toBe("allow");
});

test.each([
  ["a negative amount", { amount: "0 - args.amount" }, {}, "evaluation_error"],
  ["an amount that is no number", { amount: "facts.price" }, { facts: { price: "9" } }, "evaluation_error"],
  ["a key that is a list", { key: "facts.order" }, { facts: { order: [] } }, "evaluation_error"],
  ["an amount that needs facts", { amount: "facts.price" }, {}, "facts_required"],
])("%s denies", async (_, counter, more, code) => {
  expect(await (await (await newTenant(budget(100, counter))).open()).decide(transfer(1, more))).toBe(`deny: ${code}`);
});

test("totals are forgotten after their window, and a session's with the session", async () => {
  const counters = [
    { id: "spend", tools, per: "subject", window: "1m" },
    { id: "here", tools, per: "session" },
    { id: "ever", tools, per: "subject" },
  ];
  const session = await (await newTenant(payments({ policy: { counters } }))).open({ ttl: "1m" });
  await session.report((await (await session.delegate(EVERYTHING)).authorize(transfer(1, { consume: true }))).receipt);
  expect(await count(session.ledger, "tallies")).toBe(3);
  await drain(session.ledger);
  advance(HOUR);
  await runDurableObjectAlarm(session.ledger());
  expect([await count(session.ledger, "tallies"), await count(session.ledger, "delegations")]).toEqual([1, 0]);
});
