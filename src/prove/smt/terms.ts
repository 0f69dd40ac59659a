/** Terms of SMT-LIB, as text. The connectives fold constants, so that many questions never reach the solver. */
import type { Numeric } from "../../lang/cel/numbers.ts";

export type Term = string;
export type Sort = "Bool" | "Int" | "Real" | "String";

export const TRUE: Term = "true";
export const FALSE: Term = "false";

/** Thrown for what the solver has no words for. Whoever catches it leaves that part free. */
export class Untranslatable extends Error {}

export function term(operator: string, ...operands: readonly (Term | number)[]): Term {
  return `(${operator} ${operands.join(" ")})`;
}

export function bool(value: boolean): Term {
  return value ? TRUE : FALSE;
}

export function not(operand: Term): Term {
  return operand === TRUE || operand === FALSE ? bool(operand === FALSE) : term("not", operand);
}

function connective(operator: string, neutral: Term) {
  return (...operands: readonly Term[]): Term => {
    if (operands.includes(not(neutral))) return not(neutral);
    const open = [...new Set(operands)].filter((operand) => operand !== neutral);
    return open.length > 1 ? term(operator, ...open) : (open[0] ?? neutral);
  };
}

export const and = connective("and", TRUE);
export const or = connective("or", FALSE);

export function implies(premise: Term, conclusion: Term): Term {
  return or(not(premise), conclusion);
}

export function ite(test: Term, yes: Term, no: Term): Term {
  if (test === TRUE || yes === no) return yes;
  return test === FALSE ? no : term("ite", test, yes, no);
}

export function equal(left: Term | number, right: Term | number): Term {
  return left === right ? TRUE : term("=", left, right);
}

/** How many of the terms hold. */
export function count(terms: readonly Term[]): Term {
  return term("+", 0, 0, ...terms.map((each) => ite(each, "1", "0")));
}

export function integer(value: bigint): Term {
  return value < 0n ? term("-", `${-value}`) : `${value}`;
}

/**
 * A whole number is itself, and a fraction is the shortest decimal that spells it. That keeps the order of all doubles
 * and 64-bit integers, so comparisons are exact, and 0.1 stays readable.
 */
export function real(value: Numeric): Term {
  if (value < 0) return term("-", real(-value));
  if (typeof value === "bigint" || Number.isInteger(value)) return `${BigInt(value)}.0`;
  const [mantissa = "", exponent] = value.toExponential().split("e");
  const digits = mantissa.replace(".", "");
  return term("/", `${digits}.0`, `1${"0".repeat(digits.length - 1 - Number(exponent))}.0`);
}

/** The solver's alphabet ends here. Its last character stands for all those beyond, so no literal may hold that one. */
export const LAST_CHARACTER = 0x2ffff;

export function character(code: number): Term {
  return `"\\u{${code.toString(16)}}"`;
}

/** @throws Untranslatable if the text is beyond the solver's alphabet. */
export function string(text: string): Term {
  if (!text.isWellFormed()) throw new Untranslatable();
  const escaped = text.replace(/[^ !#-[\]-~]/gu, (special) => {
    const code = special.codePointAt(0) as number;
    if (code >= LAST_CHARACTER) throw new Untranslatable();
    return character(code).slice(1, -1);
  });
  return `"${escaped}"`;
}

/** What `translate` gives, or undefined if it meets something untranslatable. */
export function attempt<T>(translate: () => T): T | undefined {
  try {
    return translate();
  } catch (error) {
    if (error instanceof Untranslatable) return undefined;
    throw error;
  }
}
