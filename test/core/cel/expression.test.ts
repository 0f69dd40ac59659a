import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { JsonObject } from "../../../schemas/json.ts";
import { checkExpression } from "../../../src/lang/cel/check.ts";
import { compileExpression } from "../../../src/lang/cel/expression.ts";
import { FUNCTIONS } from "../../../src/lang/cel/functions.ts";
import { evaluate, INVALID, MISSING, outcome, WRONG_TYPE } from "./evaluate.ts";

describe("compiling", () => {
  it.each([
    ["args.a >", "at character 9"],
    ["😀", "\ufffd, at character 1"],
    ["arg.a", 'Did you mean "args"?'],
    ['tool.startswith("a")', 'Did you mean ".startsWith"?'],
    ["[1].exist(x, x > 1)", 'Did you mean ".exists"?'],
    ["size(1, 2)", "wrong number of arguments"],
    ["[1].all(x)", "wrong number of arguments"],
    ["[1].all(x, true) && x", 'no variable "x"'],
    ['has(args["a"])', "needs a field"],
    ["type(1) == int", '"number"'],
    ['b"a"', "Bytes"],
    ["18446744073709551616", "64-bit"],
    [`${"!".repeat(8000)}true`, "nested"],
    [`1${"+1".repeat(4000)}`, "nested"],
  ])("refuses case %#, saying why", (source, words) => {
    expect(compileExpression(source)).toEqual({ ok: false, message: expect.stringContaining(words) });
  });

  it("leaves the limit on length to publication", () => {
    const source = `"${"a".repeat(8192)}"`;
    expect(compileExpression(source).ok).toBe(true);
    expect(checkExpression(source, { targets: [], constants: {}, result: "any" })).toEqual([
      { severity: "error", code: "syntax", message: expect.stringContaining("cel_length") },
    ]);
  });

  it("takes a long chain of alternatives", () => {
    expect(outcome(Array.from({ length: 500 }, (_, n) => `args.n==${n}`).join("||"), { n: 499 })).toBe(true);
  });

  it("lists the variables read, without those that a local hides", () => {
    const compiled = compileExpression("args.list.all(facts, facts > 1) && now > now");
    expect(compiled.ok && compiled.expression.variables).toEqual(new Set(["args", "now"]));
  });
});

describe("evaluating", () => {
  const args = { list: [1, 2, 3], map: { b: 1, a: 2 }, nothing: null, text: "Hé😀 K\u212a" };

  it.each([
    ['subject.id + ":" + tool', "ada:payments.transfer"],
    ["args.list.map(x, x > 1, x * 2) + [0]", [4, 6, 0]],
    ["args.list.exists_one(x, x > 2) && !args.list.exists_one(x, x > 1)", true],
    ["args.list.map(x, args.list.filter(x, x > 1).size() + x)", [3, 4, 5]],
    ["args.map.map(key, key)", ["a", "b"]],
    ['args.map == {"a": 2, "b": 1.0} && args.map != {"a": 2, "c": 1}', true],
    ['cel.bind(x, args.nothing, x == null ? {"at": now} : {})', { at: "2026-03-08T07:30:00Z" }],
    ['args.list[0] == "1"', false],
    ["type(args.list) == list && type(1.5) == number && type(args.nothing) == null_type", true],
    ['[args.?memo.orValue("none"), args.?map.c.orValue(0), args.list[?7].orValue(0)]', ["none", 0, 0]],
    ["[args.?nothing.orValue(1), args.nothing.?a.orValue(1)]", [null, 1]],
    ["args.?memo.or(args.?list).orValue(args.absent)", [1, 2, 3]],
    ["[has(args.map.a), has(args.?memo.a), has(args.nothing), args.?memo.hasValue()]", [true, false, true, false]],
    ['[size(args.text), args.text.indexOf("K"), args.text.substring(2, 3)]', [6, 4, "😀"]],
    ["[args.text.lowerAscii(), args.text.upperAscii()]", ["hé😀 k\u212a", "Hé😀 K\u212a"]],
    ['" a,b ".trim().split(",").join("+")', "a+b"],
    ['"Hello".matches("(?i)^h.l") && !matches("Hello", "^e")', true],
    ["args.absent > 1 || true", true],
    ["args.absent > 1 && false", false],
    ['["a", 2].exists(x, x > 1)', true],
    ['["a", 2].all(x, x > 1)', WRONG_TYPE],
    ["args.absent > 1 || false", MISSING],
    ["has(args.absent.a)", MISSING],
    ["args.?absent.value()", MISSING],
    ["args.text.length", WRONG_TYPE],
    ["args.list.length", WRONG_TYPE],
    ["args.list.filter(x, x)", WRONG_TYPE],
    ["args.?memo", WRONG_TYPE],
    ['{"a": 1, "a": 2}', INVALID],
    ["args.text.substring(7)", INVALID],
    ['"a".matches("(?=a)")', INVALID],
  ])("%s", (source, value) => expect(outcome(source, args)).toEqual(value));

  it.each(["__proto__", "constructor", "toString"])("treats %s as any other key", (key) => {
    const own = JSON.parse(`{"${key}": {"a": 1}, "b": 2}`);
    expect(outcome(`[args.${key}.a, args.b, size(args), args == {"${key}": {"a": 1}, "b": 2}]`, own)).toEqual([
      1,
      2,
      2,
      true,
    ]);
    expect(JSON.stringify(outcome(`{"${key}": 1}`))).toBe(`{"${key}":1}`);
    expect(outcome(`has(args.${key}) || "${key}" in args || args.?${key}.hasValue()`)).toBe(false);
    expect(outcome(`args.${key}`)).toEqual(MISSING);
  });

  it("names the part at fault", () => {
    expect(evaluate("true && (args.a + 1) * (args.b) > 0", { args: { a: 1, b: "x" } })).toEqual({
      ok: false,
      error: { code: "wrong_type", message: "`(args.a + 1) * (args.b)` cannot take a number and a string." },
    });
  });
});

describe("any expression over any data", () => {
  const calls = [...FUNCTIONS].flatMap(([name, forms]) => forms.map(({ parameters }) => ({ name, parameters })));
  const write = (name: string, [first, ...rest]: string[]) => {
    if (name.startsWith(".")) return `(${first})${name}(${rest})`;
    if (name.endsWith("_")) return `${name[0]}(${first})`;
    return name !== "in" && /^[a-z]/.test(name) ? `${name}(${[first, ...rest]})` : `(${first} ${name} ${rest})`;
  };
  const { source } = fc.letrec<{ source: string }>((tie) => {
    const three = fc.tuple(tie("source"), tie("source"), tie("source"));
    return {
      source: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom("args.a", "args.b", "args.?c", "args", "now", "1", '"a"', "true", 'cidr("::1/64")'),
        fc.tuple(fc.constantFrom(...calls), three).map(([f, all]) => write(f.name, all.slice(0, f.parameters.length))),
        three.chain(([a, b, c]) =>
          fc.constantFrom(
            `(${a})[${b}]`,
            `{${a}: ${b}}`,
            `(${a} || ${b})`,
            `(${a} ? ${b} : ${c})`,
            `(${a}).map(x, x[${b}])`,
          ),
        ),
      ),
    };
  });
  const marked = fc.constantFrom("MARK(", 7654321, ["MARK", 7654321], { MARK: "MARK" }, [7654321.5], null);

  it("gives a value or an error of its own, which holds no data", () => {
    const property = fc.property(source, fc.record({ a: marked, b: marked }), (text, args: JsonObject) => {
      const result = evaluate(text, { args });
      expect(result.ok ? "" : result.error.message).not.toMatch(/MARK|7654321|cannot be evaluated/);
    });
    fc.assert(property, { seed: 3, numRuns: 3000 });
  });

  it("is checked without throwing, and an error quotes the part at fault", () => {
    const targets = [{ tool: "t", args: true, facts: undefined, open: false }];
    const property = fc.property(source, (text) => {
      for (const { message } of checkExpression(text, { targets, constants: {}, result: "any" })) {
        expect(message).toMatch(/^`.+` \w.*[.?]$/);
      }
    });
    fc.assert(property, { seed: 4, numRuns: 1000 });
  });
});
