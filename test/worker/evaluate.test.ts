import { expect, test } from "vitest";
import { payments, transfer } from "../fixtures.ts";
import { newTenant, ok, refusalOf, verdict } from "./harness.ts";

const tools = ["payments.transfer"];
const when = {
  any: [
    { expr: "args.amount > 1" },
    { not: { influence: ["private"] } },
    { counter: { id: "spend", above: 50 } },
    { expr: "facts.x" },
  ],
};
const configuration = payments({
  rules: [{ id: "trial", effect: "deny", shadow: true, tools, when }],
  policy: { counters: [{ id: "spend", tools, per: "subject", amount: "args.amount" }] },
});

test("a dry run shows every rule's and leaf's value, those that decided nothing too", async () => {
  const session = await (await newTenant(configuration)).open();
  await session.authorize(transfer(30, { consume: true }));
  await session.influence({ labels: ["private"] });
  const { outcome, release, rules } = await session.evaluate(transfer(10));

  expect([outcome, release, rules.map(({ id, value }) => `${id} ${value}`)]).toEqual([
    "allow",
    1,
    ["cap false", "large false", "payments true", "trial true"],
  ]);
  expect(rules[3].when).toEqual({
    predicate: "any",
    value: true,
    operands: [
      { predicate: "expr", test: "args.amount > 1", value: true },
      { predicate: "not", value: false, operands: [{ predicate: "influence", test: ["private"], value: true }] },
      { predicate: "counter", test: { id: "spend", above: 50 }, value: false, total: 40 },
      { predicate: "expr", test: "facts.x", value: "error", error: "It needs facts, which only the host can send." },
    ],
  });
});

test("a dry run changes nothing: it opens no challenge, spends no approval and records no event", async () => {
  const tenant = await newTenant(configuration);
  const session = await tenant.open();
  const call = transfer(500, { call_id: "c", consume: true });
  expect((await session.evaluate(call)).outcome).toBe("confirm");
  expect(await tenant.events(`session=${session.id}`)).toHaveLength(1);

  await ok(tenant.answer((await session.authorize(call)).challenge));
  for (const _ of [1, 2]) expect(verdict(await session.evaluate(call))).toBe("allow: approved(large)");
  expect(await session.authorize(call)).toHaveProperty("receipt");
  const seqs = (await tenant.events(`session=${session.id}`)).map(({ seq }) => seq);
  expect(seqs).toEqual(seqs.map((_, n) => n + 1));
});

test("an admin can try a call in an imagined session, but not mix it with a real one", async () => {
  const { send, keys, open } = await newTenant(configuration);
  const imagined = {
    ...transfer(1),
    subject: { id: "bob" },
    influence: ["private"],
    counters: { spend: 50 },
    facts: { x: false },
  };
  const { rules } = await ok(send("POST", "/v1/evaluate", keys.admin, imagined));
  expect(rules[3].when.operands.map(({ value }) => value)).toEqual([false, false, true, false]);
  expect(
    await refusalOf(send("POST", "/v1/evaluate", keys.admin, { ...imagined, session_token: (await open()).token })),
  ).toBe("400 invalid_request");
});

test("an imagined counter must be one of the policy's", async () => {
  const { send, keys } = await newTenant(configuration);
  expect((await send("POST", "/v1/evaluate", keys.admin, transfer(1, { counters: { spent: 1 } }))).body).toMatchObject({
    status: 400,
    path: "/counters",
  });
});

test("a shadow rule is logged, and has no effect", async () => {
  const tenant = await newTenant(configuration);
  expect(await (await tenant.open()).decide(transfer(10))).toBe("allow: allowed_by_rule(payments)");
  expect(await tenant.events("type=call.allow")).toMatchObject([{ rules: ["payments"], shadow: ["trial"] }]);
});

test("publication runs a rule's examples, and does not store them", async () => {
  const { send, keys, publish } = await newTenant();
  const withExample = (example) => {
    const document = payments();
    document.policy.rules[1].examples = [example];
    return document;
  };
  expect(await publish(withExample(transfer(500, { matches: true })))).toMatchObject({ policy_version: 1 });
  for (const [example, words] of [
    [transfer(5, { matches: true }), "is false, not true"],
    [transfer("5", { matches: false }), "before any rule sees it. The argument /amount must"],
  ]) {
    const { body } = await send("POST", "/v1/releases", keys.admin, withExample(example));
    expect(body.errors).toMatchObject([
      { code: "example_failed", path: "/policy/rules/1/examples/0", message: expect.stringContaining(words) },
    ]);
  }
});
