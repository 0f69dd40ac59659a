import { failure } from "./failure.ts";
import type { SchemaNode } from "./node.ts";
import type { Check } from "./run.ts";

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
function asSpelled(value: Numeric): Numeric {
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
