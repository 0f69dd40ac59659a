import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../../schemas/limits.ts";
import { parseStored } from "../../../src/lang/json/parse.ts";
import { canonicalJson, writeJson } from "../../../src/lang/json/write.ts";

const json = fc.jsonValue({ stringUnit: "binary", maxDepth: 4 });

describe("canonicalJson", () => {
  it("sorts keys by UTF-16 code unit, at every level", () => {
    expect(canonicalJson({ "\uffff": 1, "😀": 2, b: [{ z: 1, Z: 2 }], 10: 3, 9: 4 })).toBe(
      '{"10":3,"9":4,"b":[{"Z":2,"z":1}],"😀":2,"\uffff":1}',
    );
  });

  it("writes a double in its shortest form and a bigint exactly", () => {
    expect(canonicalJson([-0, 0.1, 1e-7, 1e20, 1e21, 2n ** 64n - 1n, -(2n ** 63n)])).toBe(
      "[0,0.1,1e-7,100000000000000000000,1e+21,18446744073709551615,-9223372036854775808]",
    );
  });

  it("escapes only what it must", () => {
    expect(canonicalJson('"\\/\n\u001f\u007f\u2028é')).toBe('"\\"\\\\/\\n\\u001f\u007f\u2028é"');
  });

  it("does not depend on the order of keys", () => {
    fc.assert(
      fc.property(fc.dictionary(fc.string(), json), (object) => {
        expect(canonicalJson(Object.fromEntries(Object.entries(object).reverse()))).toBe(canonicalJson(object));
      }),
      { seed: 1 },
    );
  });
});

describe("writeJson", () => {
  it("writes a large double so that it is not read back as an integer", () => {
    expect(writeJson([1e20, 2 ** 53, 2 ** 53 - 1])).toBe("[1e+20,9.007199254740992e+15,9007199254740991]");
  });

  it("writes the values that JSON.stringify does, in the same order", () => {
    fc.assert(
      fc.property(json, (value) => {
        expect(JSON.stringify(JSON.parse(writeJson(value)))).toBe(JSON.stringify(value));
      }),
      { seed: 2, numRuns: 500 },
    );
  });
});

describe.each([canonicalJson, writeJson])("%o", (write) => {
  const cycle: unknown[] = [];
  cycle.push({ cycle }, cycle);

  it("leaves out members that are undefined", () => {
    expect(write({ a: undefined, b: 1, c: undefined })).toBe('{"b":1}');
  });

  it("takes objects with no prototype or from another realm, and __proto__ as a key", () => {
    expect(write(Object.assign(Object.create(null), { a: 1 }))).toBe('{"a":1}');
    expect(write(runInNewContext("({ a: [1] })"))).toBe('{"a":[1]}');
    expect(write(parseStored('{"__proto__":1}'))).toBe('{"__proto__":1}');
  });

  it("takes the same object twice", () => {
    const shared = { a: 1 };
    expect(write([shared, shared])).toBe('[{"a":1},{"a":1}]');
  });

  it.each([
    ["NaN", Number.NaN, /not finite/],
    ["Infinity", Number.POSITIVE_INFINITY, /not finite/],
    ["undefined", undefined, /undefined/],
    ["undefined in an array", [undefined], /undefined/],
    ["a hole in an array", new Array(1), /undefined/],
    ["a function", { toJSON: () => 1 }, /function/],
    ["a symbol", Symbol(), /symbol/],
    ["a Date", new Date(0), /class/],
    ["a Map", new Map(), /class/],
    ["bytes", new Uint8Array(1), /class/],
    ["an instance", new (class {})(), /class/],
    ["a lone surrogate", "\ud800", /surrogate/],
    ["a lone surrogate in a key", { "\udc00": 1 }, /surrogate/],
    ["2^64", 2n ** 64n, /64 bits/],
    ["-2^63 - 1", -(2n ** 63n) - 1n, /64 bits/],
    ["a cycle", cycle, /cycle/],
  ])("refuses %s", (_, value, cause) => {
    expect(() => write(value)).toThrow(TypeError);
    expect(() => write(value)).toThrow(cause);
  });

  it("goes exactly as deep as parseStored", () => {
    const text = "[".repeat(2 * LIMITS.json_depth) + "]".repeat(2 * LIMITS.json_depth);
    expect(write(parseStored(text))).toBe(text);
    expect(() => write([parseStored(text)])).toThrow(/deeper/);
  });

  it("writes the same text again after parseStored has read it", () => {
    const integer = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 64n - 1n });
    const wholeDouble = fc.bigInt({ min: -(10n ** 21n), max: 10n ** 21n }).map(Number);
    fc.assert(
      fc.property(fc.array(fc.oneof(json, integer, wholeDouble)), (value) => {
        expect(write(parseStored(write(value)))).toBe(write(value));
      }),
      { seed: 3, numRuns: 300 },
    );
  });
});
