import type { Json, JsonObject } from "../../../schemas/json.ts";
import { LIMITS, type Limit, type LimitName, limit, pastLimit } from "../../../schemas/limits.ts";
import { type Bindings, compileExpression } from "../../lang/cel/expression.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import type { EvaluationInput } from "../authority/input.ts";
import type { Evaluated, Failed } from "./truth.ts";

/** One call, as conditions and counters see it. */
export interface Situation {
  readonly input: EvaluationInput;
  readonly bindings: Bindings;
}

export function failure(message: string, passed?: Limit): Failed {
  return { is: "error", code: "evaluation_error", message, limit: passed };
}

/** The failure of `what` for passing a limit. */
export function excess(what: string, name: LimitName): Failed {
  return failure(`${what} ${pastLimit(name)}.`, limit(name));
}

/** Compiles a published expression. Its failure says whether the host's facts would have helped. */
export function compileFormula(source: string): (situation: Situation) => Evaluated<{ value: Json }> {
  const compiled = compileExpression(source);
  if (!compiled.ok) throw new Error(`A stored expression cannot be evaluated by this version. ${compiled.message}`);
  const { expression } = compiled;

  return ({ input, bindings }) => {
    const result = expression.evaluate(bindings);
    if (result.ok) return result;
    if (input.facts === undefined && expression.variables.has("facts")) {
      return { is: "error", code: "facts_required", message: "It needs facts, which only the host can send." };
    }
    return failure(result.error.message, result.error.limit);
  };
}

/** Compiles the values that a rule shows to its approvers. */
export function compileShown(
  sources: Readonly<Record<string, string>>,
): (situation: Situation) => Evaluated<{ values: JsonObject }> {
  const formulas = Object.entries(sources).map(([label, source]) => [label, compileFormula(source)] as const);
  return (situation) => {
    const values: Record<string, Json> = {};
    for (const [label, formula] of formulas) {
      const read = formula(situation);
      if (read.is === "error") return read;
      values[label] = read.value;
    }
    const fits = jsonBytes(values) <= LIMITS.shown_bytes;
    return fits ? { values } : excess("What it shows", "shown_bytes");
  };
}
