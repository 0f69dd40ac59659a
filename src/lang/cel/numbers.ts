import { fits64Bits } from "../json/write.ts";
import { invalid } from "./meter.ts";

/**
 * CEL's `int`, `uint` and `double` as one type, since JSON cannot tell 2 from 2.0. Arithmetic on whole numbers in the
 * signed and unsigned 64-bit range is exact, or an error. All other arithmetic is IEEE 754, and must stay finite.
 */
export type Numeric = number | bigint;

const DECIMAL = /^[+-]?\d{1,400}(\.\d{1,400})?([eE][+-]?\d{1,3})?$/;
const INTEGER = /^[+-]?\d{1,400}$/;

export const add = arithmetic(
  (a, b) => a + b,
  (a, b) => a + b,
);

export const subtract = arithmetic(
  (a, b) => a - b,
  (a, b) => a - b,
);

export const multiply = arithmetic(
  (a, b) => a * b,
  (a, b) => a * b,
);

/** Keeps the fraction, where a number of the quotient's size can hold one. */
export const divide = arithmetic(
  (a, b) => a / divisor(b),
  (a, b) => (isSafe(a / b) ? Number(a / b) + Number(a % b) / Number(b) : a / b),
);

export const remainder = arithmetic(
  (a, b) => a % divisor(b),
  (a, b) => a % b,
);

/** `<` is exact between a number and a `bigint`, which `Math.min` refuses. */
export function lesser(a: Numeric, b: Numeric): Numeric {
  return b < a ? b : a;
}

export function greater(a: Numeric, b: Numeric): Numeric {
  return a < b ? b : a;
}

/** Rounds the decimal that was written, halves away from zero: 1.005 gives 1.01, though its double is a little less. */
export function round(value: Numeric, digits: Numeric): Numeric {
  if (typeof digits !== "number" || !Number.isInteger(digits) || digits < 0 || digits > 15) {
    invalid("needs a whole number of digits from 0 to 15");
  }
  if (typeof value === "bigint" || Number.isInteger(value)) return value;
  const [mantissa, exponent] = Math.abs(value).toExponential().split("e");
  const shifted = Number(`${mantissa}e${Number(exponent) + digits}`);
  if (Number.isInteger(shifted)) return value;
  return normalize(Math.sign(value) * Number(`${Math.round(shifted)}e-${digits}`));
}

export function absolute(value: Numeric): Numeric {
  return value < 0 ? subtract(0, value) : value;
}

/** A whole number nearby, in the direction of one of `Math`'s functions. */
export function whole(value: Numeric, direction: "floor" | "ceil" | "trunc"): Numeric {
  return normalize(typeof value === "bigint" ? value : Math[direction](value));
}

/** Drops the fraction, and refuses what is then no 64-bit integer. */
export function truncate(value: Numeric): Numeric {
  return normalize(typeof value === "bigint" ? value : BigInt(Math.trunc(value)));
}

export function parseInteger(text: string): Numeric {
  return INTEGER.test(text) ? normalize(BigInt(text)) : invalid("needs a whole number in decimal digits");
}

export function parseNumber(text: string): Numeric {
  if (INTEGER.test(text)) return parseInteger(text);
  return DECIMAL.test(text) ? normalize(Number(text)) : invalid("needs a decimal number");
}

/** The one form of a number: a `bigint` only for a 64-bit integer beyond ±(2^53−1), and no negative zero. */
export function normalize(value: Numeric): Numeric {
  if (isSafe(value)) return Number(value) + 0;
  if (isWhole(value)) return BigInt(value);
  if (typeof value === "bigint") invalid("is beyond the range of 64-bit integers");
  return Number.isFinite(value) ? value : invalid("is not a finite number");
}

function arithmetic(float: (a: number, b: number) => number, exact: (a: bigint, b: bigint) => Numeric) {
  return (a: Numeric, b: Numeric): Numeric => {
    const result = float(Number(a), Number(b));
    if (isSafe(a) && isSafe(b) && isSafe(result)) return result + 0;
    return normalize(isWhole(a) && isWhole(b) ? exact(BigInt(a), BigInt(b)) : result);
  };
}

function divisor(value: number): number {
  return value === 0 ? invalid("divides by zero") : value;
}

function isSafe(value: Numeric): boolean {
  return Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER;
}

function isWhole(value: Numeric): boolean {
  return (typeof value === "bigint" || Number.isInteger(value)) && fits64Bits(value);
}
