/** The one source of chance in a run: Marsaglia's xorshift128, started from the seed's hash. */
import { createHash } from "node:crypto";

export class Random {
  readonly #state: Uint32Array;

  constructor(seed: number) {
    const hash = createHash("sha256").update(String(seed)).digest();
    this.#state = Uint32Array.from([0, 4, 8, 12], (offset) => hash.readUInt32LE(offset));
  }

  /** From 0 up to, and not including, 1. */
  fraction(): number {
    const state = this.#state;
    const mixed = state[0] ^ (state[0] << 11);
    state.copyWithin(0, 1);
    state[3] ^= (state[3] >>> 19) ^ mixed ^ (mixed >>> 8);
    return state[3] / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** A time in which each order of magnitude is as likely as the next. */
  span(leastMs: number, mostMs: number): number {
    return Math.round(leastMs * (mostMs / leastMs) ** this.fraction());
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)];
  }

  /** One of the last few, so that clients meet over the same things. */
  recent<T>(items: readonly T[]): T {
    return this.pick(items.slice(this.chance(0.85) ? -3 : 0));
  }

  /** Most of the items, and at least one. */
  most<T>(items: readonly T[]): T[] {
    const kept = items.filter(() => this.chance(0.8));
    return kept.length > 0 ? kept : [this.pick(items)];
  }

  /** From `least` to `most` things that `make` makes. */
  times<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.between(least, most) }, (_, index) => make(index));
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }

  /** A key, as often as its value says. */
  weighted(weights: Record<string, number>): string {
    let left = this.fraction() * Object.values(weights).reduce((sum, weight) => sum + weight);
    return Object.keys(weights).find((key) => {
      left -= weights[key];
      return left < 0;
    });
  }
}
