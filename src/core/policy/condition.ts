import type { PolicyCondition } from "../../../schemas/policy.ts";
import type { EvaluationInput } from "../authority/input.ts";
import { trustOf } from "../authority/provenance.ts";
import { type Bindings, compileExpression } from "./cel/expression.ts";
import { join, negate, type Reduced, type Truth } from "./truth.ts";

/** One call, as conditions see it. */
export interface Situation {
  readonly input: EvaluationInput;
  readonly bindings: Bindings;
}

/** Evaluates all of a condition that needs no state. */
export type Reducer = (situation: Situation) => Reduced;

/** Compiles a published condition into closures. */
export function compileCondition(condition: PolicyCondition): Reducer {
  const { all, any, not, provenance, influence, expr } = condition;
  if (all) return compileJoin("all", all);
  if (any) return compileJoin("any", any);
  if (not) {
    const operand = compileCondition(not);
    return (situation) => negate(operand(situation));
  }
  if (influence) return () => ({ is: "influence", labels: influence });
  if (provenance) return ({ input }) => provenance.trust.includes(trustOf(input.provenance, provenance.argument));
  if (expr) return compileTest(expr);

  for (const [predicate, held] of MEMBERSHIPS) {
    const wanted: readonly (string | undefined)[] | undefined = condition[predicate];
    if (wanted) return ({ input }) => held(input).some((value) => wanted.includes(value));
  }
  throw new Error("A published condition has no predicate that this version knows.");
}

/** The predicates that are true when the call has one of the listed values. */
const MEMBERSHIPS = [
  ["capability", ({ need }) => need.capabilities],
  ["effect", ({ request }) => [request.tool.definition.effect]],
  ["risk", ({ request }) => [request.tool.definition.risk]],
  ["group", ({ context }) => context.subject.groups],
  ["assurance", ({ context }) => [context.assurance]],
  ["auth_method", ({ context }) => context.authMethods],
  ["mode", ({ context }) => [context.mode]],
] as const satisfies [keyof PolicyCondition, (input: EvaluationInput) => readonly (string | undefined)[]][];

function compileJoin(is: "all" | "any", conditions: readonly PolicyCondition[]): Reducer {
  const operands = conditions.map(compileCondition);
  return (situation) => join(is, operands, (operand) => operand(situation));
}

function compileTest(source: string): (situation: Situation) => Truth {
  const compiled = compileExpression(source);
  if (!compiled.ok) throw new Error("A published expression no longer compiles.");
  const { expression } = compiled;

  return ({ input, bindings }) => {
    const result = expression.evaluate(bindings);
    if (result.ok && typeof result.value === "boolean") return result.value;
    if (input.facts === undefined && expression.variables.has("facts")) {
      return { is: "error", code: "facts_required", message: "It needs facts, which only the host can send." };
    }
    const message = result.ok ? "Its expression is neither true nor false." : result.error.message;
    return { is: "error", code: "evaluation_error", message };
  };
}
