import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseOrdinary } from "../../../src/lang/json/ordinary.ts";
import { parseJson } from "../../../src/lang/json/parse.ts";

/** A text this long is always read by the strict parser. */
const strictly = (text: string) => parseJson(text + " ".repeat(40_000));

/** Few enough that keys often repeat, and made of all that could mislead a count of quotes. */
const PIECES = ["a", "\\u0061", '\\"', "\\\\", "\\u0022", ":", "1", "__proto__", "\\ud83d", "\\uDE00", "\ud83d", "😀"];
const NUMBERS = ["0", "-0", "1.5", "1e-999", "1e999", "1e20", "9007199254740991", "-9007199254740993", "01"];

const string = fc.array(fc.constantFrom(...PIECES), { maxLength: 2 }).map((pieces) => `"${pieces.join("")}"`);
const { value: texts } = fc.letrec<{ value: string }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    string,
    fc.constantFrom(...NUMBERS, "null", "true"),
    fc.array(tie("value"), { maxLength: 3 }).map((items) => `[${items.join()}]`),
    fc.array(fc.tuple(string, tie("value")), { maxLength: 3 }).map((all) => `{${all.map((pair) => pair.join(":"))}}`),
  ),
}));

describe("an ordinary text", () => {
  it("is read as the strict parser reads it, and none that it refuses is read", () => {
    const seen = new Set<string>();
    const agrees = (text: string) => {
      const [value, strict] = [parseOrdinary(text), strictly(text)];
      seen.add(value !== undefined ? "ordinary" : strict.ok ? "left" : strict.error.code);
      if (value !== undefined) expect(strict).toEqual({ ok: true, value });
    };
    fc.assert(fc.property(texts, agrees), { numRuns: 1000, seed: 1 });
    expect(seen).toEqual(
      new Set(["ordinary", "left", "duplicate_key", "lone_surrogate", "number_out_of_range", "syntax"]),
    );
  });

  it("may hold escaped quotes, as arguments in a string do, and be as deep as the limit", () => {
    const call = { arguments_json: JSON.stringify({ path: "C:\\", note: '"' }) };
    expect(parseOrdinary(JSON.stringify(call))).toEqual(call);
    expect(parseOrdinary("[".repeat(64) + "]".repeat(64))).toBeDefined();
    expect(parseOrdinary("[".repeat(65) + "]".repeat(65))).toBeUndefined();
  });
});
