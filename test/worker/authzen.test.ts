import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { EVERYTHING } from "../fixtures.ts";
import { newTenant, ok, refusalOf } from "./harness.ts";

const ada = { type: "user", id: "ada" };
const paying = (amount, more = {}) => ({
  subject: ada,
  action: { name: "tools/call", properties: { arguments: { to: "a", amount } } },
  resource: { type: "tool", id: "payments.transfer" },
  ...more,
});

async function pointFor(configuration?) {
  const tenant = await newTenant(configuration);
  const post = (body, path = "evaluation", key = tenant.keys.host, headers?) =>
    tenant.send("POST", `/access/v1/${path}`, key, body, headers);
  const verdict = async (body, key?) => {
    const { decision, context } = await ok(post(body, "evaluation", key));
    return `${decision} ${context.outcome} ${context.reasons[0].code}`;
  };
  return { tenant, post, verdict };
}

test("only an allow is true, and nothing is recorded or asked", async () => {
  const { tenant, verdict } = await pointFor();
  const before = await tenant.events();
  expect(await Promise.all([1, 500, 50_000, "x"].map((amount) => verdict(paying(amount, { unknown: 1 }))))).toEqual([
    "true allow allowed_by_rule",
    "false confirm confirmation_required",
    "false deny denied_by_rule",
    "false deny invalid_arguments",
  ]);
  expect(await tenant.events()).toEqual(before);
});

test("each part of a request reaches the rules as the mapping says", async () => {
  const expr = `subject.id == "ada" && subject.attributes.type == "user" && subject.attributes.desk == 4 && facts.ip == "::1"
    && args.resource == {"type": "doc", "id": "7", "properties": {"draft": true}} && args.action.soft`;
  const tools = [{ name: "remove", inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "write" }];
  const rules = [
    {
      id: "all",
      effect: "allow",
      tools: ["remove"],
      when: { all: [{ expr }, { group: ["staff"] }, { influence: ["unknown"] }] },
    },
  ];
  const { verdict } = await pointFor({ tools, policy: { rules } });
  const request = {
    subject: { ...ada, properties: { groups: ["staff"], desk: 4, type: "admin" } },
    action: { name: "remove", properties: { soft: true } },
    resource: { type: "doc", id: "7", properties: { draft: true }, unknown: 1 },
    context: { ip: "::1" },
  };
  expect(await verdict(request)).toBe("true allow allowed_by_rule");
});

test("an action with empty properties adds no argument", async () => {
  const inputSchema = { type: "object", properties: { resource: { type: "object", additionalProperties: true } } };
  const tools = [{ name: "remove", inputSchema, capabilities: ["data.write"], effect: "write" }];
  const { verdict } = await pointFor({ tools, policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] } });
  const asking = (properties) =>
    verdict({ subject: ada, action: { name: "remove", properties }, resource: { type: "doc", id: "7" } });
  expect(await asking({})).toBe("true allow allowed_by_rule");
  expect(await asking({ soft: true })).toBe("false deny invalid_arguments");
});

test("a key's ceiling, a tenant-wide deny grant and a freeze each deny", async () => {
  const { tenant, verdict } = await pointFor();
  const { key } = await tenant.newKey({ roles: ["host"], ceiling: { ...EVERYTHING, tools: ["payments.balance"] } });
  expect(await verdict(paying(1), key)).toBe("false deny outside_scope");
  await ok(tenant.grant({ effect: "deny", subject: undefined }, tenant.keys.admin));
  expect(await verdict(paying(1))).toBe("false deny denied_by_grant");
  await tenant.freeze(true);
  expect(await verdict(paying(1))).toBe("false deny frozen");
});

test("a session's token brings its state, for its own subject alone", async () => {
  const { tenant, post, verdict } = await pointFor();
  const context = { session_token: (await tenant.open()).token };
  await ok(tenant.grant({ uses: 1 }));
  for (const _ of [1, 2]) expect(await verdict(paying(500, { context }))).toMatch(/^true allow/);
  expect(await refusalOf(post(paying(1, { context, subject: { ...ada, id: "bo" } })))).toBe("400 invalid_request");
});

test("a request with a part missing or mistyped is a 400, and every answer has the caller's id", async () => {
  const { post, tenant } = await pointFor();
  const faults = [
    { subject: undefined },
    { action: {} },
    { resource: { id: "a" } },
    { subject: { ...ada, properties: { groups: "a" } } },
  ];
  const headers = { "X-Request-ID": "r-1" };
  const answers = await Promise.all([
    ...[{}, ...faults].map((fault) => post(paying(1, fault), "evaluation", tenant.keys.host, headers)),
    post(paying(1), "evaluations", "wrong", headers),
  ]);
  expect(answers.map(({ status, headers }) => `${status} ${headers.get("X-Request-ID")}`)).toEqual(
    [200, 400, 400, 400, 400, 401].map((status) => `${status} r-1`),
  );
});

describe("a batch", () => {
  const items = [500, 1, 500, 1].map((amount) => ({ action: paying(amount).action }));

  test.each([
    [undefined, [false, true, false, true]],
    ["deny_on_first_deny", [false]],
    ["permit_on_first_permit", [false, true]],
  ])("with the semantic %s gives %j", async (evaluations_semantic, expected) => {
    const { post } = await pointFor();
    const { evaluations } = await ok(
      post(paying(1, { evaluations: items, options: { evaluations_semantic } }), "evaluations"),
    );
    expect(evaluations.map(({ decision }) => decision)).toEqual(expected);
  });

  test("fails a faulty item alone, is one evaluation without items, and is bounded", async () => {
    const { post } = await pointFor();
    const batch = (evaluations, more?) => post(paying(1, { evaluations, ...more }), "evaluations");
    expect((await ok(batch([{ resource: {} }, {}]))).evaluations).toMatchObject([
      { decision: false, context: { error: { status: 400 } } },
      { decision: true },
    ]);
    for (const subject of ["bo", null, []]) {
      expect((await ok(batch([{ subject }, {}]))).evaluations.map(({ decision }) => decision)).toEqual([false, true]);
    }
    expect(await refusalOf(batch([[{ subject: ada }]]))).toBe("400 invalid_request");
    expect(await ok(batch([]))).toMatchObject({ decision: true });
    expect((await ok(batch(Array(LIMITS.list_items).fill({})))).evaluations).toHaveLength(LIMITS.list_items);
    expect((await batch(Array(LIMITS.list_items + 1).fill({}))).body.limit.name).toBe("list_items");
    expect((await batch([], { note: "x".repeat(LIMITS.evaluations_bytes) })).body.limit.name).toBe("evaluations_bytes");
  });
});

test("a body that is said to be something other than JSON is refused", async () => {
  const { post } = await pointFor();
  const request = { subject: { type: "user", id: "ada" }, action: { name: "a" }, resource: { type: "a", id: "a" } };
  const statusWith = async (type) => (await post(request, "evaluation", undefined, { "Content-Type": type })).status;
  const types = [
    "text/plain",
    "application/jsonp",
    "Application/JSON; charset=utf-8",
    "application/x-www-form-urlencoded",
  ];
  expect(await Promise.all(types.map(statusWith))).toEqual([400, 400, 200, 200]);
});
