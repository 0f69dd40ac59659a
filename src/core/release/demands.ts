/** Finds conditions that cannot hold together. It misses many, and never reports a pair that can. */
import type { PolicyCondition } from "../../../schemas/policy.ts";
import { type Node, parse } from "../../lang/cel/syntax.ts";
import { canonicalJson } from "../../lang/json/write.ts";

/** What must be so for a condition to be true: a quantity that has one of some values, or lies beyond a bound. */
export type Demand = { readonly of: string } & (
  | { readonly among: readonly unknown[] }
  | { readonly side: "above" | "below"; readonly bound: number; readonly strict: boolean }
);

/** Demands are compared in pairs, and leaving some out can only miss a conflict. */
const MOST_DEMANDS = 16;

export function demandsOf(condition: PolicyCondition | undefined): Demand[] {
  return condition ? demandsFor(condition, true).slice(0, MOST_DEMANDS) : [];
}

/** What is so of every call for which a condition comes out as `outcome`. */
function demandsFor(condition: PolicyCondition, outcome: boolean): Demand[] {
  const { all, any, not, expr, counter, mode, assurance, provenance } = condition;
  if (not) return demandsFor(not, !outcome);
  const conjuncts = outcome ? all : any;
  if (conjuncts) return conjuncts.flatMap((operand) => demandsFor(operand, outcome));

  const parsed = expr === undefined ? undefined : parse(expr);
  if (parsed?.ok) return demandsOfNode(parsed.root, outcome);
  if (counter) {
    const { id, key = "", above, below = 0 } = counter;
    const of = `counter ${id} ${key}`;
    return [beyond(of, above === undefined ? "<" : ">", above ?? below, outcome), beyond(of, ">=", 0, true)];
  }
  const itself = { of: canonicalJson(condition), among: [outcome] };
  if (outcome && mode) return [itself, { of: "mode", among: mode }];
  if (outcome && assurance) return [itself, { of: "assurance", among: assurance }];
  if (outcome && provenance) return [itself, { of: `trust ${provenance.argument}`, among: provenance.trust }];
  return [itself];
}

function demandsOfNode(node: Node, outcome: boolean): Demand[] {
  if (node.op === (outcome ? "&&" : "||") && "operands" in node) {
    return node.operands.flatMap((operand) => demandsOfNode(operand, outcome));
  }
  const itself = { of: spelling(node), among: [outcome] };
  if (node.op !== "call") return [itself];
  const [left, right] = node.operands;
  if (left && node.name === "!_") return demandsOfNode(left, !outcome);
  if (!left || !right) return [itself];

  const value = right.op === "literal" ? right.value : undefined;
  if (typeof value === "number" && /^[<>]=?$/.test(node.name))
    return [beyond(spelling(left), node.name, value, outcome)];
  if (typeof value === "string" && node.name === (outcome ? "==" : "!=")) {
    return [itself, { of: spelling(left), among: [value] }];
  }
  return [itself];
}

/** The same for two parts that differ only in spacing, quotes or parentheses. */
function spelling(node: Node): string {
  if (node.op === "literal") return canonicalJson([typeof node.value, String(node.value)]);
  const parts = "operands" in node ? node.operands.map(spelling) : [];
  const marks = ["name" in node && node.name, "mode" in node && node.mode, "slot" in node && node.slot];
  return `${node.op} ${marks.join()}(${parts.join()})`;
}

function beyond(of: string, operator: string, bound: number, outcome: boolean): Demand {
  const side = operator.startsWith(">") === outcome ? "above" : "below";
  return { of, side, bound, strict: operator.endsWith("=") !== outcome };
}

/** Whether no call can meet both lists. Given one list twice, whether it contradicts itself. */
export function conflict(these: readonly Demand[], those: readonly Demand[]): boolean {
  return these.some((a) => those.some((b) => a.of === b.of && excludes(a, b)));
}

function excludes(a: Demand, b: Demand): boolean {
  if ("among" in a) return "among" in b && !a.among.some((value) => b.among.includes(value));
  if ("among" in b || a.side === b.side) return false;
  const [least, most] = a.side === "above" ? [a.bound, b.bound] : [b.bound, a.bound];
  return least > most || (least === most && (a.strict || b.strict));
}
