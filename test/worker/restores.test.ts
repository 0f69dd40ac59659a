import { runInDurableObject } from "cloudflare:test";
import { describe, expect, test, vi } from "vitest";
import { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, drain, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, verdict } from "./harness.ts";
import { bookmark, quietly, sealing, types } from "./logs.ts";

restoreAfterEach();

const aboutChains = (events) => events.filter(({ type }) => type.startsWith("chain."));
const expectNoRepeats = (events) => expect(new Set(events.map(({ hash }) => hash)).size).toBe(events.length);

describe("a ledger that was restored", () => {
  test.each([
    ["in one log", (work) => work()],
    ["across a seal", sealing],
  ])("has both branches logged %s, and withdraws all that may have been spent", async (_, around) => {
    const reported = quietly();
    const counters = [{ id: "n", tools: ["payments.balance"], per: "subject" }];
    const rules = [{ id: "n", effect: "deny", tools: ["payments.balance"], when: { counter: { id: "n", above: 1 } } }];
    const tenant = await newTenant(payments({ policy: { counters }, rules }));
    const session = await tenant.open();
    const [unspent, reserving] = await session.batch([transfer(1), balance()]);
    const { challenge } = await session.authorize(transfer(500));
    await ok(tenant.answer(challenge));
    const restore = await bookmark(session.ledger);
    const lost = await ok(session.consume(unspent, transfer(1)));
    await session.authorize(transfer(500, { consume: true }));
    await around(() => tenant.events());

    await restore();
    const { receipt: kept } = await session.authorize(transfer(2, { consume: true }));
    await drain(session.ledger);
    expect(await refusalOf(session.consume(unspent, transfer(1)))).toBe("403 revoked");
    expect(await refusalOf(session.consume(reserving, balance()))).toBe("403 revoked");
    expect((await session.challenge(challenge)).status).toBe("cancelled");
    const renewed = await session.authorize(balance());
    const after = await ok(session.consume(renewed, balance()));

    const events = await tenant.events();
    expectNoRepeats(events);
    expect(events.filter(({ receipt_id }) => [lost.id, kept.id, after.id].includes(receipt_id))).toMatchObject(
      [lost, kept, after].map(({ audit }) => audit),
    );
    expect(aboutChains(events)).toMatchObject([
      { type: "chain.forked", subject: "ada", target: lost.audit.chain },
      { type: "chain.started", target: lost.audit.chain, chain: after.audit.chain, seq: 1 },
    ]);
    expect(reported().filter((name) => name !== "log.sealed")).toEqual(["chain.forked", "chain.started"]);
  });

  test("learns it from a batch of repeats, before it has written anything new", async () => {
    quietly();
    const tenant = await newTenant();
    const session = await tenant.open();
    const unspent = await session.authorize(balance());
    const restore = await bookmark(session.ledger);
    await ok(session.consume(unspent, balance()));
    await tenant.events();
    await restore();
    await runInDurableObject(session.ledger(), (ledger) => ledger.alarm());

    expect(await refusalOf(session.consume(unspent, balance()))).toBe("403 revoked");
    expect(types(aboutChains(await tenant.events()))).toEqual(["chain.started"]);
  });

  test("learns it even if the log's first answer is lost", async () => {
    quietly();
    const tenant = await newTenant();
    const session = await tenant.open();
    const restore = await bookmark(session.ledger);
    await session.authorize(balance());
    await tenant.events();
    await restore();

    const { append } = AuditLog.prototype;
    vi.spyOn(AuditLog.prototype, "append").mockImplementationOnce(async function (...args) {
      await append.apply(this, args);
      return { refused: "not_found" };
    });
    await session.batch([transfer(1), transfer(2)]);
    const events = await tenant.events();
    expectNoRepeats(events);
    expect(types(aboutChains(events))).toEqual(["chain.forked", "chain.started"]);
  });
});

test("a log that was restored records the gap, and takes all that comes later", async () => {
  quietly();
  const tenant = await newTenant();
  const session = await tenant.open();
  await tenant.events();
  const restore = await bookmark(tenant.log());
  await session.authorize(transfer(50_000));
  await tenant.events();
  await restore();

  await session.authorize(balance());
  expect(types(await tenant.events()).slice(-5)).toEqual([
    "session.opened",
    "chain.forked",
    "call.allow",
    "authorization.issued",
    "chain.started",
  ]);
});

test("a tenant that was restored authorizes nothing until its next change, and then all goes on", async () => {
  quietly();
  const tenant = await newTenant();
  const session = await tenant.open();
  const restore = await bookmark(tenant.object);
  for (const frozen of [true, false, true, false]) await tenant.freeze(frozen);
  await session.authorize(balance());
  await tenant.events();
  await restore();
  advance(MINUTE);
  expect(await refusalOf(session.post(balance()))).toBe("503 unavailable");

  await tenant.freeze(false);
  expect(types(aboutChains(await tenant.events()))).toEqual(["chain.forked", "chain.started"]);
  expect(verdict(await session.authorize(balance()))).toMatch(/^allow/);
  await ok(tenant.send("GET", "/v1/audit/logs", (await tenant.newKey({ roles: ["auditor"] })).key));
});
