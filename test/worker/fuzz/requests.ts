/** Generates values from the formats in `schemas/`, so that a new route or field is fuzzed as soon as it exists. */
import fc from "fast-check";
import * as v from "valibot";
import { mutated, one } from "../../fuzzing.ts";

const WORDS = [
  ...["ada", "grace", "finance", "*", "payments.*", "payments.transfer", "data.read", "path", "url", "command"],
  ...["0", "1", "7", "999999999", "1s", "15m", "99999999d", "/to", "/w", "C:\\w", "{/to}", "args.amount > 1", "1.5"],
  ...["2026-01-31T09:00:00Z", "0000-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "A".repeat(43), "A".repeat(86)],
  ...["", " ", "\0", "é😀", "%", "'", "__proto__", "constructor", "x".repeat(256), "http://127.0.0.1/{id}"],
];
const NUMBERS = [1, 2, 0, -1, 0.5, 1e-9, 2 ** 31, 2 ** 53, 1e308, -1e308];
const OBJECTS = [
  {},
  { to: "a", amount: 1 },
  { to: "a", amount: 500 },
  { type: "object" },
  { constructor: [2n ** 63n] },
];
const ANYTHING = [...WORDS, ...NUMBERS, ...OBJECTS, true, false, null, [], [null], 2n ** 64n - 1n];

const mostly = (usual, other, weight) => fc.oneof({ arbitrary: usual, weight }, other);
const knownFor = (format, values = []) => values.filter((value) => v.is(format, value));

/**
 * Values that mostly fit `format`, and here and there do not.
 *
 * @param real By field name, values that mean something to the tenant, such as tokens and ids.
 */
export function valuesOf(format, real, name = "", depth = 0) {
  const known = knownFor(format, real[name]);
  const made = fitting(format, real, name, depth);
  const usual = known.length > 0 ? mostly(one(...known), made, 12) : made;
  return mostly(usual, one(...ANYTHING), 100);
}

function fitting(format, real, name, depth) {
  const inner = (part, key = name) => valuesOf(part, real, key, depth + 1);
  if (format.wrapped) return fitting(format.wrapped, real, name, depth);
  if (format.type === "lazy") return depth > 6 ? one({ effect: ["read"] }) : inner(format.getter());
  if (format.type === "literal") return one(format.literal);
  if (format.type === "picklist") return one(...format.options);
  if (format.options) return fc.oneof(...format.options.map((option) => inner(option)));
  if (format.item) return mostly(fc.array(inner(format.item), { minLength: 1, maxLength: 2 }), one([]), 8);
  if (format.type === "record") return fc.dictionary(one(...WORDS), inner(format.value), { maxKeys: 2 });
  if (format.entries) {
    const field = ([key, part]) => {
      if (part.type !== "optional") return [key, inner(part, key)];
      const [present, absent] = [inner(part, key), one(undefined)];
      return [key, knownFor(part, real[key]).length > 0 ? mostly(present, absent, 4) : mostly(absent, present, 6)];
    };
    return fc.record(Object.fromEntries(Object.entries(format.entries).map(field)));
  }
  const candidates = [...ANYTHING, ...Object.values(real).flat()].filter((value) => v.is(format, value));
  const leaf = one(...(candidates.length > 0 ? candidates : WORDS));
  return format.type === "string" ? mostly(leaf, mutated(leaf, [..."\0/.*%-09 😀"]), 8) : leaf;
}

/** Texts for a path or a header: mostly one of the `known` ones. */
export function textsLike(known) {
  const odd = fc.oneof(one(...WORDS), mutated(one(...known), [..."0f.%é"]));
  return mostly(one(...known), odd, 4).map(encodeURIComponent);
}
