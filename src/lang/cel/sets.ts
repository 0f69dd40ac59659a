/** Lists as sets, under CEL's equality. */
import type { Meter } from "./meter.ts";
import { normalize } from "./numbers.ts";
import { equals, is, type Value } from "./values.ts";

/** V8 hashes a very long string by its length alone, so that looking one up would not take constant time. */
const LONGEST_HASHED = 8192;
const HASH_STEPS = 4;

/** Keeps the first of each value, in order. */
export function distinct(list: readonly Value[], meter: Meter): Value[] {
  const seen = new ValueSet([], meter);
  return list.filter((item) => {
    if (seen.has(item)) return false;
    seen.add(item);
    return true;
  });
}

export function contains(whole: readonly Value[], part: readonly Value[], meter: Meter): boolean {
  const set = new ValueSet(whole, meter);
  return part.every((item) => set.has(item));
}

export function equivalent(a: readonly Value[], b: readonly Value[], meter: Meter): boolean {
  return contains(a, b, meter) && contains(b, a, meter);
}

export function intersects(a: readonly Value[], b: readonly Value[], meter: Meter): boolean {
  const set = new ValueSet(a, meter);
  return b.some((item) => set.has(item));
}

/** Finds strings and numbers by hash, and other values by comparing each. */
class ValueSet {
  readonly #keys = new Set<string>();
  readonly #others: Value[] = [];
  readonly #meter: Meter;

  constructor(values: readonly Value[], meter: Meter) {
    this.#meter = meter;
    for (const value of values) this.add(value);
  }

  add(value: Value): void {
    const key = this.#keyOf(value);
    if (key === undefined) this.#others.push(value);
    else this.#keys.add(key);
  }

  has(value: Value): boolean {
    const key = this.#keyOf(value);
    return key === undefined ? this.#others.some((other) => equals(value, other, this.#meter)) : this.#keys.has(key);
  }

  #keyOf(value: Value): string | undefined {
    this.#meter.spend(HASH_STEPS);
    if (is("number", value)) return `number:${normalize(value)}`;
    if (!is("string", value) || value.length > LONGEST_HASHED) return undefined;
    this.#meter.scan(value.length);
    return `string:${value}`;
  }
}
