/**
 * The compiled patterns and time zones of all releases, within one bound. A pattern takes a thousand times the memory of
 * its text, so no weighing of texts could bound them. One that has been dropped is compiled again.
 */
import type { RE2JS } from "re2js";
import { BoundedCache } from "./bounded-cache.ts";

const CAPACITY_BYTES = 32 * 1024 * 1024;

/** As measured on V8. A time zone is weighed as a pattern of no instructions would be. */
const BYTES = { each: 4096, instruction: 600 };

export type Compiled = RE2JS | Intl.DateTimeFormat;

const kept = new BoundedCache<Compiled>(CAPACITY_BYTES);

/** `key` must tell apart all that `compile` could make. */
export function compiled<T extends Compiled>(key: string, compile: () => T): T {
  const found = kept.get(key);
  if (found) return found as T;
  const made = compile();
  kept.set(
    key,
    made,
    BYTES.each + 2 * key.length + ("programSize" in made ? BYTES.instruction * made.programSize() : 0),
  );
  return made;
}
