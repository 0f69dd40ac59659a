import { expect } from "vitest";
import type { Json } from "../../../schemas/json.ts";
import { compileSchema, type SchemaOptions, type SchemaValidator } from "../../../src/lang/schema/compile.ts";
import type { SchemaIssue } from "../../../src/lang/schema/node.ts";

/** The validator of a schema that must compile. */
export function validator(schema: Json, options?: SchemaOptions): SchemaValidator {
  const compiled = compileSchema(schema, options);
  return compiled.ok ? compiled.validate : expect.unreachable(JSON.stringify(compiled.errors));
}

export function accepts(schema: Json, value: Json, options?: SchemaOptions): boolean {
  return validator(schema, options)(value) === undefined;
}

/** The errors of a schema that must be refused. */
export function refusals(schema: Json, options?: SchemaOptions): SchemaIssue[] {
  const compiled = compileSchema(schema, options);
  return compiled.ok ? expect.unreachable("The schema compiled.") : compiled.errors;
}

export function conditional(condition: Json, whenTrue: Json, whenFalse: Json = true): Record<string, Json> {
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword.
  return { if: condition, then: whenTrue, else: whenFalse };
}
