import { expect, test, vi } from "vitest";
import { Books } from "../../durable-objects/ledger/books.ts";
import { Ledger } from "../../durable-objects/ledger/ledger.ts";
import { transfer } from "../fixtures.ts";
import { isolate, newTenant, refusalOf, restoreAfterEach } from "./harness.ts";
import { quietly } from "./logs.ts";

restoreAfterEach();

/** Holds every RPC to a ledger until all `calls` have set out. Answers with their answers, and each RPC's errands. */
async function together(calls) {
  const { promise: held, resolve: release } = Promise.withResolvers();
  const { authorize } = Ledger.prototype;
  const rpcs = [];
  vi.spyOn(Ledger.prototype, "authorize").mockImplementation(async function (errands) {
    rpcs.push(errands);
    if (rpcs.flat().length === calls.length) release();
    await held;
    return authorize.call(this, errands);
  });
  return { answers: await Promise.all(calls.map((call) => call())), rpcs };
}

const amounts = Array.from({ length: 100 }, (_, n) => [1, 500, 50_000][n % 3]);

test("calls that set out together share RPCs, and each gets its own decision", async () => {
  const session = await (await newTenant()).open();
  const { answers, rpcs } = await together(amounts.map((amount) => () => session.authorize(transfer(amount))));
  expect(answers.map(({ outcome }) => outcome)).toEqual(amounts.map((_, n) => ["allow", "confirm", "deny"][n % 3]));
  expect(new Set(answers.map(({ decision_id }) => decision_id)).size).toBe(amounts.length);
  expect(rpcs[0]).toHaveLength(1);
  expect(rpcs.length).toBeLessThan(amounts.length);
  expect(Math.max(...rpcs.map(({ length }) => length))).toBeLessThanOrEqual(64);
});

test("no convoy mixes two subjects, or one subject of two tenants", async () => {
  const send = isolate();
  const [first, second] = [await newTenant(undefined, {}, send), await newTenant(undefined, {}, send)];
  const sessions = [await first.open(), await first.open({ subject: { id: "bo" } }), await second.open()];
  const { answers, rpcs } = await together(amounts.map((_, n) => () => sessions[n % 3].decide(transfer(1))));
  expect(new Set(answers)).toEqual(new Set(["allow: allowed_by_rule(payments)"]));
  for (const errands of rpcs) expect(new Set(errands.map(({ orders }) => orders.pass.id)).size).toBe(1);
});

test("heavy calls go alone, since together they could pass what an RPC may carry", async () => {
  const session = await (await newTenant()).open();
  const call = (n) => ({ ...transfer(500), arguments: { to: String(n).repeat(100_000), amount: 500 } });
  const { rpcs } = await together([1, 2, 3, 4].map((n) => () => session.authorize(call(n))));
  expect(rpcs.map(({ length }) => length)).toEqual([1, 1, 1, 1]);
});

test("an errand that fails in the ledger spares the rest of its convoy", async () => {
  const reported = quietly();
  const tenant = await newTenant();
  const [sound, broken] = [await tenant.open(), await tenant.open()];
  const { forAgent } = Books.prototype;
  vi.spyOn(Books.prototype, "forAgent").mockImplementation(function (visit, pass, calls, operation) {
    return forAgent.call(this, visit, pass, calls, (...args) => {
      const rulings = operation(...args);
      if (pass.id === broken.id) throw new Error("The disk failed.");
      return rulings;
    });
  });
  const sessions = [sound, sound, broken, sound];
  const { answers } = await together(
    sessions.map((each) => () => refusalOf(each.post(transfer(1, { consume: true })))),
  );
  expect(answers).toEqual(["200", "200", "503 unavailable", "200"]);
  expect(reported()).toContain("object.failed");
  expect((await tenant.events("type=authorization.consumed")).map(({ session }) => session)).toEqual(
    Array(3).fill(sound.id),
  );
});
