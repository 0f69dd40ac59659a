/** The functions of CEL that are translated. Each gets operands of kinds that one of its overloads takes. */
import { UNITS } from "../../lang/cel/time.ts";
import type { Formula } from "../smt/formula.ts";
import { isFoundIn } from "../smt/regex.ts";
import { and, ite, not, or, real, type Term, term, Untranslatable } from "../smt/terms.ts";
import {
  always,
  type Case,
  casesOf,
  FREE,
  given,
  isEqual,
  itemsOf,
  kindOfShape,
  known,
  literalOf,
  mention,
  type Shape,
  termOf,
  textOf,
  truth,
} from "./cases.ts";
import {
  absolute,
  arithmetic,
  ceiling,
  fits64Bits,
  floor,
  isWhole,
  numberCase,
  rounded,
  truncated,
} from "./numbers.ts";

/** @throws Untranslatable for a form that it does not cover. */
type Translate = (formula: Formula, first: Shape, second: Shape | undefined) => Case[];

function untranslatable(): never {
  throw new Untranslatable();
}

function numberOf(shape: Shape | undefined): Term {
  return shape && kindOfShape(shape) === "number" ? termOf(shape) : untranslatable();
}

const ordering =
  (operator: string): Translate =>
  (_, left, right) =>
    truth(term(operator, termOf(left), termOf(right)));

const calculating =
  (operator: "+" | "-" | "*" | "/"): Translate =>
  (formula, left, right) =>
    arithmetic(formula, operator, numberOf(left), numberOf(right));

const mapping =
  (change: (number: Term) => Term): Translate =>
  (_, number) =>
    numberCase(change(numberOf(number)));

const add: Translate = (formula, left, right) => {
  if (kindOfShape(left) !== "string") return calculating("+")(formula, left, right);
  const [first, second] = [textOf(left), textOf(right)];
  const text = { term: term("str.++", first.term, second.term), length: term("+", first.length, second.length) };
  return always({ is: "string", text });
};

/** Exact, unless a 64-bit integer leaves their range. */
function negated(number: Term): Case[] {
  const overflows = term("<", real(2n ** 63n), number, real(2n ** 64n));
  return given(not(overflows), numberCase(term("-", number)));
}

/** Of an integer by a constant. It has the sign of the integer. */
const remainder: Translate = (_, left, right) => {
  const divisor = right?.is === "known" && Number.isSafeInteger(right.value) ? Math.abs(right.value as number) : 0;
  if (divisor === 0) untranslatable();
  const number = numberOf(left);
  const size = term("to_real", term("mod", term("to_int", absolute(number)), divisor));
  const signed = numberCase(ite(term("<", number, real(0)), term("-", size), size));
  return [...given(isWhole(number), signed), ...given(not(isWhole(number)), always(FREE))];
};

/** Whether `list` has an item that equals `sought`. */
function holds(list: Shape | undefined, sought: Shape): Term {
  const items = itemsOf(list);
  if (items) return or(...items.map((item) => isEqual(sought, item)));
  if (list?.is !== "list") untranslatable();
  const kind = kindOfShape(sought);
  if (kind !== "string" && kind !== "number") untranslatable();
  const key = kind === "string" ? textOf(sought).term : termOf(sought);
  return list.slot.items.some(`is ${key}`, (item) =>
    or(...casesOf(item).map(({ when, shape }) => and(when, isEqual(shape, sought)))),
  );
}

const contains: Translate = (_, sought, within) => {
  if (within && kindOfShape(within) === "list") return truth(holds(within, sought));
  if (within?.is !== "known") untranslatable();
  return truth(or(...Object.keys(within.value as object).map((key) => isEqual(sought, known(key)))));
};

const intersects: Translate = (_, left, right) => {
  const [items, other] = itemsOf(left) ? [itemsOf(left), right] : [itemsOf(right), left];
  return truth(or(...(items ?? untranslatable()).map((item) => holds(other, item))));
};

const size: Translate = (_, of) => {
  if (of.is === "tuple") return always(known(of.items.length));
  return numberCase(term("to_real", of.is === "list" ? of.slot.items.size : textOf(of).length));
};

const extreme =
  (operator: "<" | ">"): Translate =>
  (formula, list) => {
    const [first = untranslatable(), ...rest] = (itemsOf(list) ?? [list]).map(numberOf);
    return numberCase(
      rest.reduce((best, next) => formula.define(ite(term(operator, next, best), next, best), "Real"), first),
    );
  };

const round: Translate = (formula, number, digits = known(0)) => {
  const count = digits.is === "known" ? digits.value : undefined;
  const isValid = typeof count === "number" && Number.isInteger(count) && count >= 0 && count <= 15;
  return isValid ? rounded(formula, numberOf(number), count) : untranslatable();
};

const searching =
  (operator: string, before: string, after: string): Translate =>
  (_, text, part) => {
    mention(text, part, before, after);
    const operands = [textOf(text).term, textOf(part).term];
    return truth(term(operator, ...(operator === "str.contains" ? operands : operands.reverse())));
  };

const matches: Translate = (_, text, pattern) =>
  truth(isFoundIn(textOf(text).term, literalOf(pattern) ?? untranslatable()));

/** A part of the time in UTC. 1970 began on a Thursday, so days have an `offset`. */
const clock =
  (unit: bigint, cycle: number, offset = 0): Translate =>
  (_, time, zone) => {
    if (zone && literalOf(zone) !== "UTC") untranslatable();
    return numberCase(term("to_real", term("mod", term("+", term("div", termOf(time), `${unit}`), offset), cycle)));
  };

export const TRANSLATED: ReadonlyMap<string, Translate> = new Map(
  Object.entries<Translate>({
    "!_": (_, test) => truth(not(termOf(test))),
    "==": (_, left, right) => truth(isEqual(left, right as Shape)),
    "!=": (_, left, right) => truth(not(isEqual(left, right as Shape))),
    "<": ordering("<"),
    "<=": ordering("<="),
    ">": ordering(">"),
    ">=": ordering(">="),
    in: contains,
    "sets.intersects": intersects,

    "-_": (_, number) => negated(numberOf(number)),
    "+": add,
    "-": calculating("-"),
    "*": calculating("*"),
    "/": calculating("/"),
    "%": remainder,
    round,
    "math.round": round,
    "math.floor": mapping(floor),
    "math.ceil": mapping(ceiling),
    "math.trunc": mapping(truncated),
    "math.abs": mapping(absolute),
    int: (_, number) => given(fits64Bits(truncated(numberOf(number))), numberCase(truncated(numberOf(number)))),
    double: mapping((number) => number),
    ...Object.fromEntries(["min", ".min", "math.least"].map((name) => [name, extreme("<")])),
    ...Object.fromEntries(["max", ".max", "math.greatest"].map((name) => [name, extreme(">")])),

    size,
    ".size": size,
    ".contains": searching("str.contains", "*", "*"),
    ".startsWith": searching("str.prefixof", "", "*"),
    ".endsWith": searching("str.suffixof", "*", ""),
    matches,
    ".matches": matches,

    ".getMinutes": clock(UNITS.m, 60),
    ".getHours": clock(UNITS.h, 24),
    ".getDayOfWeek": clock(UNITS.d, 7, 4),

    ".hasValue": (_, optional) => always(known(optional.is === "optional" && optional.shape !== undefined)),
    ".value": (_, optional) => (optional.is === "optional" && optional.shape ? always(optional.shape) : []),
    dyn: (_, value) => always(value),
    type: (_, value) => always(known(kindOfShape(value))),
  }),
);
