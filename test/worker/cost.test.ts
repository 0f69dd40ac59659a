import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { balance, payments, tool, transfer } from "../fixtures.ts";
import { advance, drain, env, HOUR, isolate, newTenant, ok, query, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

/** Bindings that note each call that the Worker makes through them. */
function counted(uses) {
  const noting = (label, target) =>
    new Proxy(target, {
      get:
        (_, method) =>
        (...args) => {
          if (method === "getByName") return noting(label, target.getByName(...args));
          uses.push(`${label}.${method}`);
          return target[method](...args);
        },
    });
  return {
    ...env,
    ...Object.fromEntries(
      ["TENANT", "LEDGER", "AUDIT_LOG", "SNAPSHOTS"].map((name) => [name, noting(name, env[name])]),
    ),
  };
}

test("a warm call makes one round trip to one object, and reads no KV", async () => {
  const uses = [];
  advance(0);
  const session = await (await newTenant(payments(), {}, isolate(counted(uses)))).open();
  const usedBy = async (call) => {
    uses.length = 0;
    await call();
    return uses;
  };

  const decision = await session.authorize(transfer(1));
  expect(await usedBy(() => session.authorize(transfer(1, { consume: true })))).toEqual(["LEDGER.authorize"]);
  expect(await usedBy(() => ok(session.propose(transfer(500))))).toEqual(["LEDGER.authorize"]);
  expect(await usedBy(() => session.batch(Array(64).fill(balance())))).toEqual(["LEDGER.authorize"]);
  expect(await usedBy(() => ok(session.consume(decision, transfer(1))))).toEqual(["LEDGER.consume"]);
});

test("a cold isolate loads the head and each snapshot once, however many calls arrive together", async () => {
  const { token } = await (await newTenant()).open();
  const uses = [];
  const send = isolate(counted(uses));
  await Promise.all(Array.from({ length: 10 }, () => ok(send("POST", "/v1/authorize", token, balance()))));
  expect(uses.filter((use) => use !== "LEDGER.authorize")).toEqual(["TENANT.head", "SNAPSHOTS.get", "SNAPSHOTS.get"]);
});

/** The rows that a ledger writes for `work` and for draining its events, as Cloudflare bills them. */
async function rowsWritten(session, work) {
  await drain(session.ledger);
  const cursors = await runInDurableObject(
    session.ledger(),
    (_, { storage }) => vi.spyOn(storage.sql, "exec").mock.results,
  );
  await work();
  await drain(session.ledger);
  return runInDurableObject(session.ledger(), () => cursors.reduce((sum, { value }) => sum + value.rowsWritten, 0));
}

test("authorize with consume writes four rows: the call, its events, their deletion and the chain's mark", async () => {
  const session = await (await newTenant()).open();
  expect(await rowsWritten(session, () => session.authorize(transfer(1, { call_id: "c", consume: true })))).toBe(4);
});

test("a counter adds one row to that", async () => {
  const counters = [{ id: "spend", tools: "*", per: "subject", window: "24h" }];
  const session = await (await newTenant(payments({ policy: { counters } }))).open();
  advance(0);
  await session.authorize(transfer(1, { consume: true }));
  expect(await rowsWritten(session, () => session.authorize(transfer(1, { consume: true })))).toBe(5);
});

test("a record adds one row to that, and one more when it is forgotten", async () => {
  const session = await (await newTenant(payments({ policy: { record: { tools: "*", keep: "1h" } } }))).open();
  await session.authorize(transfer(1, { consume: true }));
  expect(await rowsWritten(session, () => session.authorize(transfer(1, { consume: true })))).toBe(5);
  vi.restoreAllMocks();
  advance(HOUR);
  expect(await rowsWritten(session, () => runDurableObjectAlarm(session.ledger()))).toBe(2 * 1);
});

test("a batch writes one row for each call, and shares the rest", async () => {
  const session = await (await newTenant()).open();
  expect(await rowsWritten(session, () => session.batch(Array(32).fill(balance({ consume: true }))))).toBe(32 + 3);
});

test("calls in a row share the deletion of their events", async () => {
  const session = await (await newTenant()).open();
  const four = async () => {
    for (let n = 0; n < 4; n++) await session.authorize(balance({ consume: true }));
  };
  // Only the test's own drains run.
  await runInDurableObject(session.ledger(), (_, { storage }) => {
    const setAlarm = storage.setAlarm.bind(storage);
    vi.spyOn(storage, "setAlarm").mockImplementation(() => setAlarm(Date.now() + HOUR));
  });
  expect(await rowsWritten(session, four)).toBe(4 * 2 + 2);
});

test("the row of a call with a path stays below the size at which it would take a page of its own", async () => {
  const read = tool("payments.read", { path: { type: "string" } }, { resources: [{ kind: "path", from: "/path" }] });
  const session = await (await newTenant(payments({ tools: [read] }))).open({
    workspace: { root: "/home/ada/projects/shop" },
  });
  const call = {
    tool: read.name,
    arguments: { path: "src/orders/checkout.ts" },
    call_id: crypto.randomUUID(),
    consume: true,
  };
  await session.report((await session.authorize(call, { "Idempotency-Key": "first" })).receipt);
  const [{ bytes }] = await query(session.ledger, "SELECT length(key) + length(record) AS bytes FROM calls");
  expect(bytes).toBeLessThan(900);
});
