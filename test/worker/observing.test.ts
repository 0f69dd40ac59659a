import { describe, expect, test } from "vitest";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import { count, newTenant, ok, refusalOf, verdict } from "./harness.ts";

const observing = (observe = "*", more = {}) => payments({ ...more, policy: { observe, ...more.policy } });
const said = (decision) => `${verdict(decision)}${decision.would ? `, would ${decision.would}` : ""}`;

async function open(configuration = observing(), claims = {}) {
  const tenant = await newTenant(configuration);
  const session = await tenant.open(claims);
  return { tenant, session, decide: async (call) => said(await session.authorize(call)) };
}

test("a denial or a question becomes an allow, and the decision and its event say what it would have been", async () => {
  const { tenant, session, decide } = await open(observing(["payments.transfer"]));
  expect(await decide(transfer(5))).toBe("allow: allowed_by_rule(payments)");
  expect(await decide(transfer(500))).toBe("allow: confirmation_required(large), would confirm");
  expect(await decide(transfer(50_000))).toBe("allow: denied_by_rule(cap), would deny");
  expect(await decide(transfer("5"))).toBe("allow: invalid_arguments, would deny");
  expect(await count(session.ledger, "challenges")).toBe(0);
  expect(await decide({ tool: "payments.close_account", arguments: {} })).toBe("confirm: confirmation_required");
  expect(await decide({ tool: "payments.new", arguments: {} })).toBe("deny: unknown_tool");

  expect((await tenant.events("type=call.allow")).map(({ would, rules }) => [would, ...rules])).toEqual([
    [undefined, "payments"],
    ["confirm", "large"],
    ["deny", "cap"],
    ["deny"],
  ]);
  expect(await session.evaluate(transfer(500))).toMatchObject({ outcome: "allow", would: "confirm" });
});

test.each([
  ["denied", transfer(50_000, { call_id: "c" })],
  ["asked about", transfer(500, { call_id: "c" })],
  ["malformed", transfer("5", { call_id: "c" })],
  ["unregistered", { tool: "new", arguments: { n: 1 }, call_id: "c" }],
])("a call that would be %s is consumed once, and only as it was authorized", async (_, call) => {
  const { session, decide } = await open();
  const first = await session.authorize(call);
  expect(await session.authorize(call)).toMatchObject({ would: first.would, authorization: first.authorization });
  expect(await refusalOf(session.consume(first, { ...call, arguments: {} }))).toMatch("binding_mismatch");
  const answers = await Promise.all([1, 2, 3].map(() => refusalOf(session.consume(first, call))));
  expect(answers.sort()).toEqual(["200", "409 already_consumed", "409 already_consumed"]);
  expect(await decide(call)).toBe("deny: already_consumed");
});

test("a receipt that was lost comes back with what the call would have got", async () => {
  const { session } = await open();
  const attempt = () => session.authorize(transfer(500, { consume: true }), { "Idempotency-Key": "k" });
  const { receipt } = await attempt();
  expect(await attempt()).toMatchObject({ would: "confirm", receipt });
});

test("what observing allowed cannot be consumed once the policy is enforced", async () => {
  const { tenant, session } = await open();
  const decision = await session.authorize(transfer(50_000));
  await tenant.publish(payments());
  expect(await refusalOf(session.consume(decision, transfer(50_000)))).toMatch("policy_changed");
});

test("an observed call counts and labels, so the tools that are enforced are still guarded", async () => {
  const { decide } = await open(
    observing(["web"], {
      tools: [tool("web", {}, { output: ["untrusted"] })],
      rules: [
        { id: "tainted", effect: "deny", tools: ["payments.balance"], when: { influence: ["untrusted"] } },
        { id: "busy", effect: "deny", tools: ["payments.balance"], when: { counter: { id: "reads", above: 0 } } },
      ],
      policy: { counters: [{ id: "reads", tools: ["web"], per: "session" }] },
    }),
    { influence_complete: true },
  );
  expect(await decide({ tool: "web", arguments: { odd: 1 }, consume: true })).toMatch("would deny");
  expect(await decide(balance())).toBe("deny: denied_by_rule(busy), denied_by_rule(tainted)");
});

test("people's answers stand: a grant is no question, a rejection is not lifted, and a waiting call goes ahead", async () => {
  const { tenant, session, decide } = await open(payments());
  await ok(tenant.answer((await session.authorize(transfer(200))).challenge, "reject"));
  const { challenge } = await session.authorize(transfer(300, { call_id: "waiting" }));
  await tenant.publish(observing());

  expect(await decide(transfer(200))).toBe("deny: rejected_by_approver");
  expect(await decide(transfer(300, { call_id: "waiting" }))).toMatch("would confirm");
  expect((await session.challenge(challenge)).status).not.toBe("pending");
  await ok(tenant.grant({}));
  expect(await decide(transfer(400))).toBe("allow: allowed_by_grant(large)");
});

test("it lifts no key's ceiling, delegation, parent or ended session", async () => {
  const { tenant, session, decide } = await open();
  const narrow = { ...EVERYTHING, tools: ["payments.balance"] };
  const { key } = await tenant.newKey({ roles: ["host"], ceiling: narrow });
  const limited = await tenant.open({ intent: narrow }, key);
  const { receipt } = await session.authorize(balance({ consume: true }));
  const delegate = await session.delegate(narrow);
  for (const call of [transfer(50_000), transfer("5"), { tool: "new", arguments: {} }]) {
    expect(await limited.decide(call)).toBe("deny: outside_scope");
    expect(await delegate.decide(call)).toBe("deny: outside_scope");
    expect(await decide({ ...call, parent: receipt.id })).toBe("deny: capability_escalation");
  }
  await session.close();
  expect(await decide(transfer(50_000))).toBe("deny: session_ended");
});

describe("a tool that is not registered", () => {
  test("runs, and its name is in no event", async () => {
    const { tenant, session } = await open();
    const call = { tool: "MARKER and more", arguments: {} };
    const decision = await session.authorize(call);
    expect(said(decision)).toBe("allow: unknown_tool, would deny");
    const receipt = await ok(session.consume(decision, call));
    await session.consume(decision, call);
    await ok(tenant.send("POST", `/v1/receipts/${receipt.id}/labels`, tenant.keys.host, { labels: ["private"] }));
    await session.report(receipt);

    const events = await tenant.events(`session=${session.id}`);
    expect(events.filter(({ tool }) => tool === "(unregistered)")).toHaveLength(5);
    expect(JSON.stringify([events, await session.read()])).not.toContain("MARKER");
    expect((await ok(tenant.audit("calls"))).items).toMatchObject([{ status: "succeeded", resources: [] }]);
  });

  test("needs a name of a name's length, and scopes that bound neither capabilities nor resources", async () => {
    const { tenant, decide } = await open();
    for (const name of ["", "x".repeat(257)])
      expect(await decide({ tool: name, arguments: {} })).toBe("deny: unknown_tool");
    const under = async (intent) =>
      (await tenant.open({ intent: { ...EVERYTHING, ...intent } })).decide({ tool: "new", arguments: {} });
    expect(await under({ tools: ["new"] })).toBe("allow: unknown_tool");
    expect(await under({ capabilities: ["data.*"] })).toBe("deny: outside_scope");
    expect(await under({ resources: { path: "*" } })).toBe("deny: outside_scope");
  });

  test("is held to the deny grants from when it was", async () => {
    const tools = [tool("old", { id: { type: "string" } }, { resources: [{ kind: "account", from: "/id" }] })];
    const { tenant, decide } = await open(observing("*", { tools }));
    const grant = { effect: "deny", tool: "old", subject: undefined, resources: { account: ["a"] } };
    await ok(tenant.grant(grant, tenant.keys.admin));
    await tenant.publish(observing());
    expect(await decide({ tool: "old", arguments: { id: "a" } })).toBe("deny: denied_by_grant");
  });
});

test("the summary and the filters show what was not enforced, by rule, and shadow rules beside it", async () => {
  const trial = { id: "trial", effect: "deny", shadow: true, tools: ["payments.transfer"] };
  const { tenant, session } = await open(
    observing("*", { rules: [{ ...trial, when: { expr: "args.amount > 400" } }] }),
  );
  const calls = [...[5, 200, 300, 500, 50_000].map((amount) => transfer(amount)), { tool: "new", arguments: {} }];
  const decisions = await session.batch(calls);
  expect(decisions.map(({ shadow }) => shadow?.join() ?? "")).toEqual(["", "", "", "trial", "trial", ""]);

  const found = async (query) =>
    (await tenant.events(query)).map((event) => decisions.findIndex((each) => each.decision_id === event.decision_id));
  expect(await found("would=confirm")).toEqual([1, 2, 3]);
  expect(await found("would=deny")).toEqual([4, 5]);
  expect(await found("rule=cap")).toEqual([4]);
  expect(await found("rule=trial")).toEqual([3, 4]);
  expect(await found("rule=trial&would=deny")).toEqual([4]);
  expect(await refusalOf(tenant.audit("events?would=allow"))).toBe("400 invalid_request");
  expect((await ok(tenant.audit("calls?rule=trial&would=confirm"))).items).toMatchObject([
    { decision: { outcome: "allow", would: "confirm", rules: ["large"], shadow: ["trial"] } },
  ]);

  expect(await ok(tenant.audit("summary"))).toMatchObject({
    would: { confirm: 3, deny: 2 },
    unenforced: [
      { would: "confirm", rule: "large", count: 3, release: 1 },
      { would: "shadow", rule: "trial", count: 2, release: 1 },
      { would: "deny", rule: "cap", count: 1 },
      { would: "deny", reason: "unknown_tool", count: 1 },
    ],
  });
});
