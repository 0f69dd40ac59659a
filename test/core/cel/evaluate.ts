import type { Json, JsonObject } from "../../../schemas/json.ts";
import { type Bindings, compileExpression, type ExpressionResult } from "../../../src/lang/cel/expression.ts";

const DEFAULTS: Bindings = {
  args: {},
  facts: {},
  constants: {},
  subject: { id: "ada", groups: ["finance"], attributes: {} },
  tool: "payments.transfer",
  now: Date.parse("2026-03-08T07:30:00Z"),
};

export function evaluate(source: string, bindings: Partial<Bindings> = {}): ExpressionResult {
  const compiled = compileExpression(source);
  if (!compiled.ok) throw new Error(compiled.message);
  return compiled.expression.evaluate({ ...DEFAULTS, ...bindings });
}

/** An expression's value, or the code of its error as `{ error }`. */
export function outcome(source: string, args: JsonObject = {}, others: Partial<Bindings> = {}): Json {
  const result = evaluate(source, { args, ...others });
  return result.ok ? result.value : { error: result.error.code };
}

export const MISSING = { error: "missing_field" };
export const WRONG_TYPE = { error: "wrong_type" };
export const INVALID = { error: "invalid_value" };
export const TOO_COSTLY = { error: "too_costly" };
