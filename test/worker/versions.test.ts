/** What keeps a later version's tables, records and requests from breaking this one, or from being misread by it. */
import { runInDurableObject } from "cloudflare:test";
import { expect, test } from "vitest";
import { CONTRACT_VERSION } from "../../durable-objects/contract.ts";
import { balance, payments, transfer } from "../fixtures.ts";
import { env, evict, isolate, newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { expectWholeChains, quietly } from "./logs.ts";

restoreAfterEach();

const budgeted = payments({
  rules: [{ id: "rate", effect: "deny", tools: "*", when: { counter: { id: "calls", above: 100 } } }],
  policy: { counters: [{ id: "calls", tools: "*", per: "subject" }] },
});

const objectsOf = (tenant, session) => [
  tenant.object,
  session.ledger,
  tenant.log(),
  () => env.INBOX.getByName(tenant.id),
];

/** Writes a row to nearly every table, and answers with how to go on from there. */
async function use(tenant, amount) {
  const session = await tenant.open();
  await tenant.publish({ ...budgeted, capabilities: [...(budgeted.capabilities ?? []), `extra.n${amount}`] });
  await ok(session.influence({ labels: ["private"] }));
  await ok(tenant.grant({ tool: "payments.balance" }));
  const unspent = await (await session.delegate()).authorize(transfer(1));
  const { challenge } = await session.authorize(transfer(amount));
  await tenant.events();
  const finish = async () => {
    await session.report(await ok(session.consume(unspent, transfer(1))));
    await ok(tenant.answer(challenge));
    expect(await session.decide(transfer(amount))).toBe("allow: approved(large)");
    expectWholeChains(await tenant.events());
  };
  return { session, finish };
}

test("every table can gain a column, and every stored record a field", async () => {
  const tenant = await newTenant(budgeted);
  const { session, finish } = await use(tenant, 500);
  for (const object of objectsOf(tenant, session)) {
    const own = "type = 'table' AND name NOT LIKE '\\_%' ESCAPE '\\' AND name NOT LIKE 'sqlite%'";
    for (const { name, sql } of await query(object, `SELECT name, sql FROM sqlite_master WHERE ${own}`)) {
      await query(object, `ALTER TABLE ${name} ADD COLUMN later TEXT`);
      for (const column of ["record", "state", "home"].filter((each) => sql.includes(`${each} TEXT`)))
        await query(
          object,
          `UPDATE ${name} SET ${column} = json_insert(${column}, '$.later', 1) WHERE ${column} LIKE '{%'`,
        );
    }
    await evict(object);
  }
  await finish();
  await (await use(tenant, 600)).finish();
});

test("every method of every object refuses a caller of a later version", async () => {
  const tenant = await newTenant();
  for (const object of objectsOf(tenant, await tenant.open())) {
    const thrown = await runInDurableObject(object(), (instance) => {
      const methods = Object.getOwnPropertyNames(instance.constructor.prototype).filter(
        (name) => name !== "constructor",
      );
      return methods.map((name) => {
        try {
          return `${name} gave ${instance[name]({ contract: CONTRACT_VERSION + 1 })}`;
        } catch (error) {
          return error.name;
        }
      });
    });
    expect(new Set(thrown)).toEqual(new Set(["UnknownContract"]));
  }
});

test("a leaf that the ledger does not know fails the call, and silences no rule", async () => {
  const tenant = await newTenant(budgeted);
  const session = await tenant.open();
  quietly();
  const authorize = (context, orders) => {
    const later = structuredClone(orders);
    later.calls[0].result.rules.find(({ rule }) => rule.id === "rate").when = { is: "between", bound: -1n };
    return runInDurableObject(session.ledger(), (ledger) => ledger.authorize(context, later));
  };
  const send = isolate({ ...env, LEDGER: { getByName: () => ({ authorize }) } });
  expect(await refusalOf(send("POST", "/v1/authorize", session.token, balance()))).toBe("503 unavailable");
  expect(await tenant.events("type=call.allow")).toEqual([]);
});
