import { describe, expect, it } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { LIMITS, limit } from "../../../schemas/limits.ts";
import { accepts, refusals, validator } from "./compiled.ts";

const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));

/** Definitions that each lead to the next, and end in `false`. */
function chain(length: number, link: (next: Json) => Json): Record<string, Json> {
  const links = times(length, (index) => link({ $ref: `#/$defs/${index + 1}` }));
  return Object.fromEntries([...links, false].entries());
}

function nest(depth: number, wrap: (inner: Json) => Json, innermost: Json): Json {
  return depth === 0 ? innermost : wrap(nest(depth - 1, wrap, innermost));
}

describe("a schema", () => {
  it("may have as many subschemas as the limit, and no more", () => {
    const withNodes = (count: number) => ({ prefixItems: times(count - 1, () => ({ type: "null" })) });
    expect(accepts(withNodes(LIMITS.schema_nodes), [null])).toBe(true);
    expect(refusals(withNodes(LIMITS.schema_nodes + 1))).toMatchObject([{ keyword: "schema_nodes" }]);
  });

  it("may not chain references without end over one value", () => {
    const schema = { $defs: chain(10_000, (next) => next), $ref: "#/$defs/0" };
    expect(refusals(schema)).toMatchObject([{ keyword: "$ref", message: expect.stringMatching(/chained/) }]);
  });
});

describe("a value as large as a request", () => {
  it("passes as a list of unique records", () => {
    const record: Json = {
      type: "object",
      properties: {
        id: { type: "string", pattern: "^[0-9a-f]{8}-[0-9a-f]{4}$" },
        price: { type: "number", multipleOf: 0.01 },
        tags: { anyOf: [{ type: "null" }, { type: "array", items: { enum: ["new", "used"] } }] },
      },
      required: ["id", "price"],
    };
    const records = times(80_000, (index) => ({ id: "0123abcd-89ef", price: index / 100, tags: ["new"] }));
    expect(validator({ items: record, uniqueItems: true })(records)).toBeUndefined();
  });

  it("passes as a list of digits", () => {
    const digits = new Array(LIMITS.json_values).fill(0);
    expect(validator({ items: { type: "integer", minimum: 0 } })(digits)).toBeUndefined();
  });

  it("passes as one string with a pattern", () => {
    // As Zod writes it.
    const base64 = "^$|^(?:[0-9a-zA-Z+/]{4})*(?:(?:[0-9a-zA-Z+/]{2}==)|(?:[0-9a-zA-Z+/]{3}=))?$";
    expect(validator({ pattern: base64 })("A".repeat(LIMITS.call_body_bytes))).toBeUndefined();
  });
});

describe("a value as deep as a request", () => {
  it("passes a recursive tagged union", () => {
    const branch = (op: string) => ({ properties: { of: { $ref: "#" }, op: { const: op } } });
    const value = nest(LIMITS.json_depth, (of) => ({ of, op: "c" }), null);
    expect(validator({ anyOf: ["a", "b", "c"].map(branch) })(value)).toBeUndefined();
  });
});

describe("a validation is cut off", () => {
  it("when references multiply, even under not", () => {
    const schema = { $defs: chain(30, (next) => ({ anyOf: [next, next] })), not: { $ref: "#/$defs/0" } };
    expect(validator(schema)(1)).toMatchObject({ path: "", limit: limit("schema_steps") });
  });

  it("before a large pattern runs over a long string, and the next starts afresh", () => {
    const validate = validator({ pattern: "a[ab]{500}c" });
    expect(validate("ab".repeat(500_000))?.limit).toEqual(limit("schema_steps"));
    expect(validate(`${"a".repeat(501)}c`)).toBeUndefined();
  });

  it("before it can overflow the stack", () => {
    const schema = nest(50, (inner) => ({ allOf: [inner] }), { items: { $ref: "#" } });
    const value = nest(LIMITS.json_depth, (inner) => [inner], null);
    expect(validator(schema)(value)?.limit).toEqual(limit("schema_steps"));
  });
});
