import { createLocalJWKSet, jwtVerify } from "jose";
import { describe, expect, test } from "vitest";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import { advance, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, SECOND, verdict } from "./harness.ts";

restoreAfterEach();

describe("a decision", () => {
  test("allows, asks or denies, and names its rules and release", async () => {
    const session = await (await newTenant()).open();
    expect(await session.decide(transfer(40))).toBe("allow: allowed_by_rule(payments)");
    expect(await session.decide(transfer(500))).toBe("confirm: confirmation_required(large)");
    const denied = await ok(session.propose(transfer(50_000)));
    expect(denied).toMatchObject({
      outcome: "deny",
      release: 1,
      reasons: [{ rule: "cap", message: "The rule cap denies this call." }],
    });
    expect(denied).not.toHaveProperty("authorization");
  });

  test("before the first release is a denial", async () => {
    const session = await (await newTenant(null)).open();
    expect(await session.authorize(balance())).toMatchObject({
      outcome: "deny",
      release: 0,
      reasons: [{ code: "unknown_tool" }],
    });
  });

  test.each([
    ["a name in another case", { tool: "Payments.balance", arguments: {} }, "unknown_tool"],
    ["a name that no tool could have", { tool: " <b>\n", arguments: {} }, "unknown_tool"],
    ["another version", balance({ version: 2 }), "definition_changed"],
    ["a number as a string", transfer("40"), "invalid_arguments"],
    ["an unknown argument", { tool: "payments.balance", arguments: { all: true } }, "invalid_arguments"],
    ["arguments that are no object", { tool: "payments.balance", arguments: [] }, "invalid_arguments"],
    ["null for arguments", { tool: "payments.balance", arguments: null }, "invalid_arguments"],
    ["an empty string", { tool: "payments.balance", arguments_json: "" }, "invalid_arguments"],
    [
      "a duplicate key",
      { tool: "payments.transfer", arguments_json: '{"to":"a","amount":1,"amount":2}' },
      "invalid_arguments",
    ],
  ])("on %s is a 200 that denies", async (_, call, code) => {
    const session = await (await newTenant()).open();
    expect(await session.decide(call)).toBe(`deny: ${code}`);
  });

  test("is the same for the model's string as for its value", async () => {
    const session = await (await newTenant()).open();
    const raw = await session.authorize({
      tool: "payments.transfer",
      arguments_json: '{ "amount": 4.0e1, "to": "\\u0061cct_1" }',
    });
    expect(raw.request_digest).toBe((await session.authorize(transfer(40))).request_digest);
  });

  test("comes with a token that a JOSE library verifies against the JWKS", async () => {
    const tenant = await newTenant();
    const { authorization, request_digest } = await (await tenant.open()).authorize(transfer(40));
    const jwks = await ok(tenant.send("GET", `/v1/tenants/${tenant.id}/jwks.json`));
    const { payload } = await jwtVerify(authorization.token, createLocalJWKSet(jwks), {
      typ: "authorization+jwt",
      algorithms: ["EdDSA"],
    });
    expect(payload).toMatchObject({ sub: "ada", jti: authorization.id, tool: "payments.transfer", request_digest });
  });
});

describe("a proposal carries no authority", () => {
  test.each([{ facts: {} }, { provenance: [] }, { capabilities: ["payment.send"] }, { consume: true }])(
    "the agent's token may not send %j",
    async (field) => {
      const session = await (await newTenant()).open();
      expect(await refusalOf(session.propose(transfer(1, field)))).toBe("403 forbidden");
    },
  );

  test.each(["subject", "intent", "approved", "mode"])("a call has no field %s", async (field) => {
    const session = await (await newTenant()).open();
    expect(await refusalOf(session.propose(transfer(1, { [field]: true })))).toBe("400 invalid_request");
  });

  test("a host key without the executor role cannot consume", async () => {
    const tenant = await newTenant();
    const { key } = await tenant.newKey({ roles: ["host"] });
    const { token } = await tenant.open();
    const post = (call) => tenant.send("POST", "/v1/authorize", key, { session_token: token, ...call });
    expect(await refusalOf(post(transfer(1)))).toBe("200");
    expect(await refusalOf(post(transfer(1, { consume: true })))).toBe("403 forbidden");
  });

  test("a rule that reads facts can be met only through the host", async () => {
    const rules = [{ id: "blocked", effect: "deny", tools: ["payments.transfer"], when: { expr: "facts.blocked" } }];
    const session = await (await newTenant(payments({ rules }))).open();
    expect(verdict(await ok(session.propose(transfer(1))))).toBe("deny: facts_required(blocked)");
    expect(await session.decide(transfer(1, { facts: {} }))).toBe("deny: evaluation_error(blocked)");
    expect(await session.decide(transfer(1, { facts: { blocked: true } }))).toBe("deny: denied_by_rule(blocked)");
    expect(await session.decide(transfer(1, { facts: { blocked: false } }))).toBe("allow: allowed_by_rule(payments)");
  });
});

describe("a key's ceiling", () => {
  const ceiling = { ...EVERYTHING, tools: ["payments.balance"] };

  test("holds for the sessions that it opens, whoever makes the call", async () => {
    const tenant = await newTenant();
    const session = await tenant.open({}, (await tenant.newKey({ roles: ["host"], ceiling })).key);
    expect(verdict(await ok(session.propose(transfer(1))))).toBe("deny: outside_scope");
    expect(await session.decide(transfer(1))).toBe("deny: outside_scope");
    expect(await session.decide(balance())).toBe("allow: allowed_by_rule(payments)");
  });

  test("is not escaped by borrowing a wider key's session", async () => {
    const tenant = await newTenant();
    const { key } = await tenant.newKey({ roles: ["host", "executor"], ceiling });
    const wide = await tenant.open();
    const { token } = await ok(tenant.send("GET", `/v1/sessions/${wide.id}`, key));
    const asHost = tenant.send("POST", "/v1/authorize", key, { session_token: wide.token, ...transfer(1) });
    expect(verdict(await ok(asHost))).toBe("deny: outside_scope");
    expect(verdict(await ok(tenant.send("POST", "/v1/authorize", token, transfer(1))))).toBe("deny: outside_scope");

    const presentation = wide.presentation(await wide.authorize(transfer(1)), transfer(1));
    expect(await refusalOf(tenant.send("POST", "/v1/consume", key, presentation))).toBe("403 forbidden");
  });
});

test("a key's ceiling holds for an intent that it gives to a wider key's session", async () => {
  const tenant = await newTenant();
  const { key } = await tenant.newKey({ roles: ["host"], ceiling: { ...EVERYTHING, tools: [] } });
  const session = await tenant.open({ intent: { ...EVERYTHING, tools: ["payments.balance"] } });
  await ok(tenant.send("POST", `/v1/sessions/${session.id}/intent`, key, { intent: EVERYTHING }));
  session.token = (await session.read()).token;
  expect(await session.decide(transfer(1))).toBe("deny: outside_scope");
});

describe("a call id", () => {
  test("gets the same authorization while that is live, and a new one after", async () => {
    const session = await (await newTenant()).open();
    const call = transfer(40, { call_id: "c1" });
    const first = await session.authorize(call);
    expect(await session.authorize(call)).toEqual(first);

    advance(61 * SECOND);
    const second = await session.authorize(call);
    expect(second.authorization.id).not.toBe(first.authorization.id);
    expect(await refusalOf(session.consume(first, call))).toBe("410 expired");
    expect(await refusalOf(session.consume(second, call))).toBe("200");
  });

  test("is a conflict with another tool or other arguments, even after a denial", async () => {
    const session = await (await newTenant()).open();
    await session.authorize(transfer(50_000, { call_id: "c1" }));
    expect(await refusalOf(session.post(transfer(40, { call_id: "c1" })))).toBe("409 call_id_conflict");
    expect(await refusalOf(session.post(balance({ call_id: "c1" })))).toBe("409 call_id_conflict");
  });

  test.each([
    ["facts that deny it", { facts: { blocked: true } }, "deny: denied_by_rule(blocked)"],
    ["facts that cannot be read", { facts: { blocked: "no" } }, "deny: evaluation_error(blocked)"],
    ["facts that need a person", { facts: { odd: true } }, "confirm: confirmation_required(odd)"],
  ])("that was allowed is decided afresh when it comes again with %s", async (_, more, expected) => {
    const rule = (id, effect) => ({ id, effect, when: { expr: `has(facts.${id}) && facts.${id}` } });
    const session = await (
      await newTenant(payments({ rules: [rule("blocked", "deny"), rule("odd", "confirm")] }))
    ).open();
    const call = transfer(40, { call_id: "c1" });
    const first = await ok(session.propose(call));
    expect(await session.decide({ ...call, ...more, consume: true })).toBe(expected);
    expect(await refusalOf(session.consume(first, call))).toBe("403 revoked");
  });

  test("belongs to one session", async () => {
    const tenant = await newTenant();
    for (const amount of [1, 2]) {
      expect(await (await tenant.open()).authorize(transfer(amount, { call_id: "c1", consume: true }))).toHaveProperty(
        "receipt",
      );
    }
  });

  test("once consumed answers with its outcome, whatever has happened since", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const call = transfer(40, { call_id: "c1", consume: true });
    const { receipt } = await session.authorize(call);
    const repeat = async () => (await session.authorize(call)).reasons;
    expect(await repeat()).toMatchObject([{ code: "already_consumed", outcome: "unknown" }]);

    await session.report(receipt, "failed");
    await tenant.publish({ tools: [], policy: { rules: [] } });
    await tenant.freeze(true);
    await session.close();
    expect(await repeat()).toMatchObject([{ code: "already_consumed", outcome: "failed" }]);
  });

  test("consumes the authorization that it already has", async () => {
    const session = await (await newTenant()).open();
    const call = transfer(40, { call_id: "c1" });
    const issued = await session.authorize(call);
    expect((await session.authorize({ ...call, consume: true })).receipt.authorization_id).toBe(
      issued.authorization.id,
    );
    expect(await refusalOf(session.consume(issued, call))).toBe("409 already_consumed");
  });
});

describe("an idempotency key", () => {
  const attempt = (key) => ({ "Idempotency-Key": key });

  test.each([{ call_id: "c1" }, {}])("brings back a lost receipt for 30 seconds, with %j", async (id) => {
    const session = await (await newTenant()).open();
    const call = transfer(40, { ...id, consume: true });
    const first = await session.authorize(call, attempt("a"));
    advance(29 * SECOND);
    expect(await session.authorize(call, attempt("a"))).toEqual(first);
    advance(2 * SECOND);
    expect(verdict(await session.authorize(call, attempt("a")))).toBe("deny: already_consumed");
  });

  test("serves no other attempt, no other credential, and no call that has ended", async () => {
    const tenant = await newTenant();
    const session = await tenant.open({ executes: "*" });
    const call = transfer(40, { call_id: "c1", consume: true });
    const { receipt } = await session.authorize(call, attempt("a"));
    expect(verdict(await session.authorize(call, attempt("b")))).toBe("deny: already_consumed");
    expect(verdict(await ok(session.propose(call, attempt("a"))))).toBe("deny: already_consumed");
    await session.report(receipt);
    expect(verdict(await session.authorize(call, attempt("a")))).toBe("deny: already_consumed");
  });
});

describe("a batch", () => {
  test("decides in order, and a call's own problem is its own denial", async () => {
    const session = await (await newTenant()).open();
    const decisions = await session.batch([
      transfer(1, { call_id: "a", consume: true }),
      transfer(2, { call_id: "a" }),
      { tool: 7 },
      null,
      transfer(500),
      transfer(3),
    ]);
    expect(decisions.map(verdict)).toEqual([
      "allow: allowed_by_rule(payments)",
      "deny: call_id_conflict",
      "deny: invalid_request",
      "deny: invalid_request",
      "confirm: confirmation_required(large)",
      "allow: allowed_by_rule(payments)",
    ]);
  });

  test("fits one round trip however many rules speak", async () => {
    const rules = Array.from({ length: 600 }, (_, n) => ({
      id: `r${n}`,
      effect: "allow",
      tools: "*",
      message: "m".repeat(1000),
    }));
    const session = await (await newTenant(payments({ rules }))).open();
    expect(await session.batch(Array(64).fill(balance()))).toMatchObject(Array(64).fill({ outcome: "allow" }));
  });

  test("gives one receipt for a call that it names twice, also when it is repeated", async () => {
    const session = await (await newTenant()).open();
    const call = transfer(1, { call_id: "a", consume: true });
    for (const _ of ["first", "again"]) {
      const decisions = await session.batch([call, call], { "Idempotency-Key": "k" });
      expect(decisions.map(({ outcome }) => outcome)).toEqual(["allow", "deny"]);
    }
  });

  test("gives a call with an id its lost receipt again, alone or at another index", async () => {
    const session = await (await newTenant()).open();
    const [a, b] = ["a", "b"].map((call_id) => transfer(1, { call_id, consume: true }));
    const key = { "Idempotency-Key": "k" };
    const [first, second] = await session.batch([a, b], key);
    expect((await session.authorize(b, key)).receipt).toEqual(second.receipt);
    expect((await session.batch([b, a], key)).map(({ receipt }) => receipt)).toEqual([second.receipt, first.receipt]);
  });

  test("consumes each of two equal calls that have no id, once", async () => {
    const session = await (await newTenant()).open();
    const calls = Array(2).fill(transfer(1, { consume: true }));
    const send = async () => (await session.batch(calls, { "Idempotency-Key": "k" })).map(({ receipt }) => receipt.id);
    const receipts = await send();
    expect([new Set(receipts).size, await send()]).toEqual([2, receipts]);
  });

  test("lets each call see the influence of those before it", async () => {
    const tools = [tool("payments.inbox", {}, { output: ["untrusted"] })];
    const rules = [{ id: "steered", effect: "deny", tools: ["payments.transfer"], when: { influence: ["untrusted"] } }];
    const session = await (await newTenant(payments({ tools, rules }))).open();
    const decisions = await session.batch([
      transfer(1),
      { tool: "payments.inbox", arguments: {}, consume: true },
      transfer(1),
    ]);
    expect(decisions.map(({ outcome }) => outcome)).toEqual(["allow", "allow", "deny"]);
  });
});

test("a session past its rate is refused until the minute is over, and others are not", async () => {
  const tenant = await newTenant();
  const session = await tenant.open({ calls_per_minute: 3 });
  await session.batch([balance(), balance(), balance()]);
  const { status, body, headers } = await session.post(balance());
  expect([status, body.limit]).toEqual([429, { name: "calls_per_minute", value: 3 }]);
  expect(Number(headers.get("Retry-After"))).toBeGreaterThan(0);
  expect(await refusalOf((await tenant.open()).post(balance()))).toBe("200");
  advance(MINUTE);
  expect(await refusalOf(session.post(balance()))).toBe("200");
});
