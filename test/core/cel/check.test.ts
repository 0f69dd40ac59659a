import { describe, expect, it } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { checkExpression, type ExpressionTarget } from "../../../src/lang/cel/check.ts";

const [string, number] = [{ type: "string" }, { type: "number" }];
const object = (properties: Record<string, Json>, ...optional: string[]) => ({
  type: "object",
  properties,
  required: Object.keys(properties).filter((name) => !optional.includes(name)),
});
const target = (tool: string, args: Json, facts?: Json): ExpressionTarget => ({ tool, args, facts, open: false });

const pay = target(
  "pay",
  {
    ...object(
      {
        to: string,
        amount: number,
        memo: string,
        lines: { type: "array", items: { $ref: "#/$defs/line" } },
        first: { anyOf: [{ $ref: "#/$defs/line" }, { type: "null" }] },
        limit: { type: ["integer", "null"] },
        labels: { type: "object", additionalProperties: string },
        extra: {},
      },
      "memo",
    ),
    $defs: { line: object({ price: number, note: string, next: { $ref: "#/$defs/line" } }, "note") },
  },
  object({ balance: number }),
);
const mail = target("mail", object({ to: { type: "array", items: string }, body: string }));
const constants = { cap: 100, payers: ["pay"], tiers: { gold: { cap: 5 } }, broken: "(", none: [] };

function check(source: string, targets = [pay], result: "bool" | "number" | "key" | "any" = "bool") {
  return checkExpression(source, { targets, constants, result });
}
const codes = (...given: Parameters<typeof check>) => check(...given).map(({ code }) => code);

describe("checking against one tool", () => {
  it.each([
    "args.amount + 1 > constants.cap && args.amount <= facts.balance",
    "sum(args.lines.map(line, line.price * line.next.next.price)) < 10",
    "lists.range(size(args.lines)).all(i, args.lines[i].price > 0)",
    "args.first != null && args.first.price > 1 && (args.limit == null || args.limit > 1)",
    'args.labels.team == "a" && args.labels.all(key, args.labels[key].startsWith(key))',
    'args.extra.a[0].b > 1 && args.extra.c == "x" && subject.attributes.level > 1',
    "constants.tiers[args.to].cap > 1 && !(args.to in constants.none) && args.to in subject.groups",
    'now - timestamp(args.to) < duration("30d") && now.getHours("Europe/Paris") > 8',
    'args.to.replace("a", "", 1).lastIndexOf("b") < math.greatest(math.abs(args.amount), 1) && bool(args.to)',
    "args.lines.distinct().all(line, line.price > 0) && sets.intersects(subject.groups, constants.payers)",
    "sets.contains(constants.none, args.extra)",
    'cidr("10.0.0.0/8").containsIP(args.to) || cidr(args.to).containsCIDR("::/0") || ip(args.to).isLoopback()',
    'args.to.matches("^a") && args.to.split(",").join(";") != ""',
    '{"a": 1}[args.to] == 1 && dyn(args.to) == 1',
    'has(args.memo) && args.memo != ""',
    'args.memo != "" && has(args.memo)',
    '!has(args.memo) || args["memo"] != ""',
    '"memo" in args && args.memo != ""',
    '(has(args.memo) ? args.memo : "") == args.?memo.orValue("")',
    '!args.?memo.hasValue() ? true : args.memo != ""',
    'args.lines.filter(a, has(a.note)).all(b, b.note != "")',
    'args.lines.map(a, has(a.note), a.note) == [""]',
    'has(args.memo) && cel.bind(a, args, a.memo != "")',
  ])("accepts %s", (source) => expect(check(source)).toEqual([]));

  it.each([
    ["args.amount >", "syntax", "at character"],
    ["arg.amount > 1", "unknown_field", 'Did you mean "args"?'],
    ["args.amont > 1", "unknown_field", '`args` has no field "amont". Did you mean "amount"?'],
    ["has(args.mmo) && args.mmo == 1", "unknown_field", '"memo"'],
    ['args.?mmo.orValue("") == ""', "unknown_field", '"memo"'],
    ['"mmo" in args', "unknown_field", '"memo"'],
    ["(args.lines + args.lines).all(line, line.prize > 1)", "unknown_field", '"price"'],
    ["facts.balanse > 1", "unknown_field", '"balance"'],
    ["constants.tiers[args.to].cab > 1", "unknown_field", '"cap"'],
    ['"a" in subject.group', "unknown_field", '"groups"'],
    ["args.constructor == 1", "unknown_field", "constructor"],
    ["total(args.lines) > 1", "type", 'no function "total"'],
    ["args.to > 100", "type", "`args.to > 100` cannot take a string and a number."],
    ["args.to == 100", "type", "never equal"],
    ["args.amount in constants.payers", "type", "never equal"],
    ['args.?memo == "a"', "type", "an optional"],
    ["args.extra < now", "type", "a JSON value and a timestamp"],
    ["args.labels.team > 1", "type", "a string and a number"],
    ["sum(args.lines) > 1", "type", "each a map"],
    ["args.to.length > 1", "type", "in a string"],
    ["args.amount.all(x, true)", "type", "not a list or a map"],
    ["args.to && true", "type", "not a bool"],
    ["args.amount", "type", "not a bool"],
    ['args.to.matches("(?=a)")', "type", "RE2"],
    ["args.to.matches(constants.broken)", "type", "RE2"],
    ['now > timestamp("2026-01-01T00:00:00")', "type", "offset"],
    ['now + duration("1w") > now', "type", "duration"],
    ['now.getHours("Paris") > 1', "type", "time zone"],
    ["args.lines.distinct().all(line, line.prize > 1)", "unknown_field", '"price"'],
    ["sets.contains(subject.groups, [1])", "type", "never equal"],
    ['sets.contains(subject.groups, "a")', "type", "cannot take"],
    ["math.floor(args.to) > 1", "type", "cannot take a string"],
    ["math.least(args.to, args.to) > 1", "type", "each a string"],
    ["math.flor(1) > 1", "type", 'Did you mean "math.floor"?'],
    ["abs(1) > 1", "type", 'Did you mean "math.abs"?'],
    ['bool("yes")', "type", '"true" or "false"'],
    ['cidr("10.0.0.0/33").containsIP(args.to)', "type", "CIDR range"],
    ['cidr(args.to).containsIP("10.0.0.0/8")', "type", "IP address"],
    ['ip(args.to) == "10.0.0.1"', "type", "an ip with a string"],
  ])("refuses %s", (source, code, words) => {
    expect(check(source)).toEqual([{ severity: "error", code, message: expect.stringContaining(words) }]);
  });

  it.each([
    'args.memo != "" && args.memo != "a"',
    'has(args.memo) || args.memo != ""',
    '(has(args.memo) || args.amount > 1) && args.memo != ""',
    'has(args.memo) ? true : args.memo != ""',
    'args.lines.all(a, has(a.note) && args.lines.all(a, a.note != ""))',
  ])("warns of %s", (source) => {
    expect(check(source)).toMatchObject([{ severity: "warning", code: "unguarded_optional" }]);
  });

  it.each(["x + x", "x[x]", "[x, x]"])("gets through a value that doubles as %s", (step) => {
    const source = `cel.bind(x, dyn(args.extra), ${`cel.bind(x, ${step}, `.repeat(40)}size(x[0]) > 0${")".repeat(41)}`;
    expect(check(source)).toEqual([]);
  });

  it("holds the result to what its place needs", () => {
    expect([codes("args.amount", [pay], "number"), codes("args.to", [pay], "number")]).toEqual([[], ["type"]]);
    expect([codes("args.to", [pay], "key"), codes("args.lines", [pay], "key")]).toEqual([[], ["type"]]);
    expect([codes("now", [pay], "any"), codes("args.?memo", [pay], "any")]).toEqual([[], ["type"]]);
  });
});

describe("checking against several tools", () => {
  it("names the tools that lack a field or disagree on its type", () => {
    expect(check("args.amount > 1", [pay, mail])).toMatchObject([
      { code: "unknown_field", message: expect.stringContaining("for the tool mail.") },
    ]);
    expect(check('args.to.endsWith("a")', [pay, mail])).toMatchObject([
      { code: "type", message: expect.stringContaining("for the tool mail.") },
    ]);
  });

  it.each([
    'has(args.amount) && args.amount > 1 && args.to.endsWith("a")',
    "args.?amount.orValue(0) > 1",
    'tool == "pay" && args.amount > 1',
    'args.amount > 1 || !tool.startsWith("pa")',
    'tool in constants.payers ? args.to == "a" : "a" in args.to && args.body != ""',
    'has(args.amount) ? args.amount > 1 : args.body != ""',
  ])("accepts %s", (source) => expect(check(source, [pay, mail])).toEqual([]));

  it.each(['tool == "mail" && args.amount > 1', 'tool == "other" && args.amont > 1', "has(args.amont)"])(
    "refuses %s",
    (source) => expect(codes(source, [pay, mail])).toEqual(["unknown_field"]),
  );

  it("tells apart tools that differ only in a field's type or presence, or in being open", () => {
    const tools = [
      target("fine", object({ n: number })),
      target("text", object({ n: string })),
      target("maybe", object({ n: number }, "n")),
      { ...target("open", object({ a: number })), open: true },
      target("none", object({ a: number })),
      target("other", object({ total: number })),
    ];
    expect(check("args.n > 1", tools).map(({ message }) => /for the [^.]*?(?=, and|\.)/.exec(message)?.[0])).toEqual([
      "for the tool text",
      "for the tool maybe",
      "for the tools none, other",
    ]);
    expect(check("args.totl > 1", tools.slice(4))).toMatchObject([{ message: expect.stringContaining('"total"') }]);
    expect(check('tool != "none" && args.a > 1', [...tools.slice(4), tools[3] ?? pay])).toMatchObject([
      { message: expect.stringContaining("for the tool other.") },
    ]);
  });

  it("reports a fault once for 2,000 tools", () => {
    const many = Array.from({ length: 2000 }, (_, n) => ({ ...mail, tool: `mail${n}` }));
    expect(check("args.amount > 1", [pay, ...many])).toMatchObject([
      { message: expect.stringContaining("mail0, mail1, mail2 and 1997 more") },
    ]);
  });
});

describe("reading a schema", () => {
  const a = object({ a: number });
  const choices = Array.from({ length: 30 }, (_, n) => ({ anyOf: [object({ [`x${n}`]: number }), a] }));

  it.each<[string, Json]>([
    ["true", true],
    ["no properties", { type: "object" }],
    ["additionalProperties", { ...a, additionalProperties: true }],
    ["patternProperties", { ...a, patternProperties: { "^b": number } }],
    ["required alone", { ...a, required: ["b"] }],
    ["allOf", { allOf: [a, object({ b: number })] }],
    ["draft-07 definitions", { $ref: "#/definitions/a%20b", definitions: { "a b": object({ b: number }) } }],
    ["an enum of two types", object({ b: { enum: ["all", 1] } })],
    ["a reference that cannot be followed", { ...a, $ref: "#anchor" }],
    ["a reference to itself", { $ref: "#" }],
    ["more branches than can be listed", { allOf: choices }],
  ])("allows a field through %s", (_, schema) => expect(check("args.b > 1", [target("t", schema)])).toEqual([]));

  it.each<Json>([{ oneOf: [a, object({ b: number })] }, { ...a, if: a, else: object({ b: number }) }])(
    "treats a field of one branch as optional",
    (schema) => expect(codes("args.b > 1", [target("t", schema)])).toEqual(["unguarded_optional"]),
  );

  it("leaves an open tool's objects open, unless they close themselves", () => {
    const open = (schema: Json) => codes("args.b > 1", [{ ...target("t", schema), open: true }]);
    expect([open(a), open({ ...a, additionalProperties: false })]).toEqual([[], ["unknown_field"]]);
  });

  it("allows any fact without a schema, and any argument without a tool", () => {
    expect([check("facts.a.b > 1", [mail]), check("args.a.b > 1", [])]).toEqual([[], []]);
  });
});
