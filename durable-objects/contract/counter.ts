import type { Meter } from "../../src/core/policy/counters.ts";

/** One ledger's part of one bucket of a tenant-wide total, in millionths. It counts from `lastAt`. */
export interface Share {
  readonly meter: Meter;
  readonly bucket: number;
  readonly amount: bigint;
  readonly lastAt: number;
}

/** Asks for a total, and gives the range in which the ledger expects it. */
export interface TotalQuery {
  readonly meter: Meter;
  readonly least: bigint | undefined;
  readonly most: bigint | undefined;
}

/** Replaces some of a ledger's shares, reads totals, and adds the reservations if every total is in its range. */
export interface CounterUpdate {
  readonly ledger: string;
  /** Rises with each update. An update whose version is no higher than the last is stale, and changes nothing. */
  readonly version: number;
  readonly shares: readonly Share[];
  readonly queries: readonly TotalQuery[];
  readonly reservations: readonly Share[];
}

/** `totals` has an item for each query, before the reservations. */
export type CounterAnswer =
  | { readonly type: "taken"; readonly totals: readonly bigint[]; readonly isReserved: boolean }
  | { readonly type: "stale"; readonly seen: number };

export interface Ranking {
  readonly totals: readonly { readonly key: string | undefined; readonly total: bigint }[];
  /** The counter has more rows than were read. */
  readonly isPartial: boolean;
}

export interface CounterApi {
  update(update: CounterUpdate): CounterAnswer;
  /** Keeps the amounts of an erased subject, with neither its ledger's address nor their keys. */
  disown(ledger: string, subject: string): void;
  total(meter: Meter): bigint;
  /** The largest totals under any key of a meter. */
  largest(plain: Meter): Ranking;
}
