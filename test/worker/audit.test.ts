import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, count, drain, evict, HOUR, MINUTE, newTenant, ok, query, restoreAfterEach } from "./harness.ts";
import { expectWholeChains, quietly, sealing, types } from "./logs.ts";

restoreAfterEach();

test("every transition is in the log, in whole chains, and a receipt names its event", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  await session.authorize(transfer(50_000));
  await ok(tenant.answer((await session.authorize(transfer(500))).challenge));
  await evict(session.ledger);
  const decision = await session.authorize(transfer(500));
  await session.consume(decision, transfer(501));
  const receipt = await ok(session.consume(decision, transfer(500)));
  await session.report(receipt);
  await session.close();
  await tenant.freeze(true);

  const events = await tenant.events();
  expectWholeChains(events);
  expect(types(events.filter(({ subject }) => subject))).toEqual([
    "session.opened",
    "call.deny",
    "challenge.opened",
    "call.confirm",
    "challenge.approved",
    "challenge.used",
    "call.allow",
    "authorization.issued",
    "authorization.refused",
    "authorization.consumed",
    "call.outcome",
    "session.closed",
  ]);
  expect(types(events.filter(({ subject }) => !subject))).toEqual([
    "log.opened",
    "tenant.created",
    ...Array(4).fill("key.created"),
    "release.published",
    "tenant.frozen",
  ]);
  expect(events.find(({ type }) => type === "authorization.consumed")).toMatchObject({
    ...receipt.audit,
    receipt_id: receipt.id,
  });
  expect(events.find(({ type }) => type === "call.deny")).toMatchObject({
    rules: ["cap"],
    reasons: ["denied_by_rule"],
    release: 1,
  });
  expect(events.find(({ type }) => type === "challenge.approved").approver).toBe("grace");
});

test("events reach the log by themselves", async () => {
  const tenant = await newTenant();
  await (await tenant.open()).authorize(balance());
  const logged = async () =>
    (await ok(tenant.send("GET", "/v1/audit/events?type=call.allow", tenant.keys.auditor))).items;
  await expect.poll(logged, { timeout: 20_000 }).toHaveLength(1);
});

test("no event or error holds arguments, facts, messages, credentials or a request digest", async () => {
  const marker = "MARKER";
  const rules = [{ id: "broken", effect: "deny", when: { expr: "has(facts.n) && int(facts.n) > 0" } }];
  const tenant = await newTenant(payments({ rules }));
  const session = await tenant.open({ subject: { id: "ada", attributes: { marker } } });
  const { tool } = transfer(1);
  const asked = await session.authorize({ tool, arguments: { to: marker, amount: 500 } });
  await ok(tenant.answer(asked.challenge, "reject", { message: marker }));

  const answers = await Promise.all(
    [
      { tool, arguments: { to: marker, amount: marker } },
      { tool, arguments: { to: "a", amount: 1, [marker]: 1 } },
      { tool, arguments_json: `{"${marker}": ${marker}}` },
      { tool, arguments_json: `{"${marker}": 1, "${marker}": 2}` },
      { tool: marker, arguments: {} },
      transfer(1, { facts: { n: marker } }),
      transfer(1, { version: marker }),
      transfer(1, { provenance: [{ argument: "/to", source: marker, verified: true }] }),
      transfer(1, { [marker]: 1 }),
      transfer(1, { session_token: marker }),
    ].map((call) => session.post(call)),
  );
  expect(answers.filter(({ status, body }) => status === 200 && body.outcome !== "deny")).toEqual([]);
  const said = JSON.stringify([answers.map(({ text }) => text), await tenant.events()]);
  for (const secret of [marker, session.token, tenant.keys.host, asked.request_digest])
    expect(said).not.toContain(secret);
});

describe("the drain", () => {
  const append = AuditLog.prototype.append;

  test.each([
    ["lost", () => undefined],
    ["stored but reported as failed", (log, args) => append.apply(log, args)],
    ["stored in a log that then seals", (log, args) => sealing(() => append.apply(log, args))],
  ])("loses and doubles nothing when a batch is %s", async (_, before) => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await drain(tenant.object);
    quietly();
    const failing = vi.spyOn(AuditLog.prototype, "append").mockImplementation(async function (...args) {
      await before(this, args);
      return { refused: "not_found" };
    });

    await session.authorize(balance());
    await runDurableObjectAlarm(session.ledger());
    const unsent = await query(session.ledger, "SELECT lines FROM outbox");
    expect(unsent.flatMap(({ lines }) => lines.split("\n"))).toHaveLength(3);
    expect(await runInDurableObject(session.ledger(), (_, { storage }) => storage.getAlarm())).not.toBeNull();
    await session.authorize(balance());
    failing.mockRestore();

    const events = await tenant.events();
    expectWholeChains(events);
    expect(events.filter(({ type }) => type === "call.allow")).toHaveLength(2);
  });
});

describe("an alarm that the runtime has given up", () => {
  async function abandoned() {
    const tenant = await newTenant();
    const session = await tenant.open();
    await session.authorize(balance());
    await runInDurableObject(session.ledger(), (_, { storage }) => storage.deleteAlarm());
    return { session, logged: quietly() };
  }

  test("is set again by the next instance, whatever that was asked", async () => {
    const { session, logged } = await abandoned();
    await evict(session.ledger);
    await session.ledger().wake();
    await expect.poll(() => count(session.ledger, "outbox"), { timeout: 30_000 }).toBe(0);
    expect(logged()).toContain("alarm.lost");
  });

  test("is set again by the instance that had set it, at its next event", async () => {
    const { session, logged } = await abandoned();
    advance(3 * MINUTE);
    await session.authorize(balance());
    expect(await runDurableObjectAlarm(session.ledger())).toBe(true);
    expect(await count(session.ledger, "outbox")).toBe(0);
    expect(logged()).toContain("alarm.lost");
  });
});

describe("retention", () => {
  const rows = (session) =>
    Promise.all(
      ["sessions", "calls", "challenges", "influences", "blobs"].map((table) => count(session.ledger, table)),
    );
  const later = async (session, ms) => {
    advance(ms);
    await runDurableObjectAlarm(session.ledger());
    await drain(session.ledger);
  };

  test("an unanswered challenge is erased by the alarm", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    await session.authorize(transfer(500));
    await later(session, 15 * MINUTE);
    expect(await count(session.ledger, "blobs")).toBe(0);
    expect(await tenant.events("type=challenge.expired")).toHaveLength(1);
  });

  test("a busy ledger comes straight back for the sessions that one sweep left", async () => {
    const tenant = await newTenant();
    await Promise.all(Array.from({ length: 101 }, () => tenant.open({ ttl: "1m" })));
    const session = await tenant.open();
    await drain(session.ledger);
    advance(7 * MINUTE);
    await session.batch(Array.from({ length: 20 }, () => balance()));

    await runDurableObjectAlarm(session.ledger());
    expect(await count(session.ledger, "sessions")).toBe(2);
    expect(await runInDurableObject(session.ledger(), (_, { storage }) => storage.getAlarm())).toBe(Date.now() + 1);
  });

  test("an ended session is forgotten, but waits a day for a call that is still running", async () => {
    const session = await (await newTenant()).open({ ttl: "1m" });
    await session.influence({ labels: [] });
    await session.authorize(transfer(500, { call_id: "asked" }));
    await session.report((await session.authorize(balance({ consume: true }))).receipt);
    await session.authorize(balance({ consume: true }));

    await later(session, 5 * MINUTE);
    expect(await rows(session)).toEqual([1, 3, 1, 1, 0]);
    await later(session, MINUTE + 1000);
    expect(await rows(session)).toEqual([1, 1, 0, 0, 0]);
    await later(session, 24 * HOUR);
    expect(await rows(session)).toEqual([0, 0, 0, 0, 0]);
    expect(await runInDurableObject(session.ledger(), (_, { storage }) => storage.getAlarm())).toBeNull();
  });

  test("a tenant keeps its last hundred releases, and never gives out a number twice", async () => {
    const tenant = await newTenant();
    let last;
    for (let n = 0; n < 102; n++) last = await tenant.publish(payments({ transfer: { description: `${n}` } }));
    expect(last).toMatchObject({ release: 103, registry_version: 103, policy_version: 1 });
    const tables = ["releases", "snapshots", "blobs", "tool_versions"];
    expect(await Promise.all(tables.map((table) => count(tenant.object, table)))).toEqual([100, 101, 102, 102]);
  });
});
