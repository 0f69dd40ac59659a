/** What an invariant and "looser" mean, case by case. */
import { expect, test } from "vitest";
import { proveInvariants, proveNoLooser } from "../../src/prove/prove.ts";
import { tool } from "../fixtures.ts";
import { compare, draftOf, prove, replayed, solver } from "./proving.ts";

const PROVED = { status: "proved" };
const ALL = { id: "all", effect: "allow", tools: "*" };
const PAY = tool("pay", { amount: { type: "number", minimum: 0 }, currency: { enum: ["usd", "eur", "gbp"] } });
PAY.inputSchema.required = ["amount", "currency"];

const paying = (rules, policy = {}, pay = {}) => ({
  tools: [{ ...PAY, ...pay }],
  policy: { rules: [ALL, ...rules], ...policy },
});
const asks = (expr, more = {}) => ({ id: "asks", effect: "confirm", when: { expr }, ...more });
const never = (expr, ...outcomes) => ({ when: { expr }, never: outcomes });

test.each([
  ["> for >=", "args.amount > 100", "args.amount >= 100", { amount: 100 }],
  [
    "a currency left out",
    'args.currency in ["usd", "eur"] && args.amount > 100',
    "args.amount > 100",
    { currency: "gbp" },
  ],
  [
    "whole numbers for fractions",
    "args.amount >= 101",
    "args.amount > 100",
    { amount: expect.toSatisfy((amount) => amount > 100 && amount < 101) },
  ],
  [
    "one past the last exact double",
    "args.amount > 9007199254740993",
    "args.amount > 9007199254740992",
    { amount: 2n ** 53n + 1n },
  ],
])("%s is shown by a call with nothing to spare", async (_, rule, claim, args) => {
  const { call } = await prove(paying([asks(rule)]), never(claim, "allow"));
  expect(call).toEqual({ tool: "pay", arguments: expect.objectContaining(args) });
  expect(await prove(paying([asks(claim)]), never(claim, "allow"))).toEqual(PROVED);
});

test("a call says the session, the totals and the time that it needs", async () => {
  const leaves = [
    { group: ["ops"] },
    { assurance: ["high"] },
    { auth_method: ["passkey"] },
    { mode: ["allow"] },
    { influence: ["private"] },
    { provenance: { argument: "/amount", trust: ["user"] } },
    { counter: { id: "calls", above: 3 } },
    { expr: 'facts.open && subject.attributes.level > 2 && now.getHours("Asia/Tokyo") == 3' },
  ];
  const policy = { counters: [{ id: "calls", tools: "*", per: "tenant" }], rules: [{ ...ALL, when: { all: leaves } }] };
  const { call } = await prove({ tools: [PAY], policy }, { never: ["allow"] });
  expect((await replayed({ tools: [PAY], policy }, call)).outcome).toBe("allow");
});

test("what is not translated is unknown, by name, unless the answer does not turn on it", async () => {
  const policy = paying([
    asks('args.currency.upperAscii() == "USD"'),
    { id: "cap", effect: "deny", when: { expr: "args.amount > 9" } },
  ]);
  expect(await prove(policy, never('args.currency == "usd"', "allow"))).toEqual({
    status: "unknown",
    reason: expect.stringContaining("`args.currency.upperAscii()`"),
  });
  expect(await prove(policy, never("args.amount > 9", "allow"))).toEqual(PROVED);
});

test("an observed tool is allowed, and so is any name where all are", async () => {
  const claim = never("args.amount > 100", "allow");
  expect(await prove(paying([asks("args.amount > 100")], { observe: ["pay"] }), claim)).toMatchObject({
    reason: expect.stringContaining("allow, would"),
  });
  const { results } = await proveNoLooser(
    solver,
    draftOf(paying([], { observe: ["pay"] })),
    draftOf(paying([], { observe: "*" })),
  );
  expect(results).toMatchObject([
    { id: "pay", ...PROVED },
    { id: "(unregistered)", status: "refuted", call: { tool: "unregistered" } },
  ]);
});

test("a mode that waives breaks an invariant, unless the rule is firm", async () => {
  const [claim, modes] = [never("args.amount > 100", "allow"), ["prompt", "danger-full-access"]];
  expect(await prove(paying([asks("args.amount > 100")], { modes }), claim)).toMatchObject({
    call: { mode: "danger-full-access" },
  });
  expect(await prove(paying([asks("args.amount > 100", { approval: { each_time: true } })], { modes }), claim)).toEqual(
    PROVED,
  );
});

test("a root may lie inside another, so one relative pattern does not rule out a second", async () => {
  const read = tool("read", { path: { type: "string" } }, { resources: [{ kind: "path", from: "/path" }] });
  const within = (folder) => ({
    tools: [read],
    policy: { rules: [{ ...ALL, when: { resource: { kind: "path", all: [`${folder}/**`] } } }] },
  });
  const claim = (folder) => ({ when: { resource: { kind: "path", any: [`${folder}/**`] } }, never: ["allow"] });
  expect(await prove(within("/data"), claim("/etc"))).toEqual(PROVED);
  expect(await prove(within("src"), claim("keys"))).toMatchObject({
    call: { workspace: { roots: ["/workspace/src"] } },
  });
});

const READ = tool("read", { path: { type: "string" } }, { resources: [{ kind: "path", from: "/path" }] });
const hiding = (...any) => ({
  tools: [READ],
  policy: { rules: [ALL, { id: "hidden", effect: "deny", when: { resource: { kind: "path", any } } }] },
});

test.each([
  [".env", "proved"],
  ["./app/.env.local", "proved"],
  ["/etc/passwd", "proved"],
  ["etc/passwd", "refuted"],
  [".env/../notes", "refuted"],
])("that the path %s is never allowed is %s", async (path, status) => {
  const verdict = await prove(hiding("**/.env*", "/etc/**"), never(`args.path == "${path}"`, "allow"));
  expect(verdict).toMatchObject({ status });
});

test("a claim about a part of a path's text names the way to a proof", async () => {
  expect(await prove(hiding("**/.env"), never('args.path.endsWith("/.env")', "allow"))).toEqual({
    status: "unknown",
    reason: expect.stringContaining("a resource condition"),
  });
});

const STRONG = { count: 2, from: { groups: ["a"] }, signed: true, show: { sum: "args.amount" } };
test.each([
  [{ ...STRONG, count: 1 }, "fewer people"],
  [{ ...STRONG, from: { groups: ["a", "b"] } }, "another audience"],
  [{ ...STRONG, signed: false }, "no signature"],
  [{ ...STRONG, show: {} }, "less is shown"],
  [{ ...STRONG, editable: ["/amount"] }, "more is editable"],
  [{}, "no longer firm"],
])("the approval %j is weaker", async (approval, way) => {
  const [strong, weak] = [STRONG, approval].map((each) => paying([asks("args.amount > 1", { approval: each })]));
  expect(await compare(strong, weak, "pay")).toMatchObject({ status: "refuted", reason: expect.stringContaining(way) });
  expect(await compare(weak, strong, "pay")).toEqual(PROVED);
});

test("naming a group in place of any approver lets a relay answer, and the reason says so", async () => {
  const [anyone, group] = [{}, { from: { groups: ["a"] } }].map((approval) => paying([asks("true", { approval })]));
  expect(await compare(anyone, group, "pay")).toMatchObject({ reason: expect.stringMatching(/audience.*relay/) });
});

test("a retired tool denies the calls that an invariant is about", async () => {
  const retired = paying([], {}, { lifecycle: "retired" });
  const { call } = await prove(retired, never("args.amount == 7", "deny"));
  expect([call.arguments.amount, (await replayed(retired, call)).outcome]).toEqual([7, "deny"]);
  expect(await prove(retired, never("args.amount < 0", "deny"))).toEqual(PROVED);
  expect(await prove(retired, { never: ["allow", "confirm"] })).toEqual(PROVED);
});

const taking = (list, more = {}) => paying([], {}, { inputSchema: { type: "object", properties: { list }, ...more } });

test("a new description changes nothing, also beside a keyword that is not translated", async () => {
  const list = { type: "array", uniqueItems: true, items: { $ref: "#/$defs/item" } };
  const described = (description) => taking({ ...list, description }, { $defs: { item: { type: "string" } } });
  expect(await compare(described("Old."), described("New."), "pay")).toEqual(PROVED);
});

test("a subschema that means more in another dialect is not taken for the same", async () => {
  const list = { type: "array", contains: { const: 1 }, unevaluatedItems: false };
  const under = (draft) => taking(list, { $schema: `https://json-schema.org/draft/${draft}/schema` });
  expect(await compare(under("2019-09"), under("2020-12"), "pay")).not.toEqual(PROVED);
});

test("a leaf may name as many groups as a list holds", async () => {
  const group = Array.from({ length: 256 }, (_, at) => `team-${at}`);
  const rule = { id: "teams", effect: "deny", when: { group } };
  expect(await prove(paying([rule]), { when: { group: ["team-200"] }, never: ["allow"] })).toEqual(PROVED);
});

const SPENT = { id: "spent", tools: ["pay"], per: "subject", amount: "args.amount", window: "24h" };
const budget = (counter) =>
  paying([{ id: "cap", effect: "deny", when: { counter: { id: counter.id, above: 10 } } }], { counters: [counter] });
const tainting = (output) =>
  paying([{ id: "tainted", effect: "deny", when: { influence: ["untrusted"] } }], {}, { output });
const limited = (limit) => paying([asks("args.amount > constants.limit")], { constants: { limit } });
const under = (tools) => paying([], { ceiling: { tools, capabilities: "*", resources: "*" } });

test.each([
  ["a new tool", { ...paying([]), tools: [tool("other")] }, paying([]), "refuted"],
  ["a retired tool that is back", paying([], {}, { lifecycle: "retired" }), paying([]), "refuted"],
  ["an open schema", paying([]), paying([], {}, { open: true }), "refuted"],
  ["facts that are no longer required", paying([], {}, { factsSchema: { required: ["a"] } }), paying([]), "refuted"],
  ["a milder effect", paying([], {}, { effect: "destructive" }), paying([], {}, { effect: "write" }), "refuted"],
  ["a higher constant", limited(1), limited(2), "refuted"],
  ["a wider ceiling", under([]), under(["pay"]), "refuted"],
  ["a shorter window", budget(SPENT), budget({ ...SPENT, window: "1h" }), "unknown"],
  ["a label left out", tainting(["untrusted"]), tainting([]), "unknown"],
  ["a resource left out", paying([], {}, { resources: [{ kind: "money", from: "/currency" }] }), paying([]), "unknown"],
  [
    "an incidental argument",
    paying([asks("true")]),
    paying([asks("true")], {}, { incidental: ["/amount"] }),
    "unknown",
  ],
  ["a local read", paying([], {}, { effect: "read" }), paying([], { local: ["pay"] }, { effect: "read" }), "unknown"],
  [
    "an older intent",
    paying([asks("true", { max_intent_age: "5m" })]),
    paying([asks("true", { max_intent_age: "1h" })]),
    "unknown",
  ],
])("%s is not proved, and its undoing is", async (_, before, after, status) => {
  expect(await compare(before, after, "pay")).toMatchObject({ status });
  expect(await compare(after, before, "pay")).toEqual(PROVED);
});

test("a tool that needs one capability fewer may pass an intent that held it back", async () => {
  const needing = (...capabilities) => paying([], {}, { capabilities });
  expect(await compare(needing("data.read", "data.write"), needing("data.read"), "pay")).toEqual({
    status: "unknown",
    reason: expect.stringContaining("data.write"),
  });
});

test("a counter under a new name starts from zero", async () => {
  expect(await compare(budget(SPENT), budget({ ...SPENT, id: "used" }), "pay")).toMatchObject({
    call: { counters: { spent: expect.any(Number) } },
  });
});

test("it warns of rules that never decide, of calls that end in an error, and of an invariant about no call", async () => {
  const denies = (id, expr) => ({ id, effect: "deny", when: { expr } });
  const rules = [
    denies("cap", "args.amount > 10"),
    denies("higher-cap", "args.amount > 20"),
    asks("args.amount > 30"),
    denies("unguarded", "facts.blocked"),
  ];
  const invariants = [{ id: "none", ...never("args.amount < 0", "allow") }];
  expect((await proveInvariants(solver, draftOf(paying(rules)), invariants)).warnings).toMatchObject([
    { code: "empty_invariant", invariant: "none" },
    { code: "never_decides", rule: "asks" },
    { code: "never_decides", rule: "higher-cap" },
    { code: "ends_in_error", rule: "unguarded", call: { tool: "pay" } },
  ]);
});
