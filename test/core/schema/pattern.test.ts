import { describe, expect, it } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { compileSchema } from "../../../src/lang/schema/compile.ts";
import { accepts, conditional, refusals, validator } from "./compiled.ts";

const CHARACTERS = [..."abAZ09_-.[]^\\ \t\n\v\r\b\0\u0085\u00a0\u180e\u2028\u3000\ufefféΩ٣€😀"];

const ATOMS = [
  ...String.raw`a b é 😀 - . \. \\ \/ \d \D \w \W \s \S \n \v \cJ \x41 \u00e9 \u{1F600} \ud83d\ude00`.split(" "),
  ...String.raw`[] [^] [ab] [^a] [a-z] [-a] [a-] [+--] [\b] [\0] [[] [\]] [a^] [.] [\s\d] [^\s] [^\S\n] [\W_]`.split(
    " ",
  ),
  ...String.raw`\p{L} \P{L} \p{Letter} \p{gc=Nd} \p{Script=Greek} [^\p{Lu}a] \p{ASCII} [\P{ASCII}a] \p{C}`.split(" "),
];

describe("a pattern", () => {
  it.each(ATOMS)("%s matches the characters that it does in JavaScript", (atom) => {
    const validate = validator({ pattern: `^${atom}$` });
    const native = new RegExp(`^${atom}$`, "u");
    expect(CHARACTERS.filter((text) => !validate(text))).toEqual(CHARACTERS.filter((text) => native.test(text)));
  });

  it("does not let $ match before a final line feed", () => {
    expect(accepts({ pattern: "^main$" }, "main\n")).toBe(false);
  });

  it("may name its groups, escape any punctuation, and put a dash beside a set", () => {
    const pattern = String.raw`^(?<user>[\w-.]+)\@a\-b\B`;
    expect(["a-b.c@a-bc", "a,b@a-bc", "a@a-b"].map((text) => accepts({ pattern }, text))).toEqual([true, false, false]);
  });

  it("does not backtrack", () => {
    expect(validator({ pattern: "^(a+)+$" })(`${"a".repeat(10_000)}!`)?.keyword).toBe("pattern");
  });

  it.each([
    ["(?=a)", /lookaround/],
    ["(?<!a)b", /lookaround/],
    ["(a)\\1", /backreference/],
    ["(?<a>a)\\k<a>", /backreference/],
    ["(?i)a", /flags/],
    ["a{1001}", /repeat count/],
    ["(a{100}){100}", /repeat count/],
    ["\\p{Script_Extensions=Greek}", /Unicode property/],
    ["[\\ud800-\\udbff]", /surrogate/],
    ["a{1000}".repeat(21), /repeats too much/],
    ["(".repeat(2000), /nests/],
    ["a".repeat(LIMITS.pattern_length + 1), /pattern_length/],
  ])("that cannot be run is refused with the reason (%#)", (pattern, reason) => {
    expect(refusals({ pattern })).toMatchObject([{ path: "/pattern", message: expect.stringMatching(reason) }]);
  });

  it.each(
    String.raw`( ) [a [b-a] a** ^* a{2,1} a{,2} \ \A \z \Qa\E \pL \p{Greek} [[:alpha:]] \u{110000} \01`.split(" "),
  )("%s is refused as malformed, whatever it means to RE2", (pattern) => {
    expect(refusals({ pattern })[0]?.message).toMatch(/not a valid regular expression/);
  });
});

describe("skipUnsupportedPatterns", () => {
  const skip = { skipUnsupportedPatterns: true };
  const email = { type: "string", pattern: "^(?!\\.).+@" };

  it("drops the pattern with a warning, and keeps the rest", () => {
    expect(compileSchema({ items: email }, skip)).toMatchObject({ ok: true, warnings: [{ path: "/items/pattern" }] });
    expect(accepts(email, ".", skip)).toBe(true);
    expect(accepts(email, 1, skip)).toBe(false);
    expect(accepts({ pattern: "^a" }, "b", skip)).toBe(false);
  });

  it("lets the pattern match everything in a union", () => {
    expect(accepts({ oneOf: [email, { type: "null" }] }, ".", skip)).toBe(true);
    expect(accepts({ oneOf: [email, { const: "nobody" }] }, "nobody", skip)).toBe(false);
  });

  it.each<Json>([
    { not: email },
    conditional({ items: email }, false),
    { properties: { to: { ...email } }, not: { anyOf: [{ $ref: "#/properties/to" }] } },
    { patternProperties: { [email.pattern]: false } },
  ])("still refuses a pattern that decides how the value is judged: %j", (schema) => {
    expect(refusals(schema, skip)).toMatchObject([{ message: expect.stringMatching(/lookaround/) }]);
  });
});
