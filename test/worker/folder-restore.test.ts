/** What `countersign restore` has the objects do. test/e2e/backup.test.ts has the whole command. */
import { expect, test } from "vitest";
import { editing, MANAGER } from "./editing.ts";
import { advance, newTenant, ok, refusalOf, restoreAfterEach, SECOND } from "./harness.ts";
import { trusted } from "./people.ts";

restoreAfterEach();

test("a ledger ends its delegations and edits, gives back its reservations, and records that once", async () => {
  const counters = [{ id: "spent", tools: ["payments.transfer"], amount: "args.amount", per: "tenant" }];
  const { tenant, session, call, lowered } = await editing([MANAGER], { policy: { counters } });
  const total = async () => (await ok(tenant.send("GET", "/v1/counters", tenant.keys.admin))).items[0].total;
  const delegation = await session.delegate();
  await session.authorize(call(7, "ran"));
  await session.authorize({ ...call(30, "reserved"), consume: false });
  const edited = await lowered(500, 300);
  expect([await total(), edited.edit]).toEqual([37, expect.anything()]);

  await session.ledger().restored();
  const events = await tenant.events();
  expect(await session.ledger().restored()).toBe(true);
  expect(await tenant.events()).toEqual(events);
  await expect.poll(total, { timeout: 20_000 }).toBe(7);
  expect(await session.decide(call(300))).toMatch(/^deny/);
  expect(await delegation.decide(call(1, "delegated"))).toMatch(/^deny/);
});

test("a tenant ends its people's sign-ins, records that once, and lets them sign in again", async () => {
  const tenant = await newTenant();
  const idp = await trusted(tenant);
  const list = ({ credential }) => tenant.send("GET", "/v1/challenges", credential);
  const before = await idp.login("approver");
  await ok(list(before));

  const restore = { at: Date.now(), takenAt: "2026-01-01T00:00:00.000Z" };
  for (let times = 0; times < 2; times++) await tenant.object().restored(restore);
  // The Worker's head is then past its lease.
  advance(60 * SECOND);
  expect(await refusalOf(list(before))).toBe("401 unauthenticated");
  await ok(list(await idp.login("approver")));
  expect(await tenant.events("type=tenant.restored")).toMatchObject([{ taken_at: restore.takenAt }]);
});
