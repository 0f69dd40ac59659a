/** A condition and its expressions as one tree, in negation normal form: each `not` and `!` is pushed down to the leaves. */
import type { PolicyCondition } from "../../../schemas/policy.ts";
import { type Node, parse } from "../../lang/cel/syntax.ts";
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
