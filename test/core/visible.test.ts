import { expect, test } from "vitest";
import { visible } from "../../src/core/visible.ts";

test("a space that only looks like the plain one is spelled out", () => {
  expect(visible("rm a\u00a0b\u2003c\u3000d e")).toBe("rm a\\u00a0b\\u2003c\\u3000d e");
});

test("JSON text with unseen characters keeps its value", () => {
  const text = "\u202e\u2028\u202f\u{e0041} é";
  expect(visible(JSON.stringify(text))).toBe('"\\u202e\\u2028\\u202f\\udb40\\udc41 é"');
  expect(JSON.parse(visible(JSON.stringify(text)))).toBe(text);
});
