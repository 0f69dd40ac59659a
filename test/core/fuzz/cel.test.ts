import fc from "fast-check";
import { expect, test } from "vitest";
import { checkExpression } from "../../../src/lang/cel/check.ts";
import { compileExpression } from "../../../src/lang/cel/expression.ts";
import { FUNCTIONS } from "../../../src/lang/cel/functions.ts";
import { writeJson } from "../../../src/lang/json/write.ts";
import { one, PATIENCE, perhapsMutated, runs, sequence } from "../../fuzzing.ts";
import { evaluate } from "../cel/evaluate.ts";

const words = (text) => text.split(" ");

const args = { text: "hunter2 😀", count: 2n ** 63n, list: [1, 0.5], map: { hunter2: null }, names: ["hunter2"] };
const properties = {
  text: { type: "string" },
  count: { type: "integer" },
  list: { type: "array", items: { type: "number" } },
  map: { type: "object" },
  names: { type: "array", items: { type: "string" } },
};
const targets = [{ tool: "t", args: { type: "object", properties }, facts: undefined, open: false }];

const LEAVES = {
  bool: words("true false has(args.text)"),
  number: words("0 1 -1 2.5 1e308 5e-324 0x1F 7u 9223372036854775807 -9223372036854775808 400 args.count"),
  string: words(String.raw`"" 'a' "😀" "\u00e9\n" r"\d+(" """1""" "1.5h" "-1e9" "Asia/Tokyo" "+05:30" args.text tool`),
  list: words("[] [1,'a',null] [[]] args.list subject.groups"),
  "number[]": words("[] [1e308,1e308] args.list"),
  "string[]": words("[] ['a','😀'] args.names"),
  map: words("{} {'a':1} {'__proto__':{}} {args.text:1} args.map subject"),
  timestamp: words('now timestamp("0001-01-01T00:00:00Z") timestamp("9999-12-31T23:59:59.999999999Z")'),
  duration: words('duration("0s") duration("-1ns") duration("100000d")'),
  ip: words('ip("10.0.0.1") ip("::1") ip("255.255.255.255")'),
  cidr: words('cidr("10.0.0.0/8") cidr("::/0") cidr("10.0.0.1/32")'),
  optional: words("args.?text args.?absent args.list[?5] args.map[?args.text]"),
};
const KINDS = Object.keys(LEAVES);

function call(name, [first, ...rest]) {
  if (name.endsWith("_")) return `${name[0]}(${first})`;
  if (name.startsWith(".")) return `(${first})${name}(${rest})`;
  return /^[a-z]{3}/.test(name) ? `${name}(${[first, ...rest]})` : `(${first} ${name} ${rest})`;
}

/** Expressions of each kind. The calls come from the table of functions, so a new function is fuzzed too. */
const expressions = fc.letrec((tie) => {
  const callsGiving = (kind) =>
    [...FUNCTIONS].flatMap(([name, overloads]) =>
      overloads
        .filter(({ result }) => result === kind)
        .map(({ parameters }) => fc.tuple(...parameters.map(tie)).map((operands) => call(name, operands))),
    );
  const formsGiving = (kind) => [
    sequence("(", tie("bool"), " ? ", tie(kind), " : ", tie(kind), ")"),
    sequence("cel.bind(x, ", tie(kind), ", x)"),
    sequence("(", tie("optional"), ").orValue(", tie(kind), ")"),
    sequence("[", tie(kind), "].map(x, ", tie("bool"), ", x)[", one("0", "0", "-1", "0.5", "args.text"), "]"),
    sequence("{", tie("string"), ": ", tie(kind), "}", one(".a", "['']", "[args.text]")),
  ];
  const logic = [
    sequence("(", tie("bool"), one(" && ", " || "), tie("bool"), ")"),
    sequence(
      "(",
      fc.oneof(tie("list"), tie("map")),
      one(").all", ").exists", ").exists_one"),
      "(x, x == ",
      tie("any"),
      ")",
    ),
  ];
  const ofKind = (kind) =>
    fc.oneof({ maxDepth: 3, depthIdentifier: "cel" }, one(...LEAVES[kind]), {
      weight: 3,
      arbitrary: fc.oneof(...callsGiving(kind), ...formsGiving(kind), ...(kind === "bool" ? logic : [])),
    });
  return {
    ...Object.fromEntries(KINDS.map((kind) => [kind, ofKind(kind)])),
    any: fc.oneof(...KINDS.map(tie), ...callsGiving("any")),
  };
});

const PIECES = [
  ..."()[]{}.,:?!-+*'\"\\ \n0eux😀",
  ...words(String.raw`.? // b" \ud800 \U00110000 \xff \777 in null args`),
];
const { any, bool, number, string } = expressions;
const sources = perhapsMutated(fc.oneof(any, bool, number, string), PIECES);

test("any source is refused with findings, or gives JSON or a fault of its own that quotes no data", PATIENCE, () => {
  const seen = new Set();
  const behaves = (source) => {
    const findings = checkExpression(source, { targets, constants: {}, result: "any" });
    expect(() => writeJson(findings)).not.toThrow();
    if (!compileExpression(source).ok) return void expect(findings).toMatchObject([{ severity: "error" }]);

    const result = evaluate(source, { args });
    seen.add(result.error?.code);
    // "cannot be evaluated" stands for an exception that the evaluator did not mean to throw.
    expect(writeJson(result.error ?? {})).not.toMatch(/hunter2|cannot be evaluated/);
    expect(() => writeJson(result)).not.toThrow();
  };
  fc.assert(fc.property(sources, behaves), runs(800));
  expect([...seen]).toEqual(expect.arrayContaining([undefined, "missing_field", "wrong_type", "invalid_value"]));
});
