/** What the fuzzers share: how long they run, and how they damage a text. */
import fc from "fast-check";

const { FUZZ_RUNS = 1, FUZZ_SEED = 1 } = import.meta.env;

/** A test's time limit grows with its runs. */
export const PATIENCE = { timeout: 180_000 * Number(FUZZ_RUNS) };

/** The settings of a property that usually has so many runs. `FUZZ_RUNS` multiplies them. */
export function runs(usual) {
  return { seed: Number(FUZZ_SEED), numRuns: usual * Number(FUZZ_RUNS) };
}

export const one = fc.constantFrom;

/** Parts side by side, each a text or a generator of texts. */
export function sequence(...parts) {
  return fc.tuple(...parts.map((part) => (typeof part === "string" ? one(part) : part))).map((all) => all.join(""));
}

export function repeated(part, maxLength, separator = "", minLength = 0) {
  return fc.array(part, { minLength, maxLength }).map((all) => all.join(separator));
}

/** Each is given what lies before, at and after one place, and a piece that it may put there. */
const EDITS = [
  (before, here, after, piece) => [...before, piece, here, ...after],
  (before, _, after, piece) => [...before, piece, ...after],
  (before, here, after, piece) => [...before, here, ...after, piece],
  (before, _, after) => [...before, ...after],
  (before, here, after) => [...before, here, here, ...after],
  (before, here, [next = "", ...after]) => [...before, next, here, ...after],
  (before, here, after) => [...before, here === here.toLowerCase() ? here.toUpperCase() : here.toLowerCase(), ...after],
  (before) => before,
];

/** Texts after a few edits, each to one character or to one of the format's tokens. `pieces` are what may be put in. */
export function mutated(texts, pieces, token = /\w+|./gsu) {
  const edit = fc.tuple(one(...EDITS), one(token, /./gsu), fc.noBias(fc.nat()), one(...pieces));
  return fc.tuple(texts, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([original, edits]) =>
    edits.reduce((text, [apply, unit, place, piece]) => {
      const units = text.match(unit) ?? [""];
      const at = place % units.length;
      return apply(units.slice(0, at), units[at], units.slice(at + 1), piece).join("");
    }, original),
  );
}

/** Texts as they are, or damaged. */
export function perhapsMutated(texts, ...how) {
  return fc.oneof(texts, mutated(texts, ...how));
}
