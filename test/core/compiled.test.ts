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

  for (let n = 0; n < 60; n++) compilePattern(`${n}[a-z]{1000}`, 2000);
  compile.mockClear();
  expect(use()).toEqual([true, false, true]);
  expect(compile).toHaveBeenCalledTimes(2);
});
