/**
 * The compiled patterns and time zones of all releases, within one bound. A pattern takes a thousand times the memory of
 * its text, so no weighing of texts could bound them. One that has been dropped is compiled again.
 *
 * re2js can neither weigh nor bound a pattern, so this reads its engine. It is bundled, and the tests fail if that changes.
 */
import type { RE2JS } from "re2js";
import { BoundedCache } from "./bounded-cache.ts";

const CAPACITY_BYTES = 32 * 1024 * 1024;

/** RE2 keeps the states of a DFA that it builds while it matches, up to 8 MiB for each pattern. This is for them all. */
const STATES_BYTES = 16 * 1024 * 1024;

/** A one-pass program copies a Unicode class for each repeat, which can take megabytes. Past this, the DFA matches instead. */
const ONE_PASS_BYTES = 64 * 1024;

/** As measured on V8. A time zone is weighed as a pattern of no instructions would be. */
const BYTES = { each: 4096, instruction: 220, onePassInstruction: 300, dfa: 2048, number: 4 };

export type Compiled = RE2JS | Intl.DateTimeFormat;

const kept = new BoundedCache<Compiled>(CAPACITY_BYTES);

/** The patterns that have a DFA, with its bytes. */
const grown = new Map<RE2JS, number>();
let grownBytes = 0;

/** `key` must tell apart all that `compile` could make. Match a pattern only with `isFoundIn`. */
export function compiled<T extends Compiled>(key: string, compile: () => T): T {
  const found = kept.get(key);
  if (found) return found as T;
  const made = compile();
  const bytes = BYTES.each + 2 * key.length + ("re2" in made ? trimAndWeigh(made) : 0);
  kept.set(key, made, bytes);
  // This may have pushed out as many bytes of patterns, which `grown` would keep alive.
  grow(bytes);
  return made;
}

/** Whether a pattern matches anywhere in the text. */
export function isFoundIn(pattern: RE2JS, text: string): boolean {
  const isFound = pattern.test(text);
  const dfa = pattern.re2().lazyDFA;
  if (dfa) {
    const bytes = BYTES.dfa + dfa.classBounds.byteLength + dfa.maxMem - dfa.memBudget;
    const growth = bytes - (grown.get(pattern) ?? 0);
    grown.set(pattern, bytes);
    grow(growth);
  }
  return isFound;
}

/** Drops every DFA once they are too large together. Each is built again as far as it is needed. */
function grow(bytes: number): void {
  grownBytes += bytes;
  if (grownBytes <= STATES_BYTES) return;
  for (const pattern of grown.keys()) {
    pattern.reset();
    Object.assign(pattern.re2(), { lazyDFA: null });
  }
  grown.clear();
  grownBytes = 0;
}

function trimAndWeigh(pattern: RE2JS): number {
  const engine = pattern.re2();
  const main = weightOf(engine.prog, BYTES.instruction);
  const onePass = engine.onepass ? weightOf(engine.onepass, BYTES.onePassInstruction) : 0;
  if (onePass <= ONE_PASS_BYTES) return main + onePass;
  Object.assign(engine, { onepass: null });
  return main;
}

/** An instruction has tables of characters and of jumps, which it may share with others. */
function weightOf({ inst }: { inst: Record<"runes" | "next", ArrayLike<number> | null>[] }, bytesEach: number): number {
  let numbers = 0;
  for (const table of new Set(inst.flatMap(({ runes, next }) => [runes, next]))) numbers += table?.length ?? 0;
  return bytesEach * inst.length + BYTES.number * numbers;
}
