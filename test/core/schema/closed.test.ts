import { describe, expect, it } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { accepts, conditional, validator } from "./compiled.ts";

const a = { properties: { a: { type: "integer" } } };
const b = { properties: { b: { type: "integer" } } };

describe("an object whose schema lists properties", () => {
  it("may have no other key, unless the tool is open", () => {
    expect(accepts(a, { a: 1 })).toBe(true);
    expect(accepts(a, { a: 1, b: 1 })).toBe(false);
    expect(accepts({ properties: {} }, { a: 1 })).toBe(false);
    expect(accepts(a, { a: 1, b: 1 }, { open: true })).toBe(true);
  });

  it("is opened by additionalProperties, in any schema that applies", () => {
    expect(accepts({ ...a, additionalProperties: true }, { b: 1 })).toBe(true);
    expect(accepts({ allOf: [a, { additionalProperties: { type: "integer" } }] }, { b: 1 })).toBe(true);
  });

  it("may have the keys that required and patternProperties name", () => {
    const schema = { ...a, required: ["b"], patternProperties: { "^x-": true } };
    expect(accepts(schema, { b: 1, "x-c": 1 })).toBe(true);
    expect(accepts(schema, { b: 1, c: 1 })).toBe(false);
  });

  it("pools the names from allOf and $ref, at every level", () => {
    const schema: Json = {
      allOf: [{ properties: { in: a } }, { $ref: "#/$defs/b" }],
      $defs: { b: { properties: { in: b } } },
    };
    expect(accepts(schema, { in: { a: 1, b: 1 } })).toBe(true);
    expect(validator(schema)({ in: { c: 1 } })).toEqual({
      path: "/in/*",
      keyword: "additionalProperties",
      message: 'is not an allowed property (allowed: "a", "b").',
    });
  });

  it("takes names only from the branches that it fits", () => {
    expect(accepts({ anyOf: [a, b] }, { a: 1, b: 1 })).toBe(true);
    expect(accepts({ anyOf: [a, b] }, { a: 1, b: "unchecked" })).toBe(false);
    expect(accepts({ oneOf: [a, { required: ["z"], additionalProperties: true }] }, { a: 1, b: 1 })).toBe(false);
  });

  it("takes names from whichever of then and else applies", () => {
    const schema = { properties: { on: true }, ...conditional({ required: ["on"] }, a, b) };
    const values: Json[] = [{ on: 1, a: 1 }, { on: 1, b: 1 }, { a: 1 }, { b: 1 }];
    expect(values.map((value) => accepts(schema, value))).toEqual([true, false, false, true]);
  });

  it("is closed inside arrays and maps", () => {
    expect(validator({ prefixItems: [b], items: a })([{ b: 1 }, { b: 1 }])?.path).toBe("/1/*");
    expect(validator({ additionalProperties: a })({ key: { b: 1 } })?.path).toBe("/*/*");
    expect(validator({ patternProperties: { "^k": a } })({ key: { b: 1 } })?.path).toBe("/*/*");
  });
});

describe("closing", () => {
  it("leaves alone an object with no listed properties", () => {
    expect(accepts({ properties: { data: { type: "object" } } }, { data: { any: { thing: 1 } } })).toBe(true);
  });

  it("does not let an extra key escape not, if or oneOf", () => {
    const value = { a: 1, b: 1 };
    const open = { additionalProperties: true };
    expect(accepts({ ...open, not: a }, value)).toBe(false);
    expect(accepts({ ...open, ...conditional(a, false) }, value)).toBe(false);
    expect(accepts({ oneOf: [a, open] }, value)).toBe(false);
  });

  it("takes no names from not or if", () => {
    expect(accepts({ ...a, not: b }, { b: "text" })).toBe(false);
    expect(accepts({ ...a, if: b }, { b: 1 })).toBe(false);
  });
});
