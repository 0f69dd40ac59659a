import { describe, expect, test } from "vitest";
import { balance, payments, tool, transfer } from "../fixtures.ts";
import { advance, evict, HOUR, newTenant, ok, refusalOf, restoreAfterEach, SECOND } from "./harness.ts";

restoreAfterEach();

const call = transfer(40);

async function authorized(claims = {}) {
  const tenant = await newTenant();
  const session = await tenant.open(claims);
  const decision = await session.authorize(call);
  return { tenant, session, decision, consume: (more?, headers?) => session.consume(decision, call, more, headers) };
}

test("of 200 racing consumes exactly one wins", async () => {
  const { tenant, consume } = await authorized();
  const answers = await Promise.all(
    Array.from({ length: 200 }, (_, n) => refusalOf(consume({}, { "Idempotency-Key": `k${n}` }))),
  );
  expect(answers.sort()).toEqual(["200", ...Array(199).fill("409 already_consumed")]);
  expect(await tenant.events("type=authorization.consumed")).toHaveLength(1);
});

test("of 200 racing calls that consume under one id exactly one wins", async () => {
  const session = await (await newTenant()).open();
  const decisions = await Promise.all(
    Array.from({ length: 200 }, () => session.authorize(transfer(1, { call_id: "c", consume: true }))),
  );
  expect(decisions.filter(({ receipt }) => receipt)).toHaveLength(1);
});

test("what was spent stays spent after an eviction", async () => {
  const { session, consume } = await authorized();
  await ok(consume());
  await evict(session.ledger);
  expect(await refusalOf(consume())).toBe("409 already_consumed");
});

test("verifying spends nothing, and answers as consume would", async () => {
  const { tenant, session, decision, consume } = await authorized();
  const verify = (more = {}) =>
    tenant.send("POST", "/v1/verify", tenant.keys.host, { ...session.presentation(decision, call), ...more });
  expect(await ok(verify())).toMatchObject({ valid: true, authorization_id: decision.authorization.id });
  expect(await refusalOf(verify({ subject: "eve" }))).toBe("422 binding_mismatch");
  expect(await refusalOf(consume())).toBe("200");
  expect(await refusalOf(verify())).toBe("409 already_consumed");
});

test.each([
  ["another subject", { subject: "eve" }, "/subject"],
  ["another tool", { tool: "payments.balance" }, "/tool"],
  ["another amount", { arguments: { to: "acct_1", amount: 41 } }, "/arguments"],
  ["an added argument", { arguments: { to: "acct_1", amount: 40, memo: "" } }, "/arguments"],
  ["a string that cannot be read", { arguments: undefined, arguments_json: "{" }, "/arguments"],
  ["another expected id", { authorization_id: "aut_0" }, "/authorization_id"],
])("%s is a mismatch, which leaves the authorization as it was", async (_, change, path) => {
  const { consume } = await authorized();
  expect((await consume(change)).body).toMatchObject({ status: 422, code: "binding_mismatch", path });
  expect(await refusalOf(consume())).toBe("200");
});

test("key order and the spelling of a number are no change", async () => {
  const { consume } = await authorized();
  expect(await refusalOf(consume({ arguments: undefined, arguments_json: '{"amount": 40.0, "to": "acct_1"}' }))).toBe(
    "200",
  );
});

test("64-bit integers that share a double are different arguments", async () => {
  const session = await (
    await newTenant(payments({ tools: [tool("payments.refund", { id: { type: "integer" } })] }))
  ).open();
  const refund = (id) => ({ tool: "payments.refund", arguments: { id } });
  const decision = await session.authorize(refund(9007199254740993n));
  expect(await refusalOf(session.consume(decision, refund(9007199254740992n)))).toBe("422 binding_mismatch");
  expect(await refusalOf(session.consume(decision, refund(9007199254740993n)))).toBe("200");
});

test("a token that this tenant did not sign is invalid", async () => {
  const { decision, consume } = await authorized();
  const [header, payload, signature] = decision.authorization.token.split(".");
  const encode = (value) => btoa(JSON.stringify(value)).replace(/=+$/, "");
  const foreign = (await authorized()).decision.authorization.token;
  for (const token of [
    "",
    "a.b.c",
    foreign,
    `${header}.${foreign.split(".")[1]}.${signature}`,
    `${encode({ alg: "none", kid: "1", typ: "authorization+jwt" })}.${payload}.`,
    `${encode({ alg: "EdDSA", kid: "2", typ: "authorization+jwt" })}.${payload}.${signature}`,
  ]) {
    expect(await refusalOf(consume({ token }))).toBe("422 invalid_token");
  }
});

describe("an authorization ends", () => {
  const extra = { id: "extra", effect: "deny", tools: ["payments.balance"] };
  test.each([
    ["with its lifetime", "410 expired", () => advance(60 * SECOND)],
    ["with its session", "403 revoked", ({ session }) => session.close()],
    ["with its intent", "403 revoked", ({ session }) => session.renew()],
    ["when the tenant is frozen", "403 revoked", ({ tenant }) => tenant.freeze(true)],
    ["when the policy changes", "409 policy_changed", ({ tenant }) => tenant.publish(payments({ rules: [extra] }))],
    [
      "when the description changes",
      "409 definition_changed",
      ({ tenant }) => tenant.publish(payments({ transfer: { description: "" } })),
    ],
    [
      "when its tool is removed",
      "409 definition_changed",
      ({ tenant }) => tenant.publish({ tools: [], policy: { rules: [] } }),
    ],
  ])("%s", async (_, refusal, change) => {
    const state = await authorized();
    await change(state);
    expect(await refusalOf(state.consume())).toBe(refusal);
  });

  test("with the key that opened its session", async () => {
    const tenant = await newTenant();
    const { id, key } = await tenant.newKey({ roles: ["host"] });
    const session = await tenant.open({}, key);
    const decision = await session.authorize(call);
    await ok(tenant.send("DELETE", `/v1/keys/${id}`, tenant.keys.admin));
    expect(await refusalOf(session.consume(decision, call))).toBe("403 revoked");
  });

  test("for good once refused, and the call can then be authorized again", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const named = { ...call, call_id: "c1" };
    const decision = await session.authorize(named);
    await tenant.freeze(true);
    await session.consume(decision, call);
    await tenant.freeze(false);
    expect(await refusalOf(session.consume(decision, call))).toBe("403 revoked");
    expect(await refusalOf(session.consume(await session.authorize(named), call))).toBe("200");
  });

  test("no later than its session", async () => {
    const { session, decision } = await authorized({ ttl: "5s" });
    expect(decision.authorization.expires_at).toBe(session.expires_at);
  });

  test("but not when another tool is added", async () => {
    const { tenant, consume } = await authorized();
    await tenant.publish(payments({ tools: [tool("payments.history")] }));
    expect(await refusalOf(consume())).toBe("200");
  });
});

test("a lost receipt is given again to its own attempt alone", async () => {
  const { consume } = await authorized();
  const receipt = await ok(consume({}, { "Idempotency-Key": "a" }));
  expect(await ok(consume({}, { "Idempotency-Key": "a" }))).toEqual(receipt);
  expect(await refusalOf(consume({}, { "Idempotency-Key": "b" }))).toBe("409 already_consumed");
  expect(await refusalOf(consume({ subject: "eve" }, { "Idempotency-Key": "a" }))).toBe("422 binding_mismatch");
});

describe.each([
  ["the tenant is frozen", ({ tenant }) => tenant.freeze(true)],
  ["a freeze has come and gone", ({ tenant }) => tenant.freeze(true).then(() => tenant.freeze(false))],
  ["its session is closed", ({ session }) => session.close()],
  ["its intent is renewed", ({ session }) => session.renew()],
  ["a grant denies it", ({ tenant }) => ok(tenant.grant({ effect: "deny" }))],
])("once %s", (_, stop) => {
  const attempt = { "Idempotency-Key": "a" };

  test("an unspent authorization is void", async () => {
    const made = await authorized();
    await stop(made);
    expect(await refusalOf(made.consume())).toBe("403 revoked");
  });

  test("a lost receipt is not given again", async () => {
    const made = await authorized();
    const direct = () => made.session.authorize({ ...call, call_id: "c", consume: true }, attempt);
    await ok(made.consume({}, attempt));
    expect((await direct()).receipt).toBeDefined();
    await stop(made);
    expect(await refusalOf(made.consume({}, attempt))).toBe("409 already_consumed");
    expect((await direct()).reasons).toMatchObject([{ code: "already_consumed", outcome: "unknown" }]);
  });
});

test("after a freeze a retry gets a new authorization, even within the same millisecond", async () => {
  advance(0);
  const tenant = await newTenant();
  const session = await tenant.open();
  const named = { ...call, call_id: "c" };
  const before = await session.authorize(named);
  for (const frozen of [true, false]) await tenant.freeze(frozen);
  const after = await session.authorize(named);
  // Lifting a freeze that is not there voids nothing.
  await tenant.freeze(false);
  expect(await refusalOf(session.consume(before, call))).toBe("403 revoked");
  expect(await refusalOf(session.consume(after, call))).toBe("200");
});

test("a retry that is given its live authorization again is logged", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const { authorization } = await session.authorize({ ...call, call_id: "c" });
  await session.authorize({ ...call, call_id: "c" });
  expect((await tenant.events("tool=payments.transfer")).map((event) => [event.type, event.authorization_id])).toEqual([
    ["call.allow", undefined],
    ["authorization.issued", authorization.id],
    ["call.allow", authorization.id],
  ]);
});

describe("an outcome", () => {
  test("stands once reported, and a repeat of the call learns it", async () => {
    const { session, consume } = await authorized();
    const receipt = await ok(consume());
    expect((await consume()).body.outcome).toBe("unknown");
    expect(await session.report(receipt, "failed")).toEqual({ receipt: receipt.id, status: "failed" });
    expect(await session.report(receipt, "succeeded")).toEqual({ receipt: receipt.id, status: "failed" });
    expect((await consume()).body.outcome).toBe("failed");
  });

  test("can be reported after the session has ended", async () => {
    const { session, consume } = await authorized();
    const receipt = await ok(consume());
    await session.close();
    advance(HOUR);
    expect((await session.report(receipt)).status).toBe("succeeded");
  });

  test("needs a consumption", async () => {
    const { tenant, decision } = await authorized();
    const receipt = `rcp_${decision.authorization.id.slice(4, -12)}`;
    expect(
      await refusalOf(tenant.send("POST", "/v1/outcomes", tenant.keys.host, { receipt, status: "succeeded" })),
    ).toBe("404 not_found");
  });
});

test("a session's token consumes and reports only its own calls to the tools that it executes", async () => {
  const tenant = await newTenant();
  const [session, other] = [
    await tenant.open({ executes: ["payments.balance"] }),
    await tenant.open({ executes: "*" }),
  ];
  const consume = async (as, each) =>
    tenant.send("POST", "/v1/consume", as.token, session.presentation(await session.authorize(each), each));
  const report = (as, { id }) =>
    refusalOf(tenant.send("POST", "/v1/outcomes", as.token, { receipt: id, status: "succeeded" }));

  expect(await refusalOf(consume(session, call))).toBe("403 forbidden");
  expect(await refusalOf(consume(other, balance()))).toBe("403 forbidden");
  const receipt = await ok(consume(session, balance()));
  expect(await report(other, receipt)).toBe("404 not_found");
  expect(await report(session, receipt)).toBe("200");
  expect(await report(session, (await session.authorize({ ...call, consume: true })).receipt)).toBe("403 forbidden");
});
