/**
 * CEL's arithmetic. On 64-bit integers it is exact, or an error. Any other result is a double, of which the solver knows
 * only that it lies within a rounding error of the real one. The same sum in two places is still the same number.
 */
import type { Formula } from "../smt/formula.ts";
import { and, equal, FALSE, implies, ite, not, or, real, type Term, TRUE, term } from "../smt/terms.ts";
import { always, type Case } from "./cases.ts";

/**
 * Nine times a double's relative error, which also covers that of spelling each operand as a decimal. It is allowed as an
 * absolute error too: the smallest doubles have few digits, and may be multiplied by the largest.
 */
const ROUNDING = real(1e-15);
/** Nothing is said of a quotient by less than this. */
const TINY = real(1e-30);
const HUGE = real(1e60);

const ZERO = real(0);

export const absolute = (number: Term) => ite(term("<", number, ZERO), term("-", number), number);
export const floor = (number: Term) => term("to_real", term("to_int", number));
export const ceiling = (number: Term) => term("-", floor(term("-", number)));
export const truncated = (number: Term) => ite(term("<", number, ZERO), ceiling(number), floor(number));

export const fits64Bits = (number: Term) => term("<=", real(-(2n ** 63n)), number, real(2n ** 64n - 1n));
export const isWhole = (number: Term) => and(term("is_int", number), fits64Bits(number));
export const isNear = (number: Term, other: Term, slack: Term) =>
  term("<=", term("-", slack), term("-", number, other), slack);

export function numberCase(number: Term): Case[] {
  return always({ is: "number", term: number });
}

type Operator = "+" | "-" | "*" | "/";

export function arithmetic(formula: Formula, operator: Operator, left: Term, right: Term): Case[] {
  const exact = term(operator, left, right);
  return formula.once(`result ${exact}`, () => {
    const result = formula.variable("Real");
    const size = "+-".includes(operator) ? term("+", absolute(left), absolute(right)) : absolute(exact);
    const slack = term("*", ROUNDING, term("+", size, real(1)));
    const isDivision = operator === "/";
    const isExact = formula.define(and(isWhole(left), isWhole(right), isDivision ? term("is_int", exact) : TRUE));
    const isBlurred = isDivision ? term("<", absolute(right), TINY) : FALSE;
    formula.assume(ite(isExact, equal(result, exact), or(isBlurred, isNear(result, exact, slack))));
    formula.assume(keepsOrder(operator, result, left, right));
    if (operator === "+" || operator === "*") formula.assume(keepsOrder(operator, result, right, left));
    formula.wishes.push(equal(result, exact));

    // Of two integers, a quotient with a fraction may pass their range too.
    const mayOverflow = or(isBlurred, term(">=", absolute(exact), isDivision ? real(2n ** 63n) : HUGE));
    const overflows = and(mayOverflow, formula.variable("Bool"));
    const hasValue = and(isDivision ? not(equal(right, ZERO)) : TRUE, ite(isExact, fits64Bits(exact), not(overflows)));
    return [{ when: formula.define(hasValue), shape: { is: "number", term: result } }];
  });
}

/** Rounding never crosses a double. So adding what is not negative never gives less, and likewise for the others. */
function keepsOrder(operator: Operator, result: Term, from: Term, by: Term): Term {
  const isSum = "+-".includes(operator);
  const neutral = isSum ? ZERO : real(1);
  const [up, down] = "+*".includes(operator) ? [">=", "<="] : ["<=", ">="];
  const isDouble = term("<=", isSum ? real(-(2 ** 53)) : ZERO, from, real(2 ** 53));
  return implies(
    and(isDouble, isSum ? TRUE : term(">", by, ZERO)),
    and(
      implies(term(up, by, neutral), term(">=", result, from)),
      implies(term(down, by, neutral), term("<=", result, from)),
    ),
  );
}

/** `round(number, digits)`. Which way a half goes is left open. */
export function rounded(formula: Formula, number: Term, digits: number): Case[] {
  return formula.once(`round ${number} ${digits}`, () => {
    const result = formula.variable("Real");
    const half = term("/", real(0.5), real(10 ** digits));
    formula.assume(isNear(result, number, term("+", half, term("*", ROUNDING, term("+", real(1), absolute(number))))));
    formula.assume(implies(term("is_int", number), equal(result, number)));
    const scaled = term("*", real(10 ** digits), result);
    // A larger double has no room for so many digits.
    formula.assume(or(term("is_int", scaled), term(">=", absolute(scaled), real(1e14))));
    formula.wishes.push(term("<", absolute(term("-", result, number)), half));
    return numberCase(result);
  });
}
