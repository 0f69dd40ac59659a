import { describe, expect, it } from "vitest";
import { compileExpression } from "../../../src/lang/cel/expression.ts";
import { outcome, TOO_COSTLY } from "./evaluate.ts";

const list = Array.from({ length: 2000 }, (_, index) => index);
const args = {
  list,
  copy: [...list],
  map: Object.fromEntries(list.map((index) => [`key${index}`, index])),
  text: "a".repeat(4 * 1024 * 1024),
  page: "a".repeat(100_000),
};

/** Binds `x` to `step` of itself forty times over. */
const doubled = (seed: string, step: string, body: string) =>
  `cel.bind(x, ${seed}, ${`cel.bind(x, ${step}, `.repeat(40)}${body}${")".repeat(41)}`;

describe("the step limit", () => {
  it.each([
    "args.list.all(a, args.list.all(b, a + b >= 0))",
    "args.list.all(a, a in args.list)",
    "args.list.all(a, args.list == args.copy)",
    "args.list.all(a, sum(args.list) > 0)",
    "args.list.all(a, size(args.map) > 0)",
    "args.list.all(a, args.map.exists(key, true))",
    'args.list.exists(a, args.text.contains("b"))',
    "args.list.exists(a, args.text in args.map)",
    "args.list.all(a, args.list.exists(b, args.absent))",
    "args.list.map(a, args.text)",
    'args.list.exists(a, "".matches("(" + string(a)))',
    'args.text.split("")',
    'args.text.contains(args.page + "b" + args.page)',
    'args.text.matches("(a|b){100}c")',
    '"a".matches(args.list.filter(a, a < 500).map(a, "a{1000}").join())',
    "lists.range(1e15)",
    'args.page.replace("a", args.page)',
    'args.text.replace("", "")',
    'args.text.lastIndexOf(args.page + "b")',
    "args.list.map(a, [a]).distinct()",
    "args.list.all(a, sets.contains(args.list, args.copy))",
    'args.list.all(a, args.text.trim() != "")',
    'lists.range(100000).all(a, isIP("::1"))',
    doubled('"a"', "x + x", "true"),
    doubled("[1]", "x + x", "true"),
    doubled("[1]", "[x, x]", "x"),
    `${doubled("[1]", "[x, x]", "x")} == ${doubled("[1]", "[x, x]", "x")}`,
  ])("stops case %#", (source) => expect(outcome(source, args)).toEqual(TOO_COSTLY));

  it.each(["size(lists.range(2000000)) > 0 || true", "[2000000, 1].exists(n, size(lists.range(n)) == 1)"])(
    "is not hidden by a later operand in %s",
    (source) => expect(outcome(source)).toEqual(TOO_COSTLY),
  );

  it.each([
    'size(args.text) > 1000 && !args.text.lowerAscii().contains("secret")',
    'args.list.all(a, args.text.startsWith("a") && string(a).matches("^[0-9]+$"))',
    '!args.page.matches("-----BEGIN [A-Z ]*PRIVATE KEY-----")',
    "sets.contains(lists.range(40000).distinct(), lists.range(40000))",
    'size(("a" + args.page.replace("a", "        ") + "a").trim()) == 800002',
    '!(args.page + "!").matches("^(a+)+$")',
    "lists.range(200).all(a, lists.range(200).exists_one(b, args.list[a] == args.list[b]))",
  ])("leaves room for %s", (source) => expect(outcome(source, args)).toBe(true));

  it("counts the same steps on a first evaluation as on a later one", () => {
    const compiled = compileExpression('"a".matches("a+") && size(lists.range(args.n)) > 0');
    const subject = { id: "", groups: [], attributes: {} };
    const fits = (n: number) =>
      compiled.ok &&
      compiled.expression.evaluate({ args: { n }, facts: {}, constants: {}, subject, tool: "", now: 0 }).ok;
    expect([fits(999_500), fits(999_500), fits(990_000)]).toEqual([false, false, true]);
  });
});
