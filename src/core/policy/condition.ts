import type { CounterDeclaration, PolicyCondition } from "../../../schemas/policy.ts";
import type { EvaluationInput } from "../authority/input.ts";
import { trustOf } from "../authority/provenance.ts";
import { compileResourceTest } from "../resources/match.ts";
import type { DerivedResource } from "../resources/resource.ts";
import { compileMeter, toMillionths } from "./counters.ts";
import { compileFormula, failure, type Situation } from "./formula.ts";
import { join, negate, type Reduced } from "./truth.ts";

/** Evaluates all of a condition that needs no state. */
export type Reducer = (situation: Situation) => Reduced;

/** A condition as closures. The tree is kept, so that each node's value can be shown. */
export interface CompiledCondition {
  readonly source: PolicyCondition;
  readonly operands: readonly CompiledCondition[];
  readonly reduce: Reducer;
  /** If it is about particular resources: those of a call that make it true, or may. */
  readonly select?: ((situation: Situation) => DerivedResource[]) | undefined;
}

/** Compiles a published condition, whose leaves may ask about these counters. */
export function compileCondition(source: PolicyCondition, counters: readonly CounterDeclaration[]): CompiledCondition {
  const { all, any, not, resource } = source;
  if (not) {
    const operand = compileCondition(not, counters);
    return { source, operands: [operand], reduce: (situation) => negate(operand.reduce(situation)) };
  }
  const operands = (all ?? any ?? []).map((operand) => compileCondition(operand, counters));
  if (resource) {
    const test = compileResourceTest(resource);
    const reduce: Reducer = ({ input }) => test(input.request.resources, input.context.workspace);
    const select = ({ input }: Situation) => test.select(input.request.resources, input.context.workspace);
    return { source, operands, reduce, select: resource.any && select };
  }
  if (operands.length === 0) return { source, operands, reduce: compileLeaf(source, counters) };
  return {
    source,
    operands,
    reduce: (situation) => join(all ? "all" : "any", operands, ({ reduce }) => reduce(situation)),
    select: selectorOf(all ? operands.filter((operand) => !operand.source.influence) : operands, all ? 1 : Infinity),
  };
}

/** An `any` of tests of resources is about what they find. So is an `all` of one such test and the session's influence. */
function selectorOf(operands: readonly CompiledCondition[], most: number): CompiledCondition["select"] {
  if (operands.length === 0 || operands.length > most || !operands.every(({ select }) => select)) return undefined;
  return (situation) => [...new Set(operands.flatMap(({ select }) => select?.(situation) ?? []))];
}

/** The predicates that are true when the call has one of the listed values. */
const MEMBERSHIPS = [
  ["capability", ({ request }) => request.tool.definition.capabilities],
  ["effect", ({ request }) => [request.tool.definition.effect]],
  ["risk", ({ request }) => [request.tool.definition.risk]],
  ["group", ({ context }) => context.subject.groups],
  ["assurance", ({ context }) => [context.assurance]],
  ["auth_method", ({ context }) => context.authMethods],
  ["mode", ({ context }) => [context.mode]],
] as const satisfies [keyof PolicyCondition, (input: EvaluationInput) => readonly (string | undefined)[]][];

function compileLeaf(leaf: PolicyCondition, counters: readonly CounterDeclaration[]): Reducer {
  const { expr, provenance, influence, counter } = leaf;
  if (expr) return compileTest(expr);
  if (provenance) return ({ input }) => provenance.trust.includes(trustOf(input.provenance, provenance.argument));
  if (influence) return () => ({ is: "influence", labels: influence });

  const declared = counter && counters.find(({ id }) => id === counter.id);
  if (declared) return compileComparison(counter, declared);

  for (const [predicate, held] of MEMBERSHIPS) {
    const wanted: readonly (string | undefined)[] | undefined = leaf[predicate];
    if (wanted) return ({ input }) => held(input).some((value) => wanted.includes(value));
  }
  throw new Error("A published condition has no predicate that this version knows.");
}

function compileTest(source: string): Reducer {
  const formula = compileFormula(source);
  return (situation) => {
    const read = formula(situation);
    if (read.is === "error") return read;
    return typeof read.value === "boolean" ? read.value : failure("Its expression is neither true nor false.");
  };
}

function compileComparison(
  { key, above, below }: NonNullable<PolicyCondition["counter"]>,
  counter: CounterDeclaration,
): Reducer {
  const meterOf = compileMeter(counter, key);
  const bound = toMillionths(above ?? below ?? 0);
  return (situation) => {
    const read = meterOf(situation);
    return read.is === "error" ? read : { is: above === undefined ? "below" : "above", meter: read.meter, bound };
  };
}
