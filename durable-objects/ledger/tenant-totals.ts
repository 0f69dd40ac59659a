/** The totals of tenant-wide counters as one transaction sees them, and what it must have of their objects to commit. */

import { bucketOf, type Charge, type Meter } from "../../src/core/policy/counters.ts";
import type { CounterLeaf } from "../../src/core/policy/truth.ts";
import type { CounterUpdate, Share, TotalQuery } from "../contract.ts";

/** A reservation counts from this much later than its call, so that it covers the call's next run too. */
export const RESERVATION_LEAD_MS = 5000;

/** What a counter's object said of one series. */
export interface Reading {
  readonly total: bigint;
  readonly reserved: Share | undefined;
}

export type CounterRequest = Pick<CounterUpdate, "queries" | "reservations">;

interface Use {
  readonly meter: Meter;
  readonly reading: Reading | undefined;
  /** What the transaction has added so far, less what it has given back. */
  change: bigint;
  /** The totals at which every comparison so far comes out the same. */
  least?: bigint;
  most?: bigint;
  /** What has to be reserved, and the latest time from which any of it counts. */
  needed: bigint;
  neededAt: number;
  /** An earlier try's amount that was given back, which the counter still holds until `at`. */
  freed?: { readonly amount: string; readonly at: number } | undefined;
}

/** A total that has not been read is taken for zero. The transaction then only finds out what to ask for. */
export class TenantTotals {
  readonly #readings: ReadonlyMap<string, Reading> | undefined;
  #uses: Map<string, Use> | undefined;

  constructor(readings?: ReadonlyMap<string, Reading>) {
    this.#readings = readings;
  }

  get hasReadings(): boolean {
    return this.#readings !== undefined;
  }

  total(meter: Meter): bigint {
    const { reading, change } = this.#use(meter);
    return (reading?.total ?? 0n) + change;
  }

  compared({ is, meter, bound }: CounterLeaf, total: bigint): void {
    const use = this.#use(meter);
    // The highest reading that is still on the lower side of the bound.
    const edge = (use.reading?.total ?? 0n) + bound - total - (is === "below" ? 1n : 0n);
    const isLower = is === "below" ? total < bound : total <= bound;
    if (isLower && edge < (use.most ?? edge + 1n)) use.most = edge;
    if (!isLower && edge >= (use.least ?? edge)) use.least = edge + 1n;
  }

  charged({ meter, amount }: Charge, at: number): void {
    const use = this.#use(meter);
    use.change += BigInt(amount);
    const isHeld = use.freed?.amount === amount && at <= use.freed.at;
    use.freed = undefined;
    if (isHeld) return;
    use.needed += BigInt(amount);
    use.neededAt = Math.max(use.neededAt, at);
  }

  /** `at` is the time from which the amount was counted. */
  refunded({ meter, amount }: Charge, at: number): void {
    const use = this.#use(meter);
    use.change -= BigInt(amount);
    use.freed = { amount, at };
  }

  /** Whether every total that was used is a real one, and every amount that was added is reserved. */
  get mayCommit(): boolean {
    const isCovered = ({ reading, needed, neededAt }: Use) =>
      reading !== undefined &&
      (needed === 0n || (needed <= (reading.reserved?.amount ?? 0n) && neededAt <= (reading.reserved?.lastAt ?? 0)));
    return this.#uses === undefined || [...this.#uses.values()].every(isCovered);
  }

  /** Whether more was reserved than the transaction has used. */
  get hasSurplus(): boolean {
    return [...(this.#readings ?? [])].some(
      ([series, { reserved }]) => reserved && reserved.amount > (this.#uses?.get(series)?.needed ?? 0n),
    );
  }

  /** By counter: reserve what was added, provided that the totals would lead to the same decisions. */
  requests(reserves = true): Map<string, CounterRequest> {
    const requests = new Map<string, { queries: TotalQuery[]; reservations: Share[] }>();
    for (const { meter, least, most, needed: amount, neededAt } of this.#uses?.values() ?? []) {
      const request = requests.get(meter.counter) ?? { queries: [], reservations: [] };
      requests.set(meter.counter, request);
      request.queries.push({ meter, least, most });
      const lastAt = neededAt + RESERVATION_LEAD_MS;
      if (reserves && amount > 0n)
        request.reservations.push({ meter, bucket: bucketOf(meter, lastAt).start, amount, lastAt });
    }
    return requests;
  }

  #use(meter: Meter): Use {
    this.#uses ??= new Map();
    const reading = this.#readings?.get(meter.series);
    const use = this.#uses.get(meter.series) ?? { meter, reading, change: 0n, needed: 0n, neededAt: 0 };
    this.#uses.set(meter.series, use);
    return use;
  }
}
