import fc from "fast-check";
import { expect, it } from "vitest";
import { readJson } from "../../../src/client/json.ts";
import { parseStored } from "../../../src/lang/json/parse.ts";

const integer = fc.oneof(
  fc.bigInt({ min: -(2n ** 66n), max: 2n ** 66n }),
  fc
    .tuple(fc.constantFrom(2n ** 53n, -(2n ** 53n), 2n ** 64n, -(2n ** 63n)), fc.bigInt(-2n, 2n))
    .map(([a, b]) => a + b),
);
const number = fc.tuple(integer, fc.constantFrom("", "", ".0", "e0", "E+1", ".12345678901234567"));
const string = fc
  .array(fc.oneof(fc.constantFrom('"', "\\", "\n", "\u2028", "\0", "__proto__"), integer.map(String)))
  .map((parts) => JSON.stringify(parts.join("")));
const { text } = fc.letrec<{ text: string }>((tie) => ({
  text: fc.oneof(
    { maxDepth: 3 },
    number.map((parts) => parts.join("")),
    string,
    fc.constantFrom("true", "false", "null", "-0", "0.12345678901234567", "1e-0000000000000000001"),
    fc.array(tie("text"), { maxLength: 4 }).map((items) => `[${items.join(" , ")}]`),
    fc.tuple(string, tie("text")).map(([key, value]) => `{${key}:${value}}`),
  ),
}));

it("the client reads a text to the same value as the service", () => {
  fc.assert(
    fc.property(text, (json) => void expect(readJson(json)).toEqual(parseStored(json))),
    { numRuns: 2000 },
  );
});

it("the client keeps __proto__ as a key", () => {
  const value = readJson('{"__proto__":{"id":9007199254740993}}');
  expect(Object.entries(value ?? {})).toEqual([["__proto__", { id: 9007199254740993n }]]);
});

it("the client reads megabytes of escapes", () => {
  const quotes = '"'.repeat(2_000_000);
  expect(readJson(`[${JSON.stringify(quotes)},9007199254740993]`)).toEqual([quotes, 9007199254740993n]);
});
