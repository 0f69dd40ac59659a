import type { Limit } from "../../../schemas/limits.ts";
import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import type { Meter } from "./counters.ts";

/** The value of a leaf that could not be evaluated. */
export interface Failed {
  readonly is: "error";
  readonly code: "evaluation_error" | "facts_required";
  readonly message: string;
  readonly limit?: Limit | undefined;
}

/** What an expression gives, unless it fails. */
export type Evaluated<Fields> = (Readonly<Fields> & { readonly is?: undefined }) | Failed;

/** `"opaque"` is the value of a leaf about a resource that could not be read. It and an error are Kleene's unknown. */
export type Truth = boolean | "opaque" | Failed;

/** `bound` is in millionths. */
export type CounterLeaf = { readonly is: "above" | "below"; readonly meter: Meter; readonly bound: bigint };

/** A leaf that only the subject's ledger can answer. */
export type StatefulLeaf = { readonly is: "influence"; readonly labels: readonly InfluenceLabel[] } | CounterLeaf;

/** What is left of a condition once every leaf that needs no state has its value. It is plain data. */
export type Reduced =
  | Truth
  | StatefulLeaf
  | { readonly is: "all" | "any"; readonly operands: readonly Reduced[] }
  | { readonly is: "not"; readonly operand: Reduced };

export function isFailed(value: Reduced): value is Failed {
  return typeof value === "object" && value.is === "error";
}

export function isFinal(value: Reduced): value is Truth {
  return typeof value !== "object" || isFailed(value);
}

/** Kleene's `all` or `any`, in which an error outranks opaque. It stops at the first value that decides. */
export function join<T>(is: "all" | "any", operands: readonly T[], reduce: (operand: T) => Reduced): Reduced {
  const decisive = is === "any";
  const open: Reduced[] = [];
  for (const operand of operands) {
    const value = reduce(operand);
    if (value === decisive) return decisive;
    if (value !== !decisive) open.push(value);
  }
  if (open.length > 1 && !open.every(isFinal)) return { is, operands: open };
  return open.find(isFailed) ?? open[0] ?? !decisive;
}

export function negate(operand: Reduced): Reduced {
  if (typeof operand === "boolean") return !operand;
  return isFinal(operand) ? operand : { is: "not", operand };
}

export function mayBeOpaque(condition: Reduced): boolean {
  if (typeof condition !== "object") return condition === "opaque";
  if (condition.is === "not") return mayBeOpaque(condition.operand);
  return (condition.is === "all" || condition.is === "any") && condition.operands.some(mayBeOpaque);
}

/** Finishes a reduced condition, given the answer to each stateful leaf. */
export function finish(condition: Reduced, answer: (leaf: StatefulLeaf) => boolean): Truth {
  if (isFinal(condition)) return condition;
  // Joining or negating values that are all final gives a final value.
  switch (condition.is) {
    case "all":
    case "any":
      return join(condition.is, condition.operands, (operand) => finish(operand, answer)) as Truth;
    case "not":
      return negate(finish(condition.operand, answer)) as Truth;
    case "influence":
    case "above":
    case "below":
      return answer(condition);
    default:
      // A later Worker made it. Any guess at its value could silence a rule that denies.
      throw new Error("A condition has a leaf that this version does not know.");
  }
}
