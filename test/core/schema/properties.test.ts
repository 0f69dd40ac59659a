import { Ajv } from "ajv";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { Json, JsonObject } from "../../../schemas/json.ts";
import { conditional, validator } from "./compiled.ts";

// Few names and small numbers, so that generated schemas and values often meet.
const name = fc.constantFrom("a", "b", "ab");
const count = fc.nat(3);
const number = fc.constantFrom(-1, 0, 0.5, 1, 2, 3);
const pattern = fc.constantFrom("^a", "b$", "^.$");
const type = fc.constantFrom("null", "boolean", "integer", "number", "string", "array", "object");

function jsonWith(text: fc.Arbitrary<string>): fc.Arbitrary<Json> {
  return fc.letrec<{ json: Json }>((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(number, text, fc.constantFrom(null, true, false, "", "😀")),
      fc.array(tie("json"), { maxLength: 3 }),
      fc.dictionary(text, tie("json"), { maxKeys: 3, noNullPrototype: true }),
    ),
  })).json;
}

const constant = jsonWith(name);
const keyword = (names: string, value: fc.Arbitrary<Json>) =>
  fc.tuple(fc.constantFrom(...names.split(" ")), value).map(([key, value]): JsonObject => ({ [key]: value }));

const { schema } = fc.letrec<{ schema: Json; leaf: JsonObject; applicator: JsonObject }>((tie) => {
  const merged = (part: fc.Arbitrary<JsonObject>) =>
    fc.array(part, { minLength: 1, maxLength: 3 }).map((parts): Json => Object.assign({}, ...parts));
  const inner = fc.oneof({ arbitrary: tie("schema"), weight: 5 }, { arbitrary: fc.constant({ $ref: "#" }), weight: 1 });
  return {
    schema: fc.oneof(
      { maxDepth: 3 },
      { arbitrary: fc.oneof(fc.boolean(), tie("leaf"), merged(tie("leaf"))), weight: 1 },
      { arbitrary: merged(fc.oneof(tie("leaf"), tie("applicator"), tie("applicator"))), weight: 2 },
    ),
    leaf: fc.oneof(
      keyword("type", fc.oneof(type, fc.uniqueArray(type, { minLength: 1 }))),
      keyword("const", constant),
      keyword("enum", fc.array(constant, { minLength: 1, maxLength: 3 })),
      keyword("minimum maximum exclusiveMinimum exclusiveMaximum", number),
      keyword("multipleOf", fc.constantFrom(0.5, 1, 2)),
      keyword("minLength maxLength minItems maxItems minProperties maxProperties", count),
      keyword("pattern", pattern),
      keyword("uniqueItems", fc.boolean()),
      keyword("required", fc.uniqueArray(name, { maxLength: 2 })),
    ),
    applicator: fc.oneof(
      keyword("properties", fc.dictionary(name, inner, { maxKeys: 2 })),
      keyword("patternProperties", fc.dictionary(pattern, inner, { maxKeys: 2 })),
      keyword("items additionalItems additionalProperties propertyNames", inner),
      keyword("dependencies", fc.dictionary(name, fc.oneof(tie("schema"), fc.uniqueArray(name)), { maxKeys: 2 })),
      keyword("items allOf anyOf oneOf", fc.array(tie("schema"), { minLength: 1, maxLength: 3 })),
      keyword("not", tie("schema")),
      fc.tuple(tie("schema"), tie("schema"), tie("schema")).map((parts) => conditional(...parts)),
    ),
  };
});

const values = fc.array(jsonWith(fc.oneof(name, name, fc.constant("hunter2"))), { minLength: 20, maxLength: 20 });

describe("on generated schemas and values", () => {
  it("an open schema agrees with Ajv", () => {
    // Draft-07, because the code that Ajv generates for 2020-12 throws on some of these schemas.
    const ajv = new Ajv({ strict: false, validateSchema: false, allErrors: true });
    fc.assert(
      fc.property(schema, values, (schema, values) => {
        const validate = validator(schema, { open: true });
        const oracle = ajv.compile(schema as object);
        expect(values.filter((value) => !validate(value))).toEqual(values.filter((value) => oracle(value)));
      }),
      { seed: 1, numRuns: 400 },
    );
  });

  it("a closed schema accepts only what the open one does", () => {
    fc.assert(
      fc.property(schema, values, (schema, values) => {
        const [closed, open] = [validator(schema), validator(schema, { open: true })];
        expect(values.filter((value) => !closed(value) && open(value))).toEqual([]);
      }),
      { seed: 2, numRuns: 400 },
    );
  });

  it("an error repeats no key or string that only the value has", () => {
    fc.assert(
      fc.property(schema, values, (schema, values) => {
        expect(JSON.stringify(values.map(validator(schema)))).not.toContain("hunter2");
      }),
      { seed: 3, numRuns: 400 },
    );
  });
});
