/** Each part of the translation, against the code that it stands for. It may allow more than that code does, and never less. */
import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { readResource } from "../../src/core/resources/derive.ts";
import { resourceKind } from "../../src/core/resources/kinds.ts";
import { isWellFormed } from "../../src/core/resources/patterns.ts";
import { compileExpression } from "../../src/lang/cel/expression.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { compileSchema } from "../../src/lang/schema/compile.ts";
import { UnknownCall } from "../../src/prove/call/call.ts";
import { fitsSchema } from "../../src/prove/call/schema.ts";
import { Translator } from "../../src/prove/cel/expression.ts";
import { Expressions } from "../../src/prove/cel/keys.ts";
import { relationsOf } from "../../src/prove/resources/relations.ts";
import { Formula } from "../../src/prove/smt/formula.ts";
import { Model } from "../../src/prove/smt/model.ts";
import { isFoundIn } from "../../src/prove/smt/regex.ts";
import { Solver } from "../../src/prove/smt/solver.ts";
import { and, attempt, bool, equal, not, or, real, string, TRUE, term } from "../../src/prove/smt/terms.ts";
import { one, repeated, runs } from "../fuzzing.ts";
import { FEATURES } from "./features.ts";
import { solver } from "./proving.ts";

/** That a slot holds just this value. */
function holds(slot, value) {
  if (value === null) return slot.is("null");
  if (typeof value === "boolean") return and(slot.is("bool"), equal(slot.bool, bool(value)));
  if (typeof value === "string")
    return and(slot.is("string"), attempt(() => equal(slot.text.term, string(value))) ?? TRUE);
  if (typeof value !== "object") return and(slot.is("number"), equal(slot.number, real(value)));
  if (Array.isArray(value))
    return and(
      slot.is("list"),
      equal(slot.items.size, value.length),
      ...value.map((item, at) => holds(slot.items.at(at).item, item)),
    );
  const members = Object.entries(value).map(([name, member]) => holds(slot.member(name), member));
  return and(slot.is("map"), ...members, not(slot.someBeside(Object.keys(value), "any", () => TRUE)));
}

/** Whether a test can hold of each of these values. They share one formula, and so one query. */
async function admitsAll(cases) {
  const call = new UnknownCall("act");
  for (const [value, testOf] of cases) {
    const slot = call.slot("args").member(`case ${call.formula.variables.length}`);
    call.formula.assume(and(holds(slot, value), testOf(call, slot)));
  }
  return (await solver.about(call.formula)(TRUE)) instanceof Model;
}

const constants = { limits: { usd: 2, eur: 1 } };
const MORE = {
  fractions: [
    "args.amount - 0.1 == 0.2",
    "args.amount / 3 * 3 == args.amount",
    "args.amount * args.amount > 0.09",
    "math.ceil(args.amount) == 1",
    "math.floor(args.amount) < 0",
    "math.round(args.amount) == 101",
    "max(args.amount, 0.2) == 0.2",
    "type(args.amount) == number",
    "(args.amount > 0 ? 1 : args.none) == 1",
    "cel.bind(a, args.amount, true)",
    "args.amount > 1 || args.none",
  ],
  integers: [
    "args.id / -1 < 1",
    "args.id % -3 == -2",
    "args.id / 2 == 4503599627370496",
    "args.id + 0.5 > args.id",
    "int(args.id) >= 0",
    "args.id + args.id >= args.id",
    "math.abs(args.id) > 0",
  ],
  strings: [
    'args.code + "x" == "usdx"',
    "constants.limits[?args.code].orValue(0) == 0",
    "args.?code.hasValue()",
    '["a", args.code].exists(c, c == "eur")',
    'args.code < "f"',
    "has(args.code.x)",
    'args.code.contains("s")',
    'args.code.matches("(")',
  ],
  lists: [
    "args.items.all(x, args.items.exists(y, y >= x))",
    "sets.intersects(args.items, [7, 9])",
    "args.items[?1].orValue(0) == 1",
    "args.items.exists_one(x, x == 1)",
    "[1, 2][size(args.items)] == 2",
  ],
};

test.each(Object.keys(MORE))("an expression over %s can have the value that the evaluator gives it", async (name) => {
  const { leaves, calls } = FEATURES[name];
  for (const source of [...leaves.map(({ expr }) => expr), ...MORE[name]]) {
    const { expression } = compileExpression(source);
    const cases = calls.map(({ arguments: args }) => {
      const { value } = expression.evaluate({ args, constants });
      const testOf = (call, slot) => {
        const { yes, no } = new Translator(call, new Expressions(constants)).test(
          source.replaceAll("args", `args["${slot.path[1]}"]`),
        );
        return value === true ? yes : value === false ? no : not(or(yes, no));
      };
      return [args, testOf];
    });
    expect(await admitsAll(cases), source).toBe(true);
  }
});

const SCHEMAS = [
  ...Object.values(FEATURES).flatMap(({ schema = {} }) => Object.values(schema).flat()),
  { properties: { a: { const: 1 } }, required: ["b"] },
  { properties: { a: {} }, additionalProperties: { type: "string" } },
  { properties: { a: { properties: {} } }, dependentRequired: { a: ["b"] } },
  { oneOf: [{ type: "number" }, { type: "integer" }, { properties: { a: {} } }] },
  { not: { enum: [1, null, [1]] } },
  JSON.parse('{"if": {"type": "string"}, "then": {"minLength": 2}, "else": {"type": "object"}}'),
  { prefixItems: [{ const: 1 }], items: false },
  { $defs: { tree: { properties: { a: { $ref: "#/$defs/tree" } } } }, $ref: "#/$defs/tree" },
  { patternProperties: { "^a": { type: "number" } }, additionalProperties: false },
  { maximum: 2 ** 63 },
];
const VALUES = [
  null,
  true,
  0.3,
  0.35,
  1,
  2 ** 63,
  2n ** 63n,
  2n ** 63n + 9n,
  "",
  "usd",
  "é😀",
  [],
  [1],
  [1, 1],
  [0.5, "a", 2],
  {},
  { a: 1 },
  { a: 1, b: "x" },
  { a: { a: {} } },
  { a: { c: 1 }, b: 1 },
];

test("a value can fit a schema where it does, and can fail where it does not", async () => {
  for (const schema of SCHEMAS) {
    const { validate } = compileSchema(schema);
    const cases = VALUES.map((value) => [
      value,
      ({ formula }, slot) => equal(fitsSchema(formula, slot, schema, false), bool(!validate(value))),
    ]);
    expect(await admitsAll(cases), writeJson(schema)).toBe(true);
  }
});

test("a pattern that is translated matches exactly what the engine matches", async () => {
  const piece = one(
    ..."ab.|()*+?^$-",
    "(?:",
    "[a-c]",
    "[^a]",
    "[]a]",
    "[a-]",
    "\\d",
    "\\W",
    "[\\s\\d]",
    "{2}",
    "{0}",
    "{1,}",
    "{0,2}",
    "\\.",
    "\\x{e9}",
    "😀",
    "\\b",
    "(?i)",
  );
  const texts = ["", "a", "b", "ab", "aa", "aab", "a.b", "1", "]", "-", "a\n", "\n", "é", "😀", "A b"];
  const facts = fc.sample(repeated(piece, 6), runs(1500)).flatMap((pattern) => {
    let engine: RE2JS;
    try {
      engine = RE2JS.compile(pattern);
    } catch {
      return [];
    }
    const agrees = () => and(...texts.map((text) => equal(isFoundIn(string(text), pattern), bool(engine.test(text)))));
    return attempt(() => ({ pattern, agrees: agrees() })) ?? [];
  });
  const formula = new Formula();
  const watched = facts.map(({ agrees }) => formula.watch(agrees));
  const model = await solver.about(formula)(TRUE);
  expect(facts.filter((_, at) => !model.holds(watched[at])).map(({ pattern }) => pattern)).toEqual([]);
  expect(facts.length).toBeGreaterThan(300);
});

const joined = (pieces, most, separator = "") => repeated(one(...pieces), most, separator, 1);
const KINDS = {
  path: {
    patterns: fc
      .tuple(one("", "/"), joined(["**", "**", "*", "e", "E", "e*", "*e", ".e", ".*", "é", "e.", "w", "a\\e"], 3, "/"))
      .map((parts) => parts.join("")),
    texts: fc
      .tuple(one("", "/"), joined(["e", "E", "e\u0301", "É", ".e", "e.", "w", "a", "a\\e"], 3, "/"))
      .map((parts) => parts.join("")),
  },
  account: {
    patterns: joined(["*", "e", "E", "é", "ß", "/"], 3),
    texts: joined(["e", "E", "\u0301", "é", "ß", "ss", "/"], 3),
  },
  email: {
    patterns: fc
      .tuple(joined(["*", "a", "A", "+", "b"], 3), one("x.io", "X.io", "*", "*.io", "y.io"))
      .map((parts) => parts.join("@")),
    texts: fc.tuple(joined(["a", "A", "+", "b"], 3), one("x.io", "y.io", "z.com")).map((parts) => parts.join("@")),
  },
  url: {
    patterns: fc
      .tuple(
        one("https://a.io", "https://*.io", "*://a.io:*", "http://a.io:81"),
        joined(["", "/a", "/b", "/*", "/**", "/"], 2),
      )
      .map((parts) => parts.join("")),
    texts: fc
      .tuple(one("https://a.io", "https://b.io", "http://a.io:81"), joined(["/a", "/b", "/", "/a;b", "%2Fb"], 3))
      .map((parts) => parts.join("")),
  },
  command: {
    patterns: joined(["git", "push", "*", "**", "p*", "sudo", "$"], 3, " "),
    texts: joined(["git", "push", "sudo", "$X", "p*", "/bin/git", ".e*", "e/*"], 3, " "),
  },
};
const WORKSPACES = [
  undefined,
  { root: "/w" },
  { root: "/", case_sensitive: false },
  { root: "/w", roots: ["/w/e", "/e"], case_sensitive: false },
  { root: "C:\\w", style: "windows" },
];

test.each([
  ["path", { kind: "path" }],
  ["path", { kind: "command" }],
  ["account", { kind: "account" }],
  ["account", { kind: "account", case: "insensitive" }],
  ["email", { kind: "email" }],
  ["email", { kind: "email", case: "insensitive" }],
  ["url", { kind: "url" }],
  ["command", { kind: "command" }],
])("what is said of two %s patterns holds of every resource from %j, in every workspace", (kind, declaration) => {
  const { isWithin, areApart, everything } = relationsOf({ ...declaration, kind });
  const patterns = fc.sample(KINDS[kind].patterns, runs(60)).filter((pattern) => isWellFormed(kind, pattern));
  const uses = [
    everything,
    ...patterns.flatMap((pattern) => ["strict", "generous"].map((manner) => ({ pattern, manner }))),
  ];
  const wild = joined(["e", "e*", "*", ".*", "*e", "w", "**"], 3, "/").map((path) => `cat < ${path}`);
  const texts = fc.sample(kind === declaration.kind ? KINDS[kind].texts : wild, runs(120));

  const values = uses.map(() => []);
  for (const workspace of kind === "path" ? WORKSPACES : [undefined]) {
    const read = (text) => [...readResource(declaration, text, workspace?.root ?? "/w", workspace?.style ?? "posix")];
    const resources = texts.flatMap(read).filter((resource) => resource.kind === kind && resource.value !== undefined);
    for (const [at, { pattern, manner }] of uses.entries()) {
      const matches = resourceKind(kind).compile([pattern], manner)(workspace);
      values[at].push(...resources.map((resource) => [false, "opaque", true].indexOf(matches(resource))));
    }
  }

  const pairs = uses.flatMap((left, a) =>
    uses.map((right, b) => ({
      left,
      right,
      some: (test) => values[a].some((value, at) => test(value, values[b][at])),
    })),
  );
  const [within, apart] = [isWithin, areApart].map((relation) =>
    pairs.filter(({ left, right }) => left !== right && relation(left, right)),
  );
  expect(new Set(values[0])).toEqual(new Set([2]));
  expect(within.filter(({ some }) => some((inner, outer) => inner > outer))).toEqual([]);
  expect(apart.filter(({ some }) => some((first, second) => first === 2 && second > 0))).toEqual([]);
  expect(Math.min(within.length, apart.length)).toBeGreaterThan(100);
});

test("a query that the solver cannot finish ends at its limit", async () => {
  const hurried = new Solver(300);
  const formula = new Formula();
  const cubes = [1, 2, 3].map(() => formula.variable("Int")).map((root) => term("*", root, root, root));
  expect(await hurried.about(formula)(equal(term("+", ...cubes), 33))).toBe("late");
  await hurried.close();
});
