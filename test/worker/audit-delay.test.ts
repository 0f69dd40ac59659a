import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { Ledger } from "../../durable-objects/ledger/ledger.ts";
import { auditDelayMs } from "../../src/platform/audit-delay.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, count, drain, env, evict, HOUR, newTenant, ok, restoreAfterEach, SECOND } from "./harness.ts";
import { expectWholeChains, quietly, types } from "./logs.ts";

restoreAfterEach();
beforeEach(() => {
  env.AUDIT_DELAY_SECONDS = 25;
  // Every alarm is then far ahead by the real clock, and rings only when a test has it ring.
  advance(HOUR);
});
afterEach(() => {
  env.AUDIT_DELAY_SECONDS = 0;
});

const run = () => balance({ consume: true });
const secondsToAlarm = async ({ ledger }) =>
  ((await runInDurableObject(ledger(), (_, { storage }) => storage.getAlarm())) - Date.now()) / SECOND;

async function opened(configuration = payments()) {
  const tenant = await newTenant(configuration);
  await drain(tenant.object);
  const listed = async (path) => (await ok(tenant.audit(path))).items;
  return { tenant, listed, session: await tenant.open() };
}

test("a delay is cut to its limit, and one that is no number of seconds is none", () => {
  const settings = [10, "10", 3600, undefined, "", "soon", -1];
  expect(settings.map((each) => auditDelayMs({ AUDIT_DELAY_SECONDS: each }) / SECOND)).toEqual([
    10, 10, 25, 0, 0, 0, 0,
  ]);
});

test("allowed calls wait from the first of them, however often their ledger is evicted", async () => {
  const { session, listed } = await opened();
  for (const left of [15, 5]) {
    advance(10 * SECOND);
    await evict(session.ledger);
    await session.report((await session.authorize(run())).receipt);
    expect(await secondsToAlarm(session)).toBe(left);
  }
  expect(await listed("events?type=call.allow")).toEqual([]);
  await runDurableObjectAlarm(session.ledger());
  expect(await listed("events?type=call.allow")).toHaveLength(2);
});

test.each([
  ["a denial", ({ session }) => session.authorize(transfer(50_000))],
  ["a question", ({ session }) => session.authorize(transfer(500))],
  ["a grant", ({ tenant }) => ok(tenant.grant({}))],
])("%s does not wait, even if an allowed call follows an eviction", async (_, act) => {
  const context = await opened();
  await act(context);
  await evict(context.session.ledger);
  await context.session.authorize(run());
  expect(await secondsToAlarm(context.session)).toBe(2);
});

test("one alarm sends all that has waited, though it takes several batches", async () => {
  const { session } = await opened();
  for (let batch = 0; batch < 14; batch++) await session.batch(Array(64).fill(run()));
  await runDurableObjectAlarm(session.ledger());
  expect(await count(session.ledger, "outbox")).toBe(0);
});

test("a busy ledger's chores do not wait for the delay", async () => {
  const { session } = await opened();
  const { challenge } = await session.authorize(transfer(500));
  await drain(session.ledger);
  advance(Date.parse(challenge.expires_at) - Date.now() - 8 * SECOND);
  await session.batch(Array(20).fill(run()));
  await runDurableObjectAlarm(session.ledger());
  expect(await secondsToAlarm(session)).toBe(8);
});

test("a query that names a subject or a session has its latest call", async () => {
  const { tenant, session, listed } = await opened(payments({ policy: { record: { tools: "*", keep: "1h" } } }));
  const { key } = await tenant.newKey({ roles: ["auditor", "records"] });
  const paths = ["events?type=call.allow&", "calls?", "records?", "record-texts?"];
  const queries = paths.flatMap((path) => [`${path}subject=ada`, `${path}session=${session.id}`]);
  for (const [before, query] of queries.entries()) {
    await session.authorize(run());
    expect((await ok(tenant.send("GET", `/v1/audit/${query}`, key))).items, query).toHaveLength(before + 1);
  }
  for (const queryFor of [() => "subject=ada", ({ id }) => `id=${id}`]) {
    const latest = await tenant.open();
    expect((await ok(tenant.send("GET", `/v1/sessions?${queryFor(latest)}`, key))).items[0].id).toBe(latest.id);
  }
  for (const query of ["subject=nobody", "session=nothing"]) expect(await listed(`events?${query}`)).toEqual([]);
});

test("a receipt has its proof at once, and a call that is read has its outcome", async () => {
  const { tenant, session, listed } = await opened();
  const { receipt } = await session.authorize(run());
  const { event } = await ok(tenant.audit(`proof?${new URLSearchParams(receipt.audit)}`));
  expect(event).toMatchObject(receipt.audit);

  await session.report(receipt);
  const [{ id, status }] = await listed("calls");
  expect([status, (await ok(tenant.audit(`calls/${id}`))).status]).toEqual(["consumed", "succeeded"]);
});

test("queries, calls and alarms that race lose and double nothing", async () => {
  const { tenant, session, listed } = await opened();
  const callAndLook = async () => {
    const { receipt } = await session.authorize(run());
    const [events] = await Promise.all([listed("events?subject=ada"), runDurableObjectAlarm(session.ledger())]);
    expect(events.map(({ hash }) => hash)).toContain(receipt.audit.hash);
  };
  await Promise.all(Array.from({ length: 8 }, callAndLook));
  const events = await tenant.events();
  expectWholeChains(events);
  expect(types(events).filter((type) => type === "call.allow")).toHaveLength(8);
});

test.each([
  ["its ledger", () => vi.spyOn(Ledger.prototype, "sendEvents").mockRejectedValue(new Error("down"))],
  ["the drain", () => vi.spyOn(AuditLog.prototype, "append").mockResolvedValue({ refused: "not_found" })],
])("if %s fails, a query has what the log holds, and the alarm sends the rest", async (_, fail) => {
  const { session, listed } = await opened();
  await drain(session.ledger);
  await session.authorize(run());
  const [logged, failing] = [quietly(), fail()];
  expect(types(await listed("events?subject=ada"))).toEqual(["session.opened"]);
  expect(logged()).toContain("object.failed");
  failing.mockRestore();
  await runDurableObjectAlarm(session.ledger());
  expect(await listed("events?type=call.allow")).toHaveLength(1);
});

test("queries that come together share one drain, also one that fails", async () => {
  const { session } = await opened();
  await runInDurableObject(session.ledger(), async (ledger) => {
    const append = vi.spyOn(AuditLog.prototype, "append").mockResolvedValue({ refused: "not_found" });
    const drains = await Promise.allSettled(Array.from({ length: 20 }, () => ledger.sendEvents()));
    expect(drains.filter(({ status }) => status === "rejected")).toHaveLength(20);
    expect(append).toHaveBeenCalledOnce();
  });
});
