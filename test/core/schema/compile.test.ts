import { describe, expect, it } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { compileSchema } from "../../../src/lang/schema/compile.ts";
import { ENFORCED } from "../../../src/lang/schema/read.ts";
import { accepts, conditional, refusals, validator } from "./compiled.ts";

const DRAFT_07 = "http://json-schema.org/draft-07/schema#";
const DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema";

describe("the vocabulary", () => {
  it.each<[Json, Json, Json]>([
    [{ dependentRequired: { a: ["b"] } }, { a: 1, b: 2 }, { a: 1 }],
    [{ dependencies: { a: ["b"], c: { maxProperties: 1 } } }, { c: 1 }, { c: 1, b: 1 }],
    [{ properties: { a: {} }, dependentSchemas: { a: { properties: { b: {} } } } }, { a: 1, b: 2 }, { b: 2 }],
    [{ contains: { const: 1 }, minContains: 2, maxContains: 2 }, [1, 0, 1], [1, 1, 1]],
    [{ items: [true], additionalItems: { type: "string" } }, [1, "a"], [1, 2]],
    [{ allOf: [{ prefixItems: [true] }], unevaluatedItems: false }, [1], [1, 2]],
    [{ properties: { a: {} }, unevaluatedProperties: { type: "string" } }, { a: 1, b: "" }, { b: 1 }],
    [{ unevaluatedProperties: { properties: { a: {} } } }, { x: { a: 1 } }, { x: { b: 1 } }],
    [{ $schema: "http://json-schema.org/draft-04/schema#", minimum: 1, exclusiveMinimum: true }, 2, 1],
    [{ maximum: 1, exclusiveMaximum: false }, 1, 2],
    [{ items: { $ref: "#text" }, definitions: { a: { $id: "#text", type: "string" } } }, ["a"], [1]],
    [
      {
        $schema: "https://json-schema.org/draft/2019-09/schema",
        $recursiveAnchor: true,
        $ref: "tree",
        maxItems: 1,
        $defs: { tree: { $id: "tree", $recursiveAnchor: true, items: { $recursiveRef: "#" } } },
      },
      [[[]]],
      [[[], []]],
    ],
  ])("enforces %j", (schema, good, bad) => {
    expect([accepts(schema, good), accepts(schema, bad)]).toEqual([true, false]);
  });

  it("says which property needs another", () => {
    expect(validator({ dependentRequired: { a: ["b"] } })({ a: 1 })?.message).toBe(
      'must have the property "b" when "a" is given.',
    );
  });

  it("lists every error, each with its place", () => {
    const errors = refusals({ properties: { "a/b": { minContains: -1 }, c: { minimum: "1" } }, dependencies: 1 });
    expect(errors.map(({ path }) => path)).toEqual([
      "/dependencies",
      "/properties/a~1b/minContains",
      "/properties/c/minimum",
    ]);
  });

  it("does not take a property's name, a constant or an unused definition for a keyword", () => {
    const schema = { properties: { contains: { const: { $ref: "#/nowhere" } } }, $defs: { unused: { contains: 1 } } };
    expect(accepts(schema, { contains: { $ref: "#/nowhere" } })).toBe(true);
  });

  it("enforces neither annotations, formats nor vendor keys", () => {
    const schema = { title: "To", format: "email", deprecated: true, "x-order": 1, enumNames: [] };
    expect(compileSchema(schema)).toMatchObject({ ok: true, warnings: [] });
    expect(accepts(schema, "not an address")).toBe(true);
  });

  it("never applies a default", () => {
    expect(accepts({ properties: { a: { default: 1 } }, required: ["a"] }, Object.freeze({}))).toBe(false);
  });

  it("warns of a key that looks like a misspelt keyword", () => {
    expect(compileSchema({ maxlength: 3 })).toMatchObject({
      ok: true,
      warnings: [{ path: "/maxlength", message: 'This key is not enforced. Did you mean "maxLength"?' }],
    });
  });
});

describe("a malformed schema", () => {
  it.each([...ENFORCED].filter((keyword) => keyword !== "const"))("is refused when %s is null", (keyword) => {
    expect(refusals({ [keyword]: null })).toMatchObject([{ path: `/${keyword}`, keyword }]);
  });

  it.each<[string, Json]>([
    ["type", "text"],
    ["type", []],
    ["exclusiveMinimum", true],
    ["multipleOf", 0],
    ["minLength", -1],
    ["maxItems", 1.5],
    ["required", true],
    ["required", [1]],
    ["properties", { a: "string" }],
    ["anyOf", []],
    ["oneOf", [[]]],
  ])("is refused when %s is %j", (keyword, value) => {
    expect(refusals({ [keyword]: value })).toMatchObject([{ keyword }]);
  });

  it("is refused when it is not a schema, or not JSON", () => {
    expect(refusals("object")).toMatchObject([{ message: "A schema must be an object or a boolean." }]);
    expect(refusals({ enum: [Number.NaN] })[0]?.message).toMatch(/not finite/);
  });
});

describe("dialects", () => {
  it("refuses any before draft-04", () => {
    expect(refusals({ $schema: "http://json-schema.org/draft-03/schema#" })).toMatchObject([{ keyword: "$schema" }]);
  });

  it("reads an array under items as a tuple, unless the schema is 2020-12", () => {
    const items = [{ type: "string" }, { type: "integer" }];
    expect(accepts({ $schema: DRAFT_07, items }, ["a", 1, null])).toBe(true);
    expect(accepts({ items }, ["a", "b"])).toBe(false);
    expect(refusals({ $schema: DRAFT_2020, items })).toMatchObject([{ keyword: "items" }]);
    expect(refusals({ items, prefixItems: items })).toMatchObject([{ keyword: "items" }]);
  });

  it("refuses prefixItems in draft-07, which would ignore it", () => {
    expect(refusals({ $schema: DRAFT_07, prefixItems: [true] })).toMatchObject([{ keyword: "prefixItems" }]);
  });

  it("enforces the siblings of $ref, and refuses them in draft-07", () => {
    const reference = { definitions: { text: { type: "string" } }, $ref: "#/definitions/text" };
    expect(accepts({ ...reference, maxLength: 1 }, "ab")).toBe(false);
    expect(refusals({ ...reference, maxLength: 1, $schema: DRAFT_07 })).toMatchObject([{ keyword: "$ref" }]);
    expect(accepts({ ...reference, description: "Text", $schema: DRAFT_07 }, 1)).toBe(false);
  });
});

describe("references", () => {
  it("may recur through items and properties", () => {
    const tree = { type: "object", properties: { children: { items: { $ref: "#" } } } };
    expect(accepts(tree, { children: [{ children: [{}] }] })).toBe(true);
    expect(accepts(tree, { children: [{ children: [1] }] })).toBe(false);
  });

  it("may be escaped, index an array, or start with the document's $id", () => {
    const $defs = { "a/b c": { anyOf: [{ type: "null" }] } };
    for (const $ref of ["#/$defs/a~1b%20c", "#/$defs/a~1b c/anyOf/0", "urn:tool#/$defs/a~1b c"]) {
      expect([null, 1].map((value) => accepts({ $id: "urn:tool", $defs, $ref }, value))).toEqual([true, false]);
    }
  });

  it.each(["https://example.com/a.json", "#anchor", "#/$defs/b", "#/constructor", "#/allOf/length", "#/%", "#/title"])(
    "refuses %s",
    ($ref) => {
      expect(refusals({ title: "A", allOf: [true], $defs: { a: true }, $ref })).toMatchObject([{ keyword: "$ref" }]);
    },
  );

  it("start from the nearest $id", () => {
    const $defs = { a: true, inner: { $id: "urn:inner", $defs: { a: false }, items: { $ref: "#/$defs/a" } } };
    for (const $ref of ["#/$defs/inner", "#/$defs/inner/items", "urn:inner"]) {
      expect(accepts({ $defs, $ref }, [1])).toBe(false);
    }
  });

  it("are refused where two different schemas have the name", () => {
    const twice = (type: string) => ({ $ref: "a", $defs: { a: { $id: "a", type: "null" }, b: { $id: "a", type } } });
    expect(accepts(twice("null"), null)).toBe(true);
    expect(refusals(twice("string"))).toMatchObject([{ keyword: "$ref" }]);
  });

  it.each<Json>([
    { $ref: "#" },
    { anyOf: [{ type: "null" }, { $ref: "#" }] },
    { not: { $ref: "#" } },
    conditional(true, { $ref: "#" }),
    { items: { $ref: "#/$defs/a" }, $defs: { a: { $ref: "#/$defs/b" }, b: { allOf: [{ $ref: "#/$defs/a" }] } } },
  ])("are refused when they loop over one value: %j", (schema) => {
    const [error] = refusals(schema);
    expect(error?.message).toMatch(/leads back to itself/);
    expect(error?.path).toMatch(/\/\$ref$/);
  });
});
