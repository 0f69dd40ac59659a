import { describe, expect, test } from "vitest";
import { checkConfiguration } from "../../src/core/release/configuration.ts";

const string = { type: "string" };
const tool = (name, more = {}) => ({
  name,
  capabilities: ["data.write"],
  effect: "write",
  inputSchema: {
    type: "object",
    required: ["n", "to"],
    properties: { n: { type: "number" }, to: string, memo: string },
  },
  ...more,
});
const TOOLS = [
  tool("pay"),
  tool("shell", { resources: [{ kind: "command", from: "/to" }] }),
  tool("read", { effect: "read", resources: [{ kind: "path", from: "/to", access: "read" }] }),
  tool("move", { resources: [{ kind: "path", from: "/to" }] }),
  tool("old", { lifecycle: "retired" }),
];
const counters = [
  { id: "tried", tools: "*", per: "subject" },
  { id: "done", tools: "*", per: "subject", counts: "successes" },
];
const rule = (effect, tool, when?, more = {}) => ({ id: `${effect}-${tool}`, effect, tools: [tool], when, ...more });
const EVERYTHING = { id: "everything", effect: "allow", tools: "*" };

function warningsOf(rules, tools = TOOLS, policy = {}) {
  const written = { tools, policy: { rules, counters, constants: { on: false }, ...policy } };
  const { errors, warnings } = checkConfiguration(JSON.parse(JSON.stringify(written)));
  expect(errors).toBeUndefined();
  return warnings;
}

const expr = (expr) => ({ expr });
const all = (...all) => ({ all });
const any = (...any) => ({ any });
const not = (not) => ({ not });
const command = (test) => ({ resource: { kind: "command", ...test } });
const path = (test) => ({ resource: { kind: "path", any: ["/**"], ...test } });
const counter = (id, bound) => ({ counter: { id, ...bound } });
const memo = expr("args.memo == 'x'");

test.each([
  ["bounds that do not meet", rule("deny", "pay", all(expr("args.n > 9"), expr("args.n <= 9"))), "never_fires", ""],
  ["the same in one expression", rule("deny", "pay", expr("args.n > 9 && args.n < 5")), "never_fires", ""],
  ["two values at once", rule("deny", "pay", expr("args.to == 'a' && args.to == 'b'")), "never_fires", ""],
  ["a leaf and its negation", rule("deny", "pay", all({ group: ["a"] }, not({ group: ["a"] }))), "never_fires", ""],
  ["two modes at once", rule("deny", "pay", all({ mode: ["allow"] }, { mode: ["prompt"] })), "never_fires", ""],
  ["a negative total", rule("deny", "pay", counter("tried", { below: 0 })), "never_fires", ""],
  ["an effect that its tools lack", rule("deny", "pay", { effect: ["read"] }), "never_fires", ""],
  ["a test of another tool", rule("deny", "pay", expr("tool == 'shell'")), "never_fires", ""],
  ["a false constant", rule("deny", "pay", expr("constants.on")), "never_fires", ""],
  ["only retired tools", rule("allow", "old"), "never_fires", ""],
  ["a kind that its tools lack", rule("deny", "pay", path({})), "never_fires", ""],
  ["an access that its tools lack", rule("deny", "read", path({ access: "write" })), "never_fires", ""],
  ["an unguarded read", rule("deny", "pay", memo), "unguarded_optional", "/when/expr"],
  [
    "a guard that guards nothing",
    rule("deny", "pay", any(expr("has(args.memo)"), memo)),
    "unguarded_optional",
    "/when/any/1/expr",
  ],
  ["not over all", rule("confirm", "shell", not(command({ all: ["ls"] }))), "negated_all", "/when/not/resource"],
  [
    "not over all, to allow",
    rule("allow", "shell", not(command({ all: ["rm"] }))),
    "negated_all",
    "/when/not/resource",
  ],
  ["any, to allow", rule("allow", "shell", command({ any: ["ls"] })), "any_in_allow", "/when/resource"],
  ["a cap on successes", rule("deny", "pay", counter("done", { above: 3 })), "cap_on_successes", "/when/counter"],
  ["the same, to allow", rule("allow", "pay", counter("done", { below: 3 })), "cap_on_successes", "/when/counter"],
  [
    "an undeclared access",
    rule("deny", "move", path({ access: "write" })),
    "undeclared_access",
    "/when/resource/access",
  ],
  [
    "an operand's access",
    rule("deny", "shell", path({ kind: "operand", access: "read" })),
    "undeclared_access",
    "/when/resource/access",
  ],
])("a rule with %s is warned of", (_, rule, code, place) => {
  expect(warningsOf([rule, EVERYTHING])).toMatchObject([{ code, path: `/policy/rules/0${place}` }]);
});

test.each([
  ["bounds that meet in one value", rule("deny", "pay", expr("args.n >= 9 && args.n <= 9"))],
  ["either of two bounds", rule("deny", "pay", any(expr("args.n > 9"), expr("args.n < 5")))],
  ["the outside of a range", rule("deny", "pay", not(expr("args.n <= 9 && args.n >= 5")))],
  ["bounds on two numbers", rule("deny", "pay", expr("args.n > 9 && size(args.to) < 5"))],
  ["two groups at once", rule("allow", "pay", all({ group: ["a"] }, { group: ["b"] }))],
  ["an effect that only some tools have", rule("confirm", "*", { effect: ["read"] }, { id: "r" })],
  ["a shell's redirections", rule("deny", "shell", path({ access: "write" }))],
  ["a guard in another leaf", rule("deny", "pay", all(expr("has(args.memo) // why"), { mode: ["allow"] }, memo))],
  ["a negated guard in another leaf", rule("deny", "pay", any(not(expr("has(args.memo)")), memo))],
  ["any with exceptions", rule("confirm", "shell", command({ any: ["**"], except: ["ls"] }))],
  ["not over any, to allow", rule("allow", "shell", not(command({ any: ["rm"] })))],
  ["a cap on attempts", rule("deny", "pay", counter("tried", { above: 3 }))],
  ["only after a success", rule("deny", "pay", counter("done", { below: 1 }))],
  ["the same, negated", rule("deny", "pay", not(counter("done", { above: 0 })))],
  ["no condition, as an exception to a broad allow", rule("deny", "pay")],
])("a rule with %s is sound", (_, rule) => {
  expect(warningsOf([rule, EVERYTHING])).toEqual([]);
});

describe("among the rules about one tool", () => {
  const codes = (...rules) => warningsOf(rules, [tool("pay")]).map(({ code }) => code);

  test("an allow under a deny with no condition never fires, unless the deny is a shadow", () => {
    expect(warningsOf([rule("allow", "pay"), rule("deny", "pay")], [tool("pay")])).toMatchObject([
      { code: "never_fires", path: "/policy/rules/0", message: expect.stringContaining("deny-pay") },
    ]);
    expect(codes(rule("allow", "pay"), rule("deny", "pay", undefined, { shadow: true }))).toEqual([]);
  });

  test("a confirm needs an allow that covers its calls", () => {
    const large = rule("confirm", "pay", expr("args.n > 100"));
    expect(codes(large)).toEqual(["confirm_without_allow", "tool_never_allowed"]);
    expect(codes(large, rule("allow", "pay", expr("args.n <= 100")))).toEqual(["confirm_without_allow"]);
    expect(codes(large, rule("allow", "pay", expr("args.n <= 500")))).toEqual([]);
  });

  test("a shadow rule allows nothing", () => {
    expect(codes(rule("allow", "pay", undefined, { shadow: true }))).toEqual(["tool_never_allowed"]);
  });
});

describe("a claim that may be missing", () => {
  const [low, high, large] = [{ assurance: ["low"] }, { assurance: ["high"] }, expr("args.n > 9")];
  const trust = (...trust) => ({ provenance: { argument: "/to", trust } });
  const guarded = "has(subject.attributes.level) && subject.attributes.level == 'low'";
  const found = (...rules) => warningsOf(rules, [tool("pay")]);
  const beside = (effect, when) => found(rule(effect, "pay", when), ...(effect === "allow" ? [] : [EVERYTHING]));

  test.each([
    ["deny", low, "/assurance", "no assurance", "`{ not: { assurance: [...] } }`"],
    ["confirm", { auth_method: ["password"] }, "/auth_method", "no auth_method", "`{ not: { auth_method: [...] } }`"],
    ["deny", all(large, { group: ["interns"] }), "/all/1/group", "no group", "`{ not: { group: [...] } }`"],
    ["deny", not(any(large, not(low))), "/not/any/1/not/assurance", "no assurance", "not:"],
    ["deny", all({ group: ["interns"] }, not({ group: ["leads"] })), "/all/0/group", "no group", "not:"],
    ["deny", any(low, all(large, not(high))), "/any/0/assurance", "no assurance", "not:"],
    ["allow", not(low), "/not/assurance", "no assurance", "`{ assurance: [...] }`"],
    ["allow", all(high, not({ group: ["interns"] })), "/all/1/not/group", "no group", "`{ group: [...] }`"],
    ["deny", expr("args.n > 9 && 'interns' in subject.groups"), "/expr", "no group", "size(subject.groups)"],
    ["deny", expr("'a' in subject.groups || 'b' in subject.groups"), "/expr", "no group", "size(subject.groups)"],
    ["deny", expr("args.to in subject.groups"), "/expr", "no group", "size(subject.groups)"],
    ["allow", expr("subject.groups.all(g, g != 'interns')"), "/expr", "no group", "size(subject.groups)"],
    ["deny", expr(guarded), "/expr", "no attribute level", "no guard"],
    ["deny", expr("'barred' in subject.attributes"), "/expr", "no attribute barred", "no guard"],
    ["allow", expr("subject.attributes.?level.orValue('') != 'low'"), "/expr", "no attribute level", "no guard"],
    ["confirm", trust("user"), "/provenance", "no provenance of /to", "`untrusted`"],
    ["allow", not(trust("user")), "/not/provenance", "no provenance of /to", "`untrusted`"],
  ])("is warned of in %s when %j", (effect, when, path, claim, advice) => {
    const warnings = beside(effect, when);
    expect(warnings).toMatchObject([{ code: "missing_claim", path: `/policy/rules/0/when${path}` }]);
    expect(warnings[0].message).toContain(claim);
    expect(warnings[0].message).toContain(advice);
  });

  test.each([
    ["deny", not(high)],
    ["confirm", all(large, not({ group: ["leads"] }))],
    ["deny", all(large, any(low, not({ assurance: ["low", "high"] })))],
    ["allow", high],
    ["allow", all({ group: ["staff"] }, not({ group: ["interns"] }))],
    ["deny", { mode: ["allow"] }],
    ["deny", expr("!('staff' in subject.groups)")],
    ["deny", expr("size(subject.groups) == 0 || 'interns' in subject.groups")],
    ["deny", expr("subject.attributes.level == 'low'")],
    ["deny", expr("args.to in subject.attributes.barred")],
    ["deny", expr("!has(subject.attributes.level) || subject.attributes.level == 'low'")],
    ["deny", expr("subject.attributes.?level.orValue('low') == 'low'")],
    ["allow", expr(guarded)],
    ["deny", expr("subject.id == 'eve'")],
    ["confirm", trust("untrusted")],
    ["allow", trust("user", "host")],
  ])("is no matter in %s when %j", (effect, when) => {
    expect(beside(effect, when)).toEqual([]);
  });

  test("is no matter where another rule in force stops a session that lacks it", () => {
    const weak = rule("deny", "pay", low);
    const unrated = {
      ...rule("deny", "pay", all({ effect: ["write"] }, not({ assurance: ["low", "high"] }))),
      id: "r",
    };
    expect(found(weak, rule("allow", "pay", { assurance: ["low", "high"] }))).toEqual([]);
    expect(found(weak, unrated, EVERYTHING)).toEqual([]);
    expect(found(weak, { ...unrated, shadow: true }, EVERYTHING)).toHaveLength(1);
    expect(found(weak, rule("allow", "pay", { group: ["staff"] }))).toHaveLength(1);
  });

  test("is warned of in an output label's condition", () => {
    const labelled = (when) =>
      warningsOf([EVERYTHING], [tool("pay", { output: ["private", { label: "untrusted", when }] })]);
    expect(labelled(low)).toMatchObject([{ code: "missing_claim", path: "/tools/0/output/1/when/assurance" }]);
    expect(labelled(not(high))).toEqual([]);
  });
});

test("a tool that no rule allows is named, unless it is retired, denied or outside the ceiling", () => {
  const ceiling = { tools: ["pay", "shell", "read", "old"], capabilities: "*", resources: "*" };
  expect(warningsOf([rule("allow", "pay"), rule("deny", "shell")], TOOLS, { ceiling })).toMatchObject([
    { code: "tool_never_allowed", path: "/tools/2/name" },
  ]);
});

test.each(["/to", "{/n}/{/to}", "/*"])("a secret that is also the resource %s is warned of", (from) => {
  const mail = (from) => [tool("mail", { secret: ["/to"], resources: [{ kind: "account", from }] })];
  expect(warningsOf([EVERYTHING], mail(from))).toMatchObject([{ code: "secret_resource", path: "/tools/0/secret/0" }]);
  expect(warningsOf([EVERYTHING], mail("/memo"))).toEqual([]);
});

test("one forgotten tool is found among 2,000 tools and rules", () => {
  const tools = Array.from({ length: 2000 }, (_, n) => tool(`t${n}`));
  const rules = tools.map(({ name }, n) => rule(n === 1234 ? "deny" : "allow", name, expr(`args.n < ${n}`)));
  expect(warningsOf(rules, tools, { counters: [] })).toMatchObject([{ path: "/tools/1234/name" }]);
});

describe("a read under local", () => {
  const tainted = { influence: ["untrusted"] };
  const local = (rules, policy = {}) =>
    warningsOf([EVERYTHING, ...rules], TOOLS, { local: "*", counters: [], ...policy }).filter(
      ({ code }) => code === "never_local",
    );

  test.each([
    [tainted, true],
    [not(tainted), true],
    [all(tainted, { effect: ["read"] }), true],
    [any(tainted, { effect: ["write"] }), true],
    [all(tainted, { effect: ["write"] }), false],
    [all(tainted, expr("args.n > 1")), false],
    [any(tainted, expr("args.n > 1")), false],
    [expr("args.n > 1"), false],
  ])("is never local under the condition %j: %s", (when, isNever) => {
    const message = expect.stringMatching(/^No call of read can be local: the rule guard /);
    const guard = { id: "guard", effect: "confirm", when };
    expect(local([guard])).toMatchObject(isNever ? [{ path: "/policy/local", message }] : []);
    expect([...local([{ ...guard, shadow: true }]), ...local([{ ...guard, tools: ["pay"] }])]).toEqual([]);
  });

  test("is never local if a counter counts it, which is said once", () => {
    expect(local([], { counters })).toMatchObject([{ message: expect.stringContaining("the counter tried counts") }]);
  });

  test("must be among what a pattern matches", () => {
    expect(local([], { local: ["re*", "pa*"] })).toMatchObject([{ path: "/policy/local/1" }]);
  });
});
