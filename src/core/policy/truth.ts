import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";

/** The value of a leaf that could not be evaluated. It passes through a tree as Kleene's unknown. */
export interface Unknown {
  readonly is: "error";
  readonly code: "evaluation_error" | "facts_required";
  readonly message: string;
}

export type Truth = boolean | Unknown;

/** A leaf that only the subject's ledger can answer. */
export type StatefulLeaf = { readonly is: "influence"; readonly labels: readonly InfluenceLabel[] };

/** What is left of a condition once every leaf that needs no state has its value. It is plain data. */
export type Reduced =
  | Truth
  | StatefulLeaf
  | { readonly is: "all" | "any"; readonly operands: readonly Reduced[] }
  | { readonly is: "not"; readonly operand: Reduced };

export function isUnknown(value: Reduced): value is Unknown {
  return typeof value === "object" && value.is === "error";
}

/** Kleene's `all` or `any` over the operands' values. It stops at the first value that decides. */
export function join<T>(is: "all" | "any", operands: readonly T[], reduce: (operand: T) => Reduced): Reduced {
  const decisive = is === "any";
  const open: Reduced[] = [];
  for (const operand of operands) {
    const value = reduce(operand);
    if (value === decisive) return decisive;
    if (value !== !decisive) open.push(value);
  }
  return open.length > 1 && !open.every(isUnknown) ? { is, operands: open } : (open[0] ?? !decisive);
}

export function negate(operand: Reduced): Reduced {
  if (typeof operand === "boolean") return !operand;
  return isUnknown(operand) ? operand : { is: "not", operand };
}

/** Finishes a reduced condition, given the answer to each stateful leaf. */
export function settle(condition: Reduced, answer: (leaf: StatefulLeaf) => Truth): Truth {
  if (typeof condition === "boolean" || isUnknown(condition)) return condition;
  // Joining or negating values that are all settled gives a settled value.
  switch (condition.is) {
    case "all":
    case "any":
      return join(condition.is, condition.operands, (operand) => settle(operand, answer)) as Truth;
    case "not":
      return negate(settle(condition.operand, answer)) as Truth;
    default:
      return answer(condition);
  }
}
