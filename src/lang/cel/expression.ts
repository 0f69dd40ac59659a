import type { Json, JsonObject } from "../../../schemas/json.ts";
import type { Limit } from "../../../schemas/limits.ts";
import { Fault, type FaultCode } from "./fault.ts";
import { Meter, type Prepared } from "./meter.ts";
import { compile } from "./program.ts";
import { parse, quote } from "./syntax.ts";
import { toJson } from "./values.ts";

/** What an expression can read. Nothing here is copied or changed. */
export interface Bindings {
  args: JsonObject;
  facts: JsonObject;
  constants: JsonObject;
  subject: { id: string; groups: readonly string[]; attributes: JsonObject };
  tool: string;
  /** Milliseconds since 1970, which the expression sees as a timestamp. */
  now: number;
}

export type ExpressionResult = { ok: true; value: Json } | { ok: false; error: ExpressionError };

/** Why an expression has no value. The message may quote the expression, and never quotes data. */
export interface ExpressionError {
  code: FaultCode;
  message: string;
  limit?: Limit | undefined;
}

/** A compiled CEL expression, to be evaluated any number of times. */
export interface Expression {
  /** Which of the bindings it reads. */
  readonly variables: ReadonlySet<string>;
  /** Never throws. A timestamp comes back in RFC 3339, and a duration in seconds, such as `"90s"`. */
  evaluate(bindings: Bindings): ExpressionResult;
}

/**
 * Compiles a CEL expression. It is refused for its syntax, or for a variable or function that does not exist.
 *
 * @example
 * const compiled = compileExpression("args.amount > 100");
 * if (compiled.ok) compiled.expression.evaluate(bindings); // { ok: true, value: true }
 */
export function compileExpression(
  source: string,
): { ok: true; expression: Expression } | { ok: false; message: string } {
  const parsed = parse(source);
  if (!parsed.ok) return { ok: false, message: parsed.message };
  const program = compile(parsed.root);
  const prepared: Prepared = new Map();

  function evaluate(bindings: Bindings): ExpressionResult {
    const meter = new Meter(prepared);
    try {
      return { ok: true, value: toJson(program({ bindings, locals: [], meter }), meter) };
    } catch (error) {
      // Anything else comes from the engine, such as a full stack, and its message is not known to be free of data.
      const { code, words, node, limit } =
        error instanceof Fault ? error : new Fault("invalid_value", "cannot be evaluated");
      return { ok: false, error: { code, message: `${node ? quote(node) : "The expression"} ${words}.`, limit } };
    }
  }

  return { ok: true, expression: { variables: new Set([...parsed.root.reads].map(String)), evaluate } };
}
