import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { Counter } from "../../durable-objects/counter/counter.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import {
  advance,
  count,
  env,
  evict,
  HOUR,
  isolate,
  MINUTE,
  newTenant,
  ok,
  query,
  refusalOf,
  restoreAfterEach,
  verdict,
} from "./harness.ts";

restoreAfterEach();

const tools = ["payments.transfer"];
const spendAbove = (above) => ({ tools, when: { counter: { id: "spend", above } } });

function budget(above, counter = {}, rules = [], policy = {}) {
  const counters = [{ id: "spend", tools, amount: "args.amount", per: "tenant", window: "24h", ...counter }];
  return payments({
    rules: [{ id: "budget", effect: "deny", ...spendAbove(above) }, ...rules],
    policy: { counters, ...policy },
  });
}

async function company(configuration, people = ["ada", "bob"]) {
  const tenant = await newTenant(configuration);
  const sessions = await Promise.all(people.map((id) => tenant.open({ subject: { id } })));
  const counter = () => env.COUNTER.getByName(`${tenant.id}/spend`);
  const usage = async (search = "", key = tenant.keys.admin) =>
    (await ok(tenant.send("GET", `/v1/counters${search}`, key))).items[0];
  return { tenant, sessions, counter, usage, used: async () => (await usage()).total };
}

const pay = async (session, amount, more = {}) =>
  (await session.authorize(transfer(amount, { consume: true, ...more }))).outcome;

/** Lets a ledger tell the counter all that it has yet to. */
async function synced({ ledger }) {
  await runDurableObjectAlarm(ledger());
  await vi.waitFor(async () => expect(await count(ledger, "unsent_shares")).toBe(0), { timeout: 30_000 });
}

test("three subjects share one budget, and each session's overview shows it", async () => {
  const { tenant, sessions, usage } = await company(budget(100), ["ada", "bob", "cy"]);
  const [ada, bob, cy] = sessions;
  expect([await pay(ada, 60), await pay(bob, 60), await pay(bob, 40), await pay(cy, 0.000001)]).toEqual([
    "allow",
    "deny",
    "allow",
    "deny",
  ]);
  expect(await usage()).toMatchObject({ counter: "spend", per: "tenant", total: 100, cap: 100 });
  const { budgets } = await ok(tenant.send("GET", `/v1/sessions/${cy.id}/overview`, tenant.keys.auditor));
  expect(budgets).toMatchObject([{ per: "tenant", total: 100 }]);
});

test("racing calls and batches of many subjects fill it exactly", async () => {
  const people = Array.from({ length: 10 }, (_, n) => `p${n}`);
  const { sessions, used } = await company(budget(370), people);
  const call = (n) => transfer(10, { consume: n % 2 === 0 });
  const answers = await Promise.all(
    sessions.flatMap((session) => [
      ...[0, 1, 2, 3].map((n) => session.authorize(call(n))),
      session.batch([0, 1, 2, 3].map(call)),
    ]),
  );
  expect(answers.flat().filter(({ outcome }) => outcome === "allow")).toHaveLength(37);
  expect(await used()).toBe(370);
  for (const session of sessions) await synced(session);
  expect(await used()).toBe(370);
});

test("a call past the budget is refused before anyone is asked, and one that waits holds nothing", async () => {
  const ask = { id: "ask", effect: "confirm", ...spendAbove(50) };
  const { tenant, sessions, used } = await company(budget(100, {}, [ask]));
  const [ada, bob] = sessions;
  expect(await pay(ada, 40)).toBe("allow");
  expect(await bob.authorize(transfer(61))).not.toHaveProperty("challenge");

  const waiting = await bob.authorize(transfer(60, { consume: true }));
  expect([waiting.outcome, await used()]).toEqual(["confirm", 40]);
  expect(await pay(ada, 10)).toBe("allow");
  await ok(tenant.answer(waiting.challenge));
  expect([await pay(bob, 60), await used()]).toEqual(["deny", 50]);
});

test("a rule that wants the total below a bound is held to the real total", async () => {
  const few = { id: "few", effect: "deny", tools, when: { not: { counter: { id: "spend", below: 30 } } } };
  const { sessions } = await company(budget(1000, {}, [few]));
  const [ada, bob] = sessions;
  expect([await pay(ada, 20), await pay(bob, 10), await pay(bob, 9.999999)]).toEqual(["allow", "deny", "allow"]);
});

test("each key has a budget of its own, and only admins and readers of records see the keys", async () => {
  const { tenant, sessions, usage } = await company(budget(100, { key: "args.to" }));
  const [ada, bob] = sessions;
  const send = async (session, to, amount) =>
    (await session.authorize({ tool: tools[0], arguments: { to, amount }, consume: true })).outcome;
  expect([await send(ada, "kim", 70), await send(bob, "kim", 40), await send(bob, "lee", 90)]).toEqual([
    "allow",
    "deny",
    "allow",
  ]);
  expect((await usage()).keys).toEqual([
    { key: "lee", total: 90 },
    { key: "kim", total: 70 },
  ]);
  expect((await usage("?key=kim")).keys).toEqual([{ key: "kim", total: 70 }]);
  expect((await usage("", tenant.keys.auditor)).keys).toEqual([{ total: 90 }, { total: 70 }]);
  expect(await refusalOf(tenant.send("GET", "/v1/counters?key=kim", tenant.keys.auditor))).toBe("403 forbidden");
});

test("a key that comes from a secret argument is never stored", async () => {
  const configuration = budget(100, { key: "args.to" });
  configuration.tools.find(({ name }) => name === tools[0]).secret = ["/to"];
  const { sessions, usage, counter } = await company(configuration);
  await pay(sessions[0], 5);
  expect((await usage()).keys).toEqual([{ total: 5 }]);
  expect(await query(counter, "SELECT key FROM shares")).toEqual([{ key: null }]);
});

describe("an amount comes back to everyone", () => {
  const freed = (used) => vi.waitFor(async () => expect(await used()).toBe(0), { timeout: 30_000 });

  test("when its call fails, with release_on_failure", async () => {
    const { sessions, used } = await company(budget(100, { release_on_failure: true }));
    const { receipt } = await sessions[0].authorize(transfer(100, { consume: true }));
    await sessions[0].report(receipt, "failed");
    await freed(used);
    expect(await pay(sessions[1], 100)).toBe("allow");
  });

  test("when its session closes with the authorization unspent", async () => {
    const { sessions, used } = await company(budget(100));
    await sessions[0].authorize(transfer(100));
    expect(await pay(sessions[1], 1)).toBe("deny");
    await sessions[0].close();
    await freed(used);
  });

  test("when its authorization expires", async () => {
    const { sessions, used } = await company(budget(100));
    await sessions[0].authorize(transfer(100));
    advance(2 * MINUTE);
    await synced(sessions[0]);
    expect(await used()).toBe(0);
  });

  test("when it leaves the window, and its rows then go", async () => {
    const { sessions, counter } = await company(budget(100));
    await pay(sessions[0], 100);
    await synced(sessions[0]);
    advance(23 * HOUR);
    expect(
      await runInDurableObject(counter(), (object) => object.largest({ series: "", windowMs: 24 * HOUR })),
    ).toEqual({
      totals: [{ total: 100_000_000n }],
      isPartial: false,
    });
    advance(2 * HOUR);
    await runDurableObjectAlarm(counter());
    expect([await count(counter, "shares"), await count(counter, "tallies")]).toEqual([0, 0]);
  });
});

test("a retry and a consumption count once", async () => {
  const { sessions, used } = await company(budget(100));
  const [ada] = sessions;
  const call = transfer(100, { call_id: "one" });
  await ada.authorize(call);
  const again = await ada.authorize(call);
  expect([again.outcome, await used()]).toEqual(["allow", 100]);
  await ok(ada.consume(again, call));
  await synced(ada);
  expect([await ada.decide(call), await used()]).toEqual(["deny: already_consumed", 100]);
});

test("a dry run sees everyone's total, and takes nothing", async () => {
  const { sessions, used } = await company(budget(100));
  await pay(sessions[0], 70);
  const { outcome, rules } = await sessions[1].evaluate(transfer(31));
  expect([outcome, rules.find(({ id }) => id === "budget").when.total]).toEqual(["deny", 101]);
  expect([(await sessions[1].evaluate(transfer(30))).outcome, await used()]).toEqual(["allow", 70]);
});

test("a call that it does not count touches neither the counter nor a new table", async () => {
  const { sessions } = await company(budget(100));
  const update = vi.spyOn(Counter.prototype, "update");
  expect((await sessions[0].authorize(balance())).outcome).toBe("allow");
  expect(update).not.toHaveBeenCalled();
  expect(await query(sessions[0].ledger, "SELECT version FROM schema_version")).toEqual([{ version: 1 }]);
});

describe("under faults", () => {
  const { update } = Counter.prototype;

  test("a counter that is down lets nothing that it counts run, and stops nothing else", async () => {
    const { sessions } = await company(budget(100));
    vi.spyOn(Counter.prototype, "update").mockImplementation(() => {
      throw new Error("down");
    });
    expect(await refusalOf(sessions[0].post(transfer(1, { consume: true })))).toBe("503 unavailable");
    expect((await sessions[0].authorize(balance())).outcome).toBe("allow");
  });

  test("a reservation whose answer was lost counts until its ledger says otherwise, even after an eviction", async () => {
    const { sessions, used } = await company(budget(100));
    const [ada, bob] = sessions;
    const lost = vi.spyOn(Counter.prototype, "update").mockImplementation(function (sent, ...rest) {
      if (sent.reservations.length > 0) update.call(this, sent, ...rest);
      throw new Error("lost");
    });
    expect(await refusalOf(ada.post(transfer(100, { consume: true })))).toBe("503 unavailable");
    await evict(ada.ledger);
    lost.mockRestore();
    expect([await used(), await pay(bob, 1)]).toEqual([100, "deny"]);
    await synced(ada);
    expect([await used(), await pay(bob, 100)]).toEqual([0, "allow"]);
  });

  test("an update that arrives twice, or late, changes nothing", async () => {
    const { sessions, counter, used } = await company(budget(100));
    const sent = [];
    const spy = vi.spyOn(Counter.prototype, "update").mockImplementation(function (each, ...rest) {
      if (sessions[0].id.includes(each.ledger)) sent.push(each);
      return update.call(this, each, ...rest);
    });
    await pay(sessions[0], 60);
    await pay(sessions[0], 40);
    spy.mockRestore();
    for (const each of sent.toReversed()) expect((await counter().update(each)).type).toBe("stale");
    expect([await used(), await pay(sessions[1], 1)]).toEqual([100, "deny"]);
  });

  test("a ledger whose update numbers went back catches up", async () => {
    const { sessions, used } = await company(budget(100));
    const [ada] = sessions;
    for (let n = 0; n < 3; n++) await pay(ada, 10);
    await query(ada.ledger, "UPDATE share_updates SET version = 0");
    await query(ada.ledger, "UPDATE unsent_shares SET version = 0");
    expect([await pay(ada, 10), await used()]).toEqual(["allow", 40]);
  });
});

test("a call that is run twice counts once toward its session's rate", async () => {
  const tenant = await newTenant(budget(100));
  const session = await tenant.open({ calls_per_minute: 2 });
  expect([await pay(session, 1), await pay(session, 1)]).toEqual(["allow", "allow"]);
  expect(await refusalOf(session.post(transfer(1)))).toBe("429 rate_limited");
});

test("a decision is logged once, and its record holds the total that it met", async () => {
  const { tenant, sessions } = await company(budget(100, {}, [], { record: { tools: "*", keep: "1d" } }));
  await pay(sessions[0], 70);
  expect(verdict(await sessions[1].authorize(transfer(40)))).toBe("deny: denied_by_rule(budget)");
  expect((await tenant.events("category=decision")).map(({ outcome }) => outcome)).toEqual(["allow", "deny"]);
  const [{ text }] = await query(sessions[1].ledger, "SELECT text FROM records");
  expect(JSON.parse(text).state.totals).toEqual({ "*/spend/": "70000000" });
});

test("publishing says what is wrong with a counter of successes, and with a missing binding", async () => {
  const tenant = await newTenant();
  const publish = (send, configuration) => send("POST", "/v1/releases", tenant.keys.admin, configuration);
  const { body } = await publish(tenant.send, budget(1, { counts: "successes" }));
  expect(body.errors).toMatchObject([{ path: "/policy/counters/0/counts" }]);
  const unbound = await publish(isolate({ ...env, COUNTER: undefined }), budget(1));
  expect([unbound.status, unbound.body.detail]).toEqual([422, expect.stringContaining("bind it as COUNTER")]);
  await tenant.publish(budget(1));
  expect((await ok(tenant.send("GET", "/v1/policies/current", tenant.keys.admin))).v).toBe(2);
});

test("a call that one counter refuses holds nothing of another's", async () => {
  const configuration = budget(100);
  const { counters, rules } = configuration.policy;
  counters.push({ id: "to-each", tools, amount: "args.amount", per: "tenant", key: "args.to" });
  rules.push({ id: "to-each", effect: "deny", tools, when: { counter: { id: "to-each", above: 50 } } });
  const { sessions, used } = await company(configuration, ["a", "b", "c", "d", "e"]);
  const send = async (session, to) =>
    (await session.authorize({ tool: tools[0], arguments: { to, amount: 50 }, consume: true })).outcome;
  await send(sessions[0], "kim");
  const outcomes = await Promise.all(sessions.map((session, at) => send(session, at < 4 ? "kim" : "lee")));
  expect([outcomes, await used()]).toEqual([["deny", "deny", "deny", "deny", "allow"], 100]);
});

test("a counter that is evicted between charges does not put off its sweep", async () => {
  advance(HOUR);
  const { sessions, counter } = await company(budget(100), ["ada"]);
  const alarms = [];
  for (let round = 0; round < 2; round++) {
    await pay(sessions[0], 1);
    await synced(sessions[0]);
    alarms.push(await runInDurableObject(counter(), (_, { storage }) => storage.getAlarm()));
    await evict(counter);
    advance(HOUR / 2);
  }
  expect(alarms).toEqual([expect.any(Number), alarms[0]]);
});
