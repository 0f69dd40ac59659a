import { RE2JS } from "re2js";
import { expect, onTestFinished, test, vi } from "vitest";
import { compileExpression } from "../../src/lang/cel/expression.ts";
import { compilePattern } from "../../src/lang/schema/pattern.ts";

test("patterns are kept within one bound, and one that was dropped matches as before", () => {
  const pattern = compilePattern("^a+$", 100);
  const { expression } = compileExpression('args.to.matches("^b+$")');
  const use = () => [pattern.test("aa"), pattern.test("b"), expression.evaluate({ args: { to: "bb" } }).value];
  expect(use()).toEqual([true, false, true]);

  const compile = vi.spyOn(RE2JS, "compile");
  onTestFinished(() => compile.mockRestore());
  use();
  expect(compile).not.toHaveBeenCalled();

  for (let n = 0; n < 160; n++) compilePattern(`${n}[a-z]{1000}`, 2000);
  compile.mockClear();
  expect(use()).toEqual([true, false, true]);
  expect(compile).toHaveBeenCalledTimes(2);
});

test("the states that matching builds are kept within one bound for all patterns", () => {
  const compile = vi.spyOn(RE2JS, "compile");
  onTestFinished(() => compile.mockRestore());
  // Nearly every place in this text has another 16 letters before it, and so another state.
  const text = Array.from({ length: 600 }, (_, n) => (n * 40_503).toString(2)).join("");
  const sources = Array.from({ length: 8 }, (_, n) => `1[01]{16}[^01${"abcdefgh"[n]}]`);
  const tests = sources.flatMap((source) => {
    const { expression } = compileExpression(`args.to.matches("${source}")`);
    return [compilePattern(source, 100).test, (to) => expression.evaluate({ args: { to } }).value];
  });
  const held = () =>
    compile.mock.results
      .flatMap(({ value }) => value.re2().lazyDFA ?? [])
      .reduce((bytes, dfa) => bytes + dfa.maxMem - dfa.memBudget, 0);

  const sizes = tests.map((matches) => {
    expect([matches(text), matches(`${text}1${"0".repeat(16)}!`)]).toEqual([false, true]);
    return held() / 2 ** 20;
  });
  expect(Math.max(...sizes)).toBeGreaterThan(8);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(16);
});

test("a Unicode class is weighed by its table, which is not kept for each repeat", () => {
  const compile = vi.spyOn(RE2JS, "compile");
  onTestFinished(() => compile.mockRestore());
  const name = compilePattern("^\\p{L}{1,100}-1$", 1000);
  const use = () => ["Zoë-1", "-1", "Zoë-1 ", " Zoë-1", `${"é".repeat(101)}-1`].map(name.test);
  expect(use()).toEqual([true, false, false, false, false]);
  expect(compile.mock.results[0].value.re2().onepass).toBeNull();

  // These are 40 MB, in only 8,000 instructions.
  for (let n = 0; n < 40; n++) compilePattern(`${"\\p{L}".repeat(200)}${n}`, 1000);
  compile.mockClear();
  expect(use()).toEqual([true, false, false, false, false]);
  expect(compile).toHaveBeenCalledTimes(1);
});
