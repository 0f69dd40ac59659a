import { describe, expect, it } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { parseStored } from "../../../src/lang/json/parse.ts";
import { accepts, validator } from "./compiled.ts";

describe("numbers", () => {
  it("compare exactly beyond 2^53", () => {
    const big = 9007199254740993n;
    expect(accepts({ type: "integer", minimum: big, maximum: big }, big)).toBe(true);
    expect(accepts({ maximum: 2 ** 53 }, big)).toBe(false);
    expect(accepts({ exclusiveMinimum: big - 1n }, big)).toBe(true);
    expect(accepts({ enum: [big - 1n, big + 1n] }, big)).toBe(false);
    expect(accepts({ const: [big] }, [big])).toBe(true);
    expect(accepts({ multipleOf: 2 }, big)).toBe(false);
    expect(accepts({ multipleOf: 3 }, big)).toBe(true);
    expect(accepts({ uniqueItems: true }, [big, big - 1n])).toBe(true);
  });

  it("mean what their canonical form spells, as a double or as a bigint", () => {
    const spelled = 1152921504606847000n;
    expect(accepts({ const: spelled, minimum: spelled, maximum: spelled }, 2 ** 60)).toBe(true);
    expect(accepts({ uniqueItems: true }, [1e18, 10n ** 18n])).toBe(false);
    expect(accepts({ uniqueItems: true }, [0, -0])).toBe(false);
  });

  it.each([
    [0.07, 0.01, true],
    [-19.99, 0.01, true],
    [0.075, 0.01, false],
    [0.1 + 0.2, 0.1, false],
    [3e-8, 1.5e-8, true],
    [1e308, 0.5, true],
    [1e308, 3, false],
    [5e-324, 1e308, false],
    [0, 1e308, true],
  ])("%d is a multiple of %d: %s", (value, multipleOf, expected) => {
    expect(accepts({ multipleOf }, value)).toBe(expected);
  });
});

describe("strings", () => {
  it("are measured in code points", () => {
    expect(accepts({ minLength: 2, maxLength: 2 }, "😀😀")).toBe(true);
    expect(accepts({ minLength: 2 }, "😀")).toBe(false);
    expect(accepts({ maxLength: 2 }, "a😀b")).toBe(false);
  });

  it("never equal the value that they spell", () => {
    expect(accepts({ enum: [1, null, []] }, "1")).toBe(false);
    expect(accepts({ enum: ["1", "null"] }, null)).toBe(false);
    expect(accepts({ uniqueItems: true }, ["1", 1, "[]", []])).toBe(true);
  });
});

describe("objects", () => {
  it("are equal whatever the order of their keys", () => {
    expect(accepts({ uniqueItems: true }, parseStored('[{"a":1,"b":2},{"b":2,"a":1}]'))).toBe(false);
  });

  it("have only their own keys, which may be any string", () => {
    expect(accepts({ required: ["toString"] }, {})).toBe(false);
    expect(accepts({ properties: {} }, { constructor: 1 })).toBe(false);
    const schema = parseStored('{"properties":{"__proto__":{"type":"null"}}}');
    expect(accepts(schema, parseStored('{"__proto__":null}'))).toBe(true);
    expect(accepts(schema, parseStored('{"__proto__":{}}'))).toBe(false);
  });
});

describe("an error", () => {
  const shapes: Json = {
    oneOf: [
      { properties: { kind: { const: "circle" }, radius: { type: "number" } } },
      { properties: { kind: { const: "square" }, side: { type: "number" } } },
    ],
  };

  it.each<[Json, Json, string, string, string]>([
    [{ type: ["integer", "null"] }, 1.5, "", "type", "must be an integer or null."],
    [{ type: "string", enum: ["asc", "desc"] }, 1, "", "enum", 'must be one of "asc", "desc".'],
    [{ items: { exclusiveMinimum: 0 } }, [1, 0], "/1", "exclusiveMinimum", "must be greater than 0."],
    [
      { properties: { "a/b": { minLength: 1 } } },
      { "a/b": "" },
      "/a~1b",
      "minLength",
      "must have at least 1 character.",
    ],
    [{ pattern: "^#W" }, "W1", "", "pattern", 'must match the pattern "^#W".'],
    [{ required: ["a", "b", "c"] }, { b: 1 }, "", "required", 'must have the properties "a", "c".'],
    [{ uniqueItems: true }, [1, 2, 1], "/2", "uniqueItems", "must differ from every earlier item."],
    [{ prefixItems: [true], items: false }, [1, 2], "/1", "false", "is not allowed."],
    [{ not: { enum: ["main"] } }, "main", "", "not", 'must not be any of "main".'],
    [{ oneOf: [true, true] }, 1, "", "oneOf", "must fit exactly one alternative, but fits several."],
    [{ additionalProperties: { type: "null" } }, { a: 1 }, "/*", "type", "must be null."],
    [{ propertyNames: { const: "a" } }, { b: 1 }, "/*", "propertyNames", 'has a name that must be "a".'],
  ])("for %j says what is wanted", (schema, value, path, keyword, message) => {
    expect(validator(schema)(value)).toEqual({ path, keyword, message });
  });

  it("for an unknown key lists the allowed ones", () => {
    const schema = { properties: { a: true, b: true }, patternProperties: { "^x-": true } };
    const error = {
      path: "/*",
      keyword: "additionalProperties",
      message: 'is not an allowed property (allowed: "a", "b", and names that match "^x-").',
    };
    expect(validator(schema)({ c: 1 })).toEqual(error);
    expect(validator({ ...schema, additionalProperties: false })({ c: 1 })).toEqual(error);
  });

  it("in a union comes from the branch that the value is meant for", () => {
    expect(validator(shapes)({ kind: "square", side: "2" })).toMatchObject({ path: "/side", keyword: "type" });
    expect(validator({ anyOf: [{ type: "null" }, { maximum: 1 }] })(2)?.message).toBe("must be at most 1.");
  });

  it("in a union otherwise gives each alternative", () => {
    expect(validator({ anyOf: [{ type: "null" }, shapes] })({ kind: "oval" })?.message).toBe(
      'fits no alternative: /kind must be "circle"; or /kind must be "square".',
    );
    expect(validator({ anyOf: [{ type: "null" }, { type: "string" }] })(1)?.message).toBe(
      "fits no alternative: it must be null; or it must be a string.",
    );
  });

  it("is short, however long the schema", () => {
    const names = Array.from({ length: 1000 }, (_, index) => `${index}${"😀".repeat(100)}`);
    const schemas: Json[] = [{ enum: names }, { required: names }, { anyOf: names.map((name) => ({ const: name })) }];
    for (const schema of schemas) {
      const message = validator(schema)({})?.message;
      expect(message?.length).toBeLessThanOrEqual(600);
      expect(message?.isWellFormed()).toBe(true);
    }
  });
});
