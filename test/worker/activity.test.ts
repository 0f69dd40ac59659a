import { describe, expect, test } from "vitest";
import { boundsOf } from "../../src/worker/console/days.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { advance, HOUR, MINUTE, newTenant, ok, refusalOf, restoreAfterEach } from "./harness.ts";
import { quietly, sealing, types } from "./logs.ts";

restoreAfterEach();

async function calls(tenant, query = "", cursor?) {
  const page = await ok(tenant.audit(`calls?${query}${cursor ? `&cursor=${cursor}` : ""}`));
  return page.cursor ? [...page.items, ...(await calls(tenant, query, page.cursor))] : page.items;
}

const told = ({ resources, status, answers, partial }) =>
  [resources[0].value, status, ...answers.map(({ approver }) => approver), ...(partial ? ["partial"] : [])].join(" ");

/** Each call pays an account that is named for its fate. All start before any goes on, and `pause` runs between. */
async function interleave(tenant, session, named, pause) {
  const call = (to, amount, more = {}) => ({
    tool: "payments.transfer",
    arguments: { to, amount },
    call_id: named ? to : undefined,
    ...more,
  });
  const run = (to, amount) => session.authorize(call(to, amount, { consume: true }));
  const asked = {};
  for (const to of ["approved", "rejected", "unused", "waiting"]) asked[to] = (await run(to, 500)).challenge;
  const [failing, lateCall] = [await run("failed", 1), call("late", 1)];
  const late = await session.authorize(lateCall);
  await session.authorize(call("unspent", 1));
  if (named) await session.authorize(call("unspent", 1));
  await run("denied", 50_000);
  await pause();

  await run("waiting", 500);
  for (const to of ["approved", "unused"]) await ok(tenant.answer(asked[to]));
  await ok(tenant.answer(asked.rejected, "reject"));
  await ok(session.consume(late, lateCall));
  await pause();

  await run("rejected", 500);
  const { receipt } = await run("approved", 500);
  await pause();
  await session.report(receipt);
  await session.report(failing.receipt, "failed");
  await pause();
}

const FATES = [
  "denied denied",
  "unspent authorized",
  "late consumed",
  "failed failed",
  "waiting pending",
  "unused approved grace",
  "rejected rejected grace",
  "approved succeeded grace",
];

describe("calls", () => {
  test.each([true, false])("are each listed once and whole, at any page size, over seals (ids: %s)", async (named) => {
    quietly();
    const tenant = await newTenant(payments({ transfer: { resources: [{ kind: "account", from: "/to" }] } }), {
      audit_shards: 2,
    });
    await interleave(tenant, await tenant.open(), named, () => sealing(() => tenant.events()));
    for (const limit of [1, 2, 3, 5, 100]) expect((await calls(tenant, `limit=${limit}`)).map(told)).toEqual(FATES);

    for (const limit of [1, 100]) {
      const having = async (outcome) => (await calls(tenant, `limit=${limit}&outcome=${outcome}`)).map(told);
      expect(await having("confirm")).toEqual(FATES.slice(4));
      expect(await having("deny")).toEqual([FATES[6], FATES[0]]);
      expect(await having("allow")).toEqual([FATES[7], ...FATES.slice(1, 4)]);
    }

    // Every event of a call is in exactly one.
    const histories = await Promise.all((await calls(tenant)).map(({ id }) => ok(tenant.audit(`calls/${id}`))));
    const hashes = (events) => events.map(({ hash }) => hash).sort();
    expect(hashes(histories.flatMap(({ events }) => events))).toEqual(
      hashes(await tenant.events("tool=payments.transfer")),
    );
  });

  test("are found by the time of any decision, and then say what came before and after it", async () => {
    const tenant = await newTenant();
    const [session, call] = [await tenant.open(), transfer(500, { consume: true })];
    const { challenge } = await session.authorize(call);
    advance(MINUTE);
    const between = new Date().toISOString();
    await ok(tenant.answer(challenge));
    await session.report((await session.authorize(call)).receipt);
    await tenant.events();
    for (const side of ["since", "until"])
      expect(await calls(tenant, `${side}=${between}`)).toMatchObject([
        { status: "succeeded", asked: { outcome: "confirm" }, answers: [{ approver: "grace" }] },
      ]);
  });

  test("that shared a challenge never hide a run, and one that a grant let through names its maker", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const run = (call_id) => session.authorize(transfer(500, { call_id, consume: true }));
    const [{ challenge }] = [await run("a"), await run("b")];
    await ok(tenant.answer(challenge));
    await session.report((await run("b")).receipt);
    await ok(tenant.grant({}));
    await session.report((await run("a")).receipt, "failed");
    await ok(tenant.grant({ effect: "deny", subject: undefined }, tenant.keys.admin));
    await run("c");
    await tenant.events();
    expect(await calls(tenant)).toMatchObject([
      { status: "denied", grants: [{ by: expect.stringMatching(/^key_/) }] },
      { status: "failed", answers: [], grants: [{ by: "grace" }] },
      { status: "succeeded", answers: [{ approver: "grace" }], grants: [] },
    ]);
  });

  test("say so when they were approved and then denied, expired, or ended with their session", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const ask = (amount) => session.authorize(transfer(amount, { call_id: `c${amount}` }));
    await ask(501);
    advance(HOUR);
    await ok(tenant.answer((await ask(502)).challenge));
    await tenant.freeze(true);
    await ask(502);
    await tenant.freeze(false);
    await ask(503);
    await session.close();
    await ask(503);
    await tenant.events();
    expect(await calls(tenant)).toMatchObject([
      { status: "cancelled", decision: { reasons: ["session_ended"] } },
      { status: "denied", answers: [{ approver: "grace" }], decision: { reasons: ["frozen"] } },
      { status: "expired" },
    ]);
  });

  test("are followed past thousands of others in their session", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const { challenge } = await session.authorize(transfer(500));
    for (let batch = 0; batch < 32; batch++) await session.batch(Array(64).fill(transfer(50_000)));
    await ok(tenant.answer(challenge));
    await session.report((await session.authorize(transfer(500, { consume: true }))).receipt);
    await tenant.events();
    const [{ id, status, partial }] = await calls(tenant, "outcome=confirm");
    expect([status, partial]).toEqual(["succeeded", undefined]);
    expect(types((await ok(tenant.audit(`calls/${id}`))).events)).toContain("challenge.approved");
    const { items } = await ok(tenant.audit("calls?limit=3"));
    expect(items.map(({ status }) => status)).toEqual(["denied", "denied", "denied"]);
  });

  test("are named only by a decision", async () => {
    const tenant = await newTenant();
    await (await tenant.open()).authorize(balance());
    await tenant.events();
    for (const id of ["0.0-0", "0.0-999", "5.0-1", "x"])
      expect(await refusalOf(tenant.audit(`calls/${id}`))).toBe("404 not_found");
  });
});

test("a category of events is those of its types, in either order", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  for (const frozen of [true, false]) {
    await session.authorize(balance());
    await tenant.events();
    await tenant.freeze(frozen);
  }
  const changes = types(await tenant.events("category=administration"));
  expect(changes.slice(-3)).toEqual(["release.published", "tenant.frozen", "tenant.unfrozen"]);
  expect(types(await tenant.events("category=administration&order=desc"))).toEqual(changes.toReversed());
  expect(types(await tenant.events("category=decision"))).toEqual(["call.allow", "call.deny"]);
});

test("sessions are listed by subject or by the end of an id, also once their ledger has forgotten them", async () => {
  const tenant = await newTenant();
  const [first, other, last] = [await tenant.open(), await tenant.open({ subject: { id: "bo" } }), await tenant.open()];
  const list = async (query) => {
    await tenant.events();
    const { items } = await ok(tenant.send("GET", `/v1/sessions?${query}`, tenant.keys.admin));
    return items.map(({ id, status }) => [id, status]);
  };
  await first.close();
  expect(await list("subject=ada")).toEqual([
    [last.id, "open"],
    [first.id, "closed"],
  ]);
  expect(await list(`id=${other.id.slice(-8)}`)).toEqual([[other.id, "open"]]);
  advance(HOUR);
  await last.authorize(balance());
  expect(await list(`id=${first.id}`)).toEqual([[first.id, "ended"]]);
});

test.each([
  ["2026-01-31", "UTC", "2026-01-31T00:00Z", 24],
  ["2026-01-31", "Asia/Kolkata", "2026-01-30T18:30Z", 24],
  ["2026-03-29", "Europe/Berlin", "2026-03-28T23:00Z", 23],
  ["2026-11-01", "America/New_York", "2026-11-01T04:00Z", 25],
  ["2024-09-08", "America/Santiago", "2024-09-08T04:00Z", 23],
  ["2024-04-06", "America/Santiago", "2024-04-06T03:00Z", 25],
])("the day %s in %s starts at %s and lasts %i hours", (day, zone, start, hours) => {
  expect(boundsOf(day, zone)).toEqual([Date.parse(start), Date.parse(start) + hours * HOUR]);
});
