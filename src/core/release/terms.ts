/** A condition and its expressions as one tree, in negation normal form: each `not` and `!` is pushed down to the leaves. */
import type { PolicyCondition } from "../../../schemas/policy.ts";
import { type Node, parse } from "../../lang/cel/syntax.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import type { Reporter } from "./findings.ts";

export type Term = { readonly op: "all" | "any"; readonly operands: readonly Term[] } | Leaf;

export interface Leaf {
  readonly op: "leaf";
  readonly condition: PolicyCondition;
  /** Where `condition` is an expression: the part of it that this leaf is. */
  readonly node?: Node;
  /** The value that it must have for the term to hold. */
  readonly outcome: boolean;
  readonly reporter: Reporter;
}

/** The term that holds when a condition comes out as `outcome`. No condition is always true. */
export function termOf(condition: PolicyCondition | undefined, reporter: Reporter, outcome = true): Term {
  if (!condition) return { op: outcome ? "all" : "any", operands: [] };
  if (condition.not) return termOf(condition.not, reporter.at("not"), !outcome);
  const key = condition.all ? "all" : "any";
  const operands = condition[key]?.map((operand, index) => termOf(operand, reporter.at(key, index), outcome));
  if (operands) return { op: (key === "all") === outcome ? "all" : "any", operands };

  const parsed = condition.expr === undefined ? undefined : parse(condition.expr);
  const leaf: Leaf = { op: "leaf", condition, outcome, reporter };
  return parsed?.ok ? termOfNode(parsed.root, leaf) : leaf;
}

function termOfNode(node: Node, leaf: Leaf): Term {
  if (node.op === "&&" || node.op === "||") {
    const operands = node.operands.map((operand) => termOfNode(operand, leaf));
    return { op: (node.op === "&&") === leaf.outcome ? "all" : "any", operands };
  }
  const [negated] = node.op === "call" && node.name === "!_" ? node.operands : [];
  return negated ? termOfNode(negated, { ...leaf, outcome: !leaf.outcome }) : { ...leaf, node };
}

export function leavesOf(term: Term): Leaf[] {
  return term.op === "leaf" ? [term] : term.operands.flatMap(leavesOf);
}

/** What must be so for a condition to be true: a quantity that has one of some values, or lies beyond a bound. */
export type Constraint =
  | { readonly of: string; readonly is: "among"; readonly values: readonly unknown[] }
  | { readonly of: string; readonly is: "above" | "below"; readonly bound: number; readonly strict: boolean };

/** Constraints are compared in pairs, and leaving some out can only miss a conflict. */
const MOST_CONSTRAINTS = 16;

/** What is so of every call for which a term holds. */
export function constraintsOf(term: Term): Constraint[] {
  if (term.op !== "leaf")
    return term.op === "all" ? term.operands.flatMap(constraintsOf).slice(0, MOST_CONSTRAINTS) : [];
  const { condition, node, outcome } = term;
  const { counter, mode, assurance, provenance } = condition;
  if (node) return constraintsOfNode(node, outcome);
  if (counter) {
    const { id, key = "", above, below = 0 } = counter;
    const of = `counter ${id} ${key}`;
    return [beyond(of, above === undefined ? "<" : ">", above ?? below, outcome), beyond(of, ">=", 0, true)];
  }
  const itself = among(canonicalJson(condition), [outcome]);
  if (outcome && mode) return [itself, among("mode", mode)];
  if (outcome && assurance) return [itself, among("assurance", assurance)];
  if (outcome && provenance) return [itself, among(`trust ${provenance.argument}`, provenance.trust)];
  return [itself];
}

function constraintsOfNode(node: Node, outcome: boolean): Constraint[] {
  const itself = among(spelling(node), [outcome]);
  if (node.op !== "call") return [itself];
  const [left, right] = node.operands;
  if (!left || right?.op !== "literal") return [itself];

  const { value } = right;
  if (typeof value === "number" && /^[<>]=?$/.test(node.name))
    return [beyond(spelling(left), node.name, value, outcome)];
  const isEqual = typeof value === "string" && node.name === (outcome ? "==" : "!=");
  return isEqual ? [itself, among(spelling(left), [value])] : [itself];
}

/** The same for two parts that differ only in spacing, quotes or parentheses. */
function spelling(node: Node): string {
  if (node.op === "literal") return canonicalJson([typeof node.value, String(node.value)]);
  const parts = "operands" in node ? node.operands.map(spelling) : [];
  const marks = ["name" in node && node.name, "mode" in node && node.mode, "slot" in node && node.slot];
  return `${node.op} ${marks.join()}(${parts.join()})`;
}

function among(of: string, values: readonly unknown[]): Constraint {
  return { of, is: "among", values };
}

function beyond(of: string, operator: string, bound: number, outcome: boolean): Constraint {
  const is = operator.startsWith(">") === outcome ? "above" : "below";
  return { of, is, bound, strict: operator.endsWith("=") !== outcome };
}

/**
 * Whether no call can meet both lists. Given one list twice, whether it contradicts itself. It misses many conflicts,
 * and never reports a pair that can hold together.
 */
export function conflict(these: readonly Constraint[], those: readonly Constraint[]): boolean {
  return these.some((a) => those.some((b) => a.of === b.of && excludes(a, b)));
}

function excludes(a: Constraint, b: Constraint): boolean {
  if (a.is === "among") return b.is === "among" && !a.values.some((value) => b.values.includes(value));
  if (b.is === "among" || a.is === b.is) return false;
  const [least, most] = a.is === "above" ? [a.bound, b.bound] : [b.bound, a.bound];
  return least > most || (least === most && (a.strict || b.strict));
}
