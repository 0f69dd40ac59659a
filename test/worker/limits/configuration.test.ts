import { beforeAll, expect, test } from "vitest";
import { LIMITS } from "../../../schemas/limits.ts";
import { balance, payments, tool } from "../../fixtures.ts";
import { newTenant } from "../harness.ts";
import { expectLimit, padded, times } from "./boundary.ts";

const withTools = (...tools) => ({ tools, policy: { rules: [] } });
const withRules = (...rules) => ({ tools: [tool("payments.balance")], policy: { rules } });
const withCounters = (...counters) => payments({ policy: { counters } });
const allow = (n, fields?) => ({ id: `r${n}`, effect: "allow", tools: "*", ...fields });
const confirm = (n, approval?) => allow(n, { effect: "confirm", approval });
const counter = (n, fields?) => ({ id: `c${n}`, tools: "*", per: "subject", ...fields });

const LEAF = { effect: ["read"] };
const negated = (depth) => (depth === 1 ? LEAF : { not: negated(depth - 1) });
/** A condition of so many nodes, in lists short enough to pass. */
const spread = (nodes) => ({ all: times(3, (n) => ({ any: times(Math.floor((nodes - 4 + n) / 3), () => LEAF) })) });

let tenant;
beforeAll(async () => {
  tenant = await newTenant(null);
});

const publish = (configuration) => tenant.send("POST", "/v1/releases", tenant.keys.admin, configuration);

test("a configuration is held to configuration_bytes", () =>
  expectLimit("configuration_bytes", "413 too_large", (n) => publish(padded(payments(), n))));

test.each([
  ["tools", (n) => withTools(...times(n, (i) => tool(`t${i}`)))],
  ["rules", (n) => withRules(...times(n, allow))],
  ["counters", (n) => withCounters(...times(n, counter))],
  ["condition_depth", (n) => withRules(allow(0, { when: negated(n) }))],
  ["condition_nodes", (n) => withRules(allow(0, { when: spread(n) }))],
  ["cel_length", (n) => withRules(allow(0, { when: { expr: "true".padEnd(n) } }))],
  ["message_length", (n) => withRules(allow(0, { message: "x".repeat(n) }))],
  ["schema_nodes", (n) => withTools(tool("t", { a: { prefixItems: times(n - 2, () => ({})) } }))],
  ["pattern_length", (n) => withTools(tool("t", { a: { pattern: `[${"a".repeat(n - 2)}]` } }))],
  ["quorum", (n) => withRules(confirm(0, { count: n }))],
  ["challenge_seconds", (n) => withRules(confirm(0, { ttl: `${n}s` }))],
  ["authorization_seconds", (n) => payments({ policy: { authorization_ttl: `${n}s` } })],
  ["window_seconds", (n) => withCounters(counter(0, { window: `${Math.ceil(n / 60)}m` }))],
])("a configuration is held to %s", (name, make) =>
  expectLimit(name, "422 invalid_configuration", (n) => publish(make(n))),
);

test("a configuration's faults are bounded too, and no item of too long a list is checked", async () => {
  const errorsOf = async (length) => (await publish(withTools(...times(length, () => ({}))))).body.errors;
  expect(await errorsOf(LIMITS.tools + 1)).toMatchObject([{ limit: { name: "tools" } }]);
  expect(await errorsOf(LIMITS.tools)).toHaveLength(LIMITS.findings);
});

/** Rules whose requirements take so many bytes in all. */
function demanding(bytes) {
  const requirement = (n, message) => ({ rule: `r${n}`, message, need: 1, from: { groups }, firm: true });
  const groups = times(9, (n) => `${n}`.padEnd(250, "g"));
  const room = bytes - JSON.stringify(times(100, (n) => requirement(n, ""))).length;
  return times(100, (n) => ({ ...confirm(n, { from: { groups } }), message: "x".repeat((room + n) / 100) }));
}

test.each([
  ["challenge_requirements", (n) => times(n, confirm)],
  ["requirements_bytes", demanding],
])("what its rules ask about one call is held to %s", (name, make) =>
  expectLimit(name, "deny evaluation_error", async (n) => {
    await tenant.publish(withRules(allow("all"), ...make(n)));
    return (await tenant.open()).propose(balance());
  }),
);
