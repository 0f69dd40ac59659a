/** The keywords that look at a value itself, with no subschema. */
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { canonicalJson } from "../json/write.ts";
import { type Check, failure, listOf, type Run, type SchemaNode, type TypeName } from "./node.ts";

const TYPES: Record<TypeName, { noun: string; includes: (value: Json) => boolean }> = {
  null: { noun: "null", includes: (value) => value === null },
  boolean: { noun: "a boolean", includes: (value) => typeof value === "boolean" },
  integer: { noun: "an integer", includes: (value) => Number.isInteger(value) || typeof value === "bigint" },
  number: { noun: "a number", includes: isNumeric },
  string: { noun: "a string", includes: (value) => typeof value === "string" },
  array: { noun: "an array", includes: Array.isArray },
  object: { noun: "an object", includes: isJsonObject },
};

/** The checks that hold for a value of any type: `false`, `const`, `enum` and `type`. */
export function* valueChecks(node: SchemaNode): Iterable<Check> {
  if (node.never) {
    const failed = failure("false", () => "is not allowed");
    yield () => failed;
  }
  // These come before `type` because their message says more.
  if (node.const !== undefined) yield membershipCheck("const", [node.const]);
  if (node.enum) yield membershipCheck("enum", node.enum);
  if (node.type) yield typeCheck(node.type);
}

function typeCheck(names: readonly TypeName[]): Check {
  const types = names.map((name) => TYPES[name]);
  const failed = failure("type", () => `must be ${types.map(({ noun }) => noun).join(" or ")}`);
  return (value) => (types.some(({ includes }) => includes(value)) ? undefined : failed);
}

function membershipCheck(keyword: string, allowed: readonly Json[]): Check {
  const failed = failure(keyword, () => {
    if (allowed.length === 0) return "is not allowed";
    return `must be ${allowed.length > 1 ? "one of " : ""}${listOf(allowed)}`;
  });
  const strings = new Set(allowed.filter((value) => typeof value === "string"));
  const others = new Set(allowed.filter((value) => typeof value !== "string").map(canonicalJson));
  const hasContainers = allowed.some(isContainer);
  return (value, run) => {
    if (typeof value === "string") {
      if (!strings.has(value)) return failed;
      run.spendOnText(value.length);
      return undefined;
    }
    if (isContainer(value) && !hasContainers) return failed;
    return others.has(identity(value, run)) ? undefined : failed;
  };
}

/** A text that two values share exactly when JSON Schema calls them equal. */
export function identity(value: Json, run: Run): string {
  const text = canonicalJson(value);
  // A container may hold a value for every two characters, where a long string is one value.
  if (isContainer(value)) run.spend(text.length >> 1);
  else run.spendOnText(text.length);
  return text;
}

export function isContainer(value: Json): boolean {
  return typeof value === "object" && value !== null;
}

const NOUNS = { Length: ["character", "characters"], Items: ["item", "items"], Properties: ["property", "properties"] };

/** Whether a value's size is above `count`. Undefined for a value of another type. */
type Exceeds = (value: Json, count: number, run: Run) => boolean | undefined;

/** The checks of a pair of keywords that bound a size, such as `minItems` and `maxItems`. */
export function* sizeChecks(node: SchemaNode, of: keyof typeof NOUNS, exceeds: Exceeds): Iterable<Check> {
  for (const bound of ["min", "max"] as const) {
    const count = node[`${bound}${of}`];
    if (count === undefined) continue;
    const noun = NOUNS[of][count === 1 ? 0 : 1];
    const failed = failure(bound + of, () => `must have at ${bound === "min" ? "least" : "most"} ${count} ${noun}`);
    if (bound === "min") yield (value, run) => (exceeds(value, count - 1, run) === false ? failed : undefined);
    else yield (value, run) => (exceeds(value, count, run) ? failed : undefined);
  }
}

export function* stringChecks(node: SchemaNode): Iterable<Check> {
  const { pattern } = node;
  yield* sizeChecks(node, "Length", isLonger);
  if (pattern) {
    const failed = failure("pattern", () => `must match the pattern ${listOf([pattern.source])}`);
    yield (value, run) => (typeof value === "string" && !run.matches(pattern, value) ? failed : undefined);
  }
}

/** Whether a string has more than `count` code points. Each is one or two code units, which settles most cases. */
function isLonger(text: Json, count: number, run: Run): boolean | undefined {
  if (typeof text !== "string") return undefined;
  if (text.length <= count) return false;
  if (text.length > 2 * count) return true;
  run.spendOnText(text.length);
  let codePoints = 0;
  for (const _ of text) codePoints++;
  return codePoints > count;
}

// A number means the decimal that its canonical form spells, since that is what is approved and what the tool reads.
// So 0.07 is a multiple of 0.01, though the nearest doubles are not.

type Numeric = number | bigint;

const BOUNDS = [
  ["minimum", "at least", (value: Numeric, bound: Numeric) => !isLess(value, bound)],
  ["maximum", "at most", (value: Numeric, bound: Numeric) => !isLess(bound, value)],
  ["exclusiveMinimum", "greater than", (value: Numeric, bound: Numeric) => isLess(bound, value)],
  ["exclusiveMaximum", "less than", (value: Numeric, bound: Numeric) => isLess(value, bound)],
] as const;

const DECIMAL_DIVISION_STEPS = 8;

/** A canonical number's digits make less than 2^70, so no greater power of ten changes what divides what. */
const MAX_SCALE = 70;

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === "number" || typeof value === "bigint";
}

export function* numberChecks(node: SchemaNode): Iterable<Check> {
  for (const [keyword, relation, holds] of BOUNDS) {
    const bound = node[keyword];
    if (bound === undefined) continue;
    const failed = failure(keyword, () => `must be ${relation} ${bound}`);
    yield (value) => (isNumeric(value) && !holds(value, bound) ? failed : undefined);
  }
  if (node.multipleOf !== undefined) yield multipleOfCheck(node.multipleOf);
}

function isLess(a: Numeric, b: Numeric): boolean {
  return typeof a === typeof b ? a < b : asSpelled(a) < asSpelled(b);
}

/** The double 2^60 is spelled 1152921504606847000, and must compare with a bigint as that. */
export function asSpelled(value: Numeric): Numeric {
  const rounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
  return rounded ? BigInt(`${value}`) : value;
}

function multipleOfCheck(divisor: Numeric): Check {
  const failed = failure("multipleOf", () => `must be a multiple of ${divisor}`);
  const unit = toDecimal(divisor);
  return (value, run) => {
    if (!isNumeric(value)) return undefined;
    if (isSafeInteger(value) && isSafeInteger(divisor)) return value % divisor === 0 ? undefined : failed;
    run.spend(DECIMAL_DIVISION_STEPS);
    const { digits, exponent } = toDecimal(value);
    const scale = 10n ** BigInt(Math.min(Math.abs(exponent - unit.exponent), MAX_SCALE));
    const remainder = exponent >= unit.exponent ? (digits * scale) % unit.digits : digits % (unit.digits * scale);
    return remainder === 0n ? undefined : failed;
  };
}

function isSafeInteger(value: Numeric): value is number {
  return Number.isSafeInteger(value);
}

/** The value as digits × 10^exponent. */
function toDecimal(value: Numeric): { digits: bigint; exponent: number } {
  const [mantissa = "", power = "0"] = `${value}`.split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  return { digits: BigInt(whole + fraction), exponent: Number(power) - fraction.length };
}
