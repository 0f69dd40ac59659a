import type { Influence } from "../authority/influence.ts";
import type { Charge, Meter } from "./counters.ts";
import type { StatefulLeaf } from "./truth.ts";

/** What the subject's ledger knows. */
export interface LedgerState {
  readonly influence: Influence;
  /** A meter's total in millionths, before the call that is being decided. */
  readonly total: (meter: Meter) => bigint;
}

/** Answers the stateful leaves of one call, and reads each total once. */
export function consult(state: LedgerState, charges: readonly Charge[]) {
  const totals = new Map<string, bigint>();

  /** A counter of attempts includes the call that is being decided. */
  function total(meter: Meter): bigint {
    const own = charges.find((charge) => charge.meter.series === meter.series && charge.keptBy !== "success");
    const sum = totals.get(meter.series) ?? state.total(meter) + BigInt(own?.amount ?? 0);
    totals.set(meter.series, sum);
    return sum;
  }

  function answer(leaf: StatefulLeaf): boolean {
    if (leaf.is === "influence") return leaf.labels.some((label) => state.influence.labels.includes(label));
    return leaf.is === "above" ? total(leaf.meter) > leaf.bound : total(leaf.meter) < leaf.bound;
  }

  return { total, answer };
}
