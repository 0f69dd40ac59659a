import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../../schemas/limits.ts";
import { parseIntact, parseJson, parseStored } from "../../../src/lang/json/parse.ts";

const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);

function refusal(text: string) {
  const result = parseJson(text);
  return result.ok ? undefined : result.error;
}

describe("parseJson", () => {
  it("reads every kind of value, with space between tokens", () => {
    expect(parseJson(' {\t"a" : [ 1 , -2.5E+1, true,false ,null ],\r\n"b":{ }, "c":"\\u00e9\\n\\"😀" } ')).toEqual({
      ok: true,
      value: { a: [1, -25, true, false, null], b: {}, c: 'é\n"😀' },
    });
  });

  it.each([
    ...["", " ", "\ufeff{}", "\u00a01", "{} {}", "// note\n1", "tru", "True", "NaN", "Infinity"],
    ...["[1,]", "[,1]", "[1 2]", "[1", '{"a":1,}', "{a:1}", '{"a" 1}', '{"a":1', "[}"],
    ...["01", "-", "+1", ".5", "1.", "1e", "1e+", "1e+-1", "0x10"],
    ...["'a'", '"a', '"a\\', '"a\\"', '"\\x41"', '"\\u12"', '"a\nb"', '"\u0000"'],
  ])("refuses %j as bad syntax", (text) => {
    expect(refusal(text)?.code).toBe("syntax");
  });

  it("says what it expected, and where", () => {
    expect(refusal('{"a" 1}')).toEqual({ code: "syntax", message: "Expected a colon.", offset: 5 });
  });

  it("refuses a repeated key, however it is spelled", () => {
    expect(refusal('{"to":"a","t\\u006f":"b"}')).toMatchObject({ code: "duplicate_key", offset: 10 });
    expect(refusal('{"__proto__":1,"__proto__":1}')?.code).toBe("duplicate_key");
    expect(refusal('{"a":{"a":1},"toString":[{"a":1},{"a":1}]}')).toBeUndefined();
  });

  it.each(['"\\ud800"', '"\\udc00\\ud800"', '"\ud800"', '"\ud83d\\ude00"', '"\\ud83d\ude00"', '{"\\udfff":1}'])(
    "refuses the lone surrogate in %j",
    (text) => {
      expect(refusal(text)?.code).toBe("lone_surrogate");
    },
  );

  it("joins an escaped surrogate pair", () => {
    expect(parseJson('"\\ud83d\\ude00"')).toEqual({ ok: true, value: "😀" });
  });

  it.each([
    ["9007199254740991", 9007199254740991],
    ["-9007199254740991", -9007199254740991],
    ["9007199254740992", 9007199254740992n],
    ["-9007199254740993", -9007199254740993n],
    ["18446744073709551615", 2n ** 64n - 1n],
    ["-9223372036854775808", -(2n ** 63n)],
    ["9007199254740993.0", 2 ** 53],
    ["1e20", 1e20],
  ])("reads %s as %o", (text, value) => {
    expect(parseJson(text)).toEqual({ ok: true, value });
  });

  it("refuses integers beyond 64 bits and numbers beyond a double", () => {
    for (const text of ["18446744073709551616", "-9223372036854775809", "1e309", "-1e309", "9".repeat(1_000_000)]) {
      expect(refusal(text)?.code).toBe("number_out_of_range");
    }
  });

  it("allows nesting up to the limit and no further", () => {
    expect(refusal(nested(LIMITS.json_depth))).toBeUndefined();
    expect(refusal(nested(LIMITS.json_depth + 1))).toMatchObject({ code: "too_deep", offset: LIMITS.json_depth });
    expect(refusal('{"a":'.repeat(100_000))?.code).toBe("too_deep");
  });

  it("keeps __proto__ as an ordinary key", () => {
    const result = parseJson('{"__proto__":{"admin":true}}');
    if (!result.ok) expect.unreachable();
    expect(Object.getPrototypeOf(result.value)).toBe(Object.prototype);
    expect(Object.entries(result.value ?? {})).toEqual([["__proto__", { admin: true }]]);
  });

  it.each(["hunter2", '{"hunter2":1,"hunter2":2}', '"hunter2\\q"', '"hunter2\\ud800"', '["hunter2'])(
    "does not quote %j in its error",
    (text) => {
      expect(refusal(text)?.message).not.toContain("hunter2");
    },
  );

  it("reads what JSON.stringify wrote as JSON.parse does", () => {
    const exact = (_: string, value: unknown) => (typeof value === "number" && Math.abs(value) >= 2 ** 53 ? 0 : value);
    fc.assert(
      fc.property(fc.jsonValue({ stringUnit: "binary", maxDepth: 5 }), fc.nat(2), (value, indent) => {
        const text = JSON.stringify(value, exact, indent);
        expect(parseJson(text)).toEqual({ ok: true, value: JSON.parse(text) });
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe("parseStored", () => {
  it("reads an integer beyond 64 bits as a double", () => {
    expect(parseStored("[100000000000000000000,9007199254740993]")).toEqual([1e20, 9007199254740993n]);
  });

  it("allows twice the depth of a request", () => {
    expect(parseStored(nested(2 * LIMITS.json_depth))).toHaveLength(1);
    expect(() => parseStored(nested(2 * LIMITS.json_depth + 1))).toThrow(/deeper/);
  });

  it("throws on damaged text", () => {
    expect(() => parseStored('{"a":')).toThrow(SyntaxError);
  });
});

describe("parseIntact", () => {
  it.each([
    '{"maximum":9007199254740991,"minimum":-9007199254740991}',
    "[9007199254740992,-9007199254740993,18446744073709551615,100000000000000000000]",
    '[0.30000000000000004,9.007199254740994e+15,"12345678901234567890"]',
    "9007199254740993",
    '{"__proto__":{"a":1}}',
  ])("reads %s as parseStored does", (text) => {
    expect(parseIntact(text)).toStrictEqual(parseStored(text));
  });

  it("rounds no integer", () => {
    fc.assert(
      fc.property(fc.jsonValue(), fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n), (value, integer) => {
        const text = `[${JSON.stringify(value)},${integer}]`;
        expect(parseIntact(text)).toEqual(parseStored(text));
      }),
    );
  });
});
