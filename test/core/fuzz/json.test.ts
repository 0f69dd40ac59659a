import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, parseStored } from "../../../src/lang/json/parse.ts";
import { canonicalJson, writeJson } from "../../../src/lang/json/write.ts";
import { one, PATIENCE, perhapsMutated, repeated, runs, sequence } from "../../fuzzing.ts";

const TOKEN = /"(?:\\.|[^"\\])*"|-?\d[\d.eE+-]*|\w+|./gs;
const PIECES = [
  ...'{}[],:"\\/ \t\n\f\0\u00a0\ufeff+-.eE09u',
  "\ud83d",
  "\ude00",
  "\\ud83d",
  "\\udc00",
  '"a":1,',
  "e999",
];

const space = one("", "", "", " ", "\r\n\t");
const character = one(
  ..."ab é😀\u007f\u2028\uffff",
  ...String.raw`\" \\ \/ \b \n \u0061 \u0000 \uD83D\ude00`.split(" "),
);
const string = sequence('"', fc.oneof(repeated(character, 3), one("a", "hunter2", "__proto__", "toString", "1")), '"');
const nearAnEdge = fc
  .tuple(one(0n, 2n ** 53n, 2n ** 63n, 2n ** 64n, 10n ** 21n), fc.bigInt(-2n, 2n))
  .map(([edge, offset]) => `${edge + offset}`.replace("-", ""));
const number = sequence(
  one("", "-"),
  nearAnEdge,
  one("", "", ".0", ".25"),
  one("", "", "", "e0", "E+2", "e-400", "e308"),
);

const { value } = fc.letrec((tie) => ({
  value: sequence(space, fc.oneof({ maxDepth: 4 }, tie("scalar"), tie("array"), tie("object")), space),
  scalar: fc.oneof(string, number, one("true", "false", "null")),
  array: sequence("[", repeated(tie("value"), 3, ","), space, "]"),
  object: sequence("{", repeated(sequence(space, string, space, ":", tie("value")), 3, ","), space, "}"),
}));
const texts = perhapsMutated(value, PIECES, TOKEN);

/** Every reason to refuse a text, found with `JSON.parse` and a look at each token. */
function faultsOf(text) {
  let members = 0;
  try {
    JSON.parse(text, function (_, each) {
      if (!Array.isArray(this)) members++;
      return each;
    });
  } catch {
    return ["syntax"];
  }
  const tokens = text.match(TOKEN);
  const isBroken = (token) => token.startsWith('"') && !(token.isWellFormed() && JSON.parse(token).isWellFormed());
  const overflows = (token) =>
    /^-?\d+$/.test(token) ? BigInt(token) >= 2n ** 64n || BigInt(token) < -(2n ** 63n) : Math.abs(token) === Infinity;
  return [
    // The reviver also sees the whole value as a member.
    tokens.filter((token) => token === ":").length > members - 1 && "duplicate_key",
    tokens.some(isBroken) && "lone_surrogate",
    tokens.some(overflows) && "number_out_of_range",
  ].filter(Boolean);
}

const asDoubles = (json) => JSON.stringify(json, (_, each) => (typeof each === "bigint" ? Number(each) : each));

test("strict JSON is JSON.parse, less what two parsers might read differently", PATIENCE, () => {
  const seen = new Set();
  const agrees = (text) => {
    const [{ ok, value, error }, faults] = [parseJson(text), faultsOf(text)];
    seen.add(error?.code);
    expect(ok).toBe(faults.length === 0);
    if (ok) expect(asDoubles(value)).toBe(asDoubles(JSON.parse(text)));
    // Another fault may come before the one in the syntax.
    else if (!faults.includes("syntax")) expect(faults).toContain(error.code);
  };
  fc.assert(fc.property(texts, agrees), runs(2000));
  expect(seen).toEqual(new Set([undefined, "syntax", "duplicate_key", "lone_surrogate", "number_out_of_range"]));
});

test("an error points into the text, and says nothing of what is there", PATIENCE, () => {
  const isDiscreet = (text) => {
    const { error } = parseJson(text);
    fc.pre(error !== undefined);
    expect(error.message).toMatch(/^(Expected|An?) ([a-z, ]|64)+\.$/);
    expect(error.offset).toBeLessThanOrEqual(text.length);
  };
  fc.assert(fc.property(texts, isDiscreet), runs(500));
});

test("what was read is written and read back unchanged, and has one canonical form", PATIENCE, () => {
  const survives = (text) => {
    const { ok, value } = parseJson(text);
    fc.pre(ok);
    const [written, canonical] = [writeJson(value), canonicalJson(value)];
    expect(writeJson(parseJson(written).value)).toBe(written);
    expect(canonicalJson(parseJson(written).value)).toBe(canonical);
    expect(canonicalJson(parseStored(canonical))).toBe(canonical);
    expect(canonicalJson(JSON.parse(canonical))).toBe(canonicalJson(JSON.parse(text)));
  };
  fc.assert(fc.property(texts, survives), runs(500));
});
