/** What an expression gives for an unknown call: a list of cases. Where none of them holds, it is in error. */
import type { Numeric } from "../../lang/cel/numbers.ts";
import { type Kind, kindOf, Optional, type Value } from "../../lang/cel/values.ts";
import type { Slot, Text } from "../call/slot.ts";
import { and, bool, equal, FALSE, integer, or, real, string, type Term, TRUE, Untranslatable } from "../smt/terms.ts";

export type Shape =
  | { readonly is: "known"; readonly value: Value }
  /** A timestamp is in nanoseconds. */
  | { readonly is: "bool" | "number" | "timestamp"; readonly term: Term }
  | { readonly is: "string"; readonly text: Text }
  | { readonly is: "list" | "map"; readonly slot: Slot }
  /** A list whose items are written out. */
  | { readonly is: "tuple"; readonly items: readonly Shape[] }
  | { readonly is: "optional"; readonly shape: Shape | undefined }
  /** Not translated: any value, or an error. */
  | { readonly is: "free" };

/** No two cases of a list hold together. */
export interface Case {
  readonly when: Term;
  readonly shape: Shape;
}

export const FREE: Shape = { is: "free" };

export function always(shape: Shape): Case[] {
  return [{ when: TRUE, shape }];
}

export function known(value: Value): Shape {
  if (!(value instanceof Optional)) return { is: "known", value };
  return { is: "optional", shape: value.value === undefined ? undefined : known(value.value) };
}

export function truth(term: Term): Case[] {
  return always(term === TRUE || term === FALSE ? known(term === TRUE) : { is: "bool", term });
}

/** The cases, where a condition holds too. */
export function given(condition: Term, cases: readonly Case[]): Case[] {
  return cases.map(({ when, shape }) => ({ when: and(condition, when), shape })).filter(({ when }) => when !== FALSE);
}

/** Goes on from each case. What follows from a free one is free, as is what cannot be translated. */
export function follow(cases: readonly Case[], next: (shape: Shape) => readonly Case[]): Case[] {
  return cases.flatMap(({ when, shape }) => {
    try {
      return given(when, shape.is === "free" ? always(FREE) : next(shape));
    } catch (error) {
      if (error instanceof Untranslatable) return [{ when, shape: FREE }];
      throw error;
    }
  });
}

/** Where one of the cases with such a shape holds. */
export function whenIs(cases: readonly Case[], test: (shape: Shape) => boolean): Term {
  return or(...cases.filter(({ shape }) => test(shape)).map(({ when }) => when));
}

/** One case for each kind of value that a slot can hold. None holds if it is absent. */
export function casesOf(slot: Slot): Case[] {
  // Getters, so that only the variables that are needed are made.
  const shapes = [
    [slot.is("null"), known(null)],
    [
      slot.is("bool"),
      {
        is: "bool",
        get term() {
          return slot.bool;
        },
      },
    ],
    [
      slot.is("number"),
      {
        is: "number",
        get term() {
          return slot.number;
        },
      },
    ],
    [slot.is("string"), { is: "string", text: slot.text }],
    [slot.is("list"), { is: "list", slot }],
    [slot.is("map"), { is: "map", slot }],
  ] satisfies [Term, Shape][];
  return shapes.map(([when, shape]) => ({ when, shape }));
}

export function kindOfShape(shape: Shape): Kind | "free" {
  if (shape.is === "known") return kindOf(shape.value);
  return shape.is === "tuple" ? "list" : shape.is;
}

/** The term of a bool, a number or a timestamp. @throws Untranslatable for any other shape. */
export function termOf(shape: Shape | undefined): Term {
  if (shape && "term" in shape) return shape.term;
  if (shape?.is !== "known") throw new Untranslatable();
  const { value } = shape;
  if (typeof value === "boolean") return bool(value);
  if (kindOf(value) === "number") return real(value as Numeric);
  if (kindOf(value) === "timestamp") return integer((value as { nanoseconds: bigint }).nanoseconds);
  throw new Untranslatable();
}

/** @throws Untranslatable unless it is a string. */
export function textOf(shape: Shape | undefined): Text {
  if (shape?.is === "string") return shape.text;
  const text = literalOf(shape);
  if (text === undefined) throw new Untranslatable();
  return { term: string(text), length: `${[...text].length}` };
}

export function literalOf(shape: Shape | undefined): string | undefined {
  return shape?.is === "known" && typeof shape.value === "string" ? shape.value : undefined;
}

/** The items of a list, if they are known one by one. */
export function itemsOf(shape: Shape | undefined): readonly Shape[] | undefined {
  if (shape?.is === "tuple") return shape.items;
  return shape?.is === "known" && Array.isArray(shape.value) ? shape.value.map(known) : undefined;
}

/** Notes that a string is compared with a literal, between two pieces of a pattern. */
export function mention(shape: Shape | undefined, other: Shape | undefined, before = "", after = ""): void {
  const literal = literalOf(other);
  if (shape?.is === "string" && literal !== undefined) shape.text.mentions?.add(before + literal + after);
}

/** CEL's `==`. @throws Untranslatable for most pairs of lists or maps. */
export function isEqual(left: Shape, right: Shape): Term {
  const kind = kindOfShape(left);
  if (kind !== kindOfShape(right)) return FALSE;
  if (kind === "null") return TRUE;
  if (kind === "string") {
    if (left.is === "known" && right.is === "known") return bool(left.value === right.value);
    mention(left, right);
    mention(right, left);
    return equal(textOf(left).term, textOf(right).term);
  }
  const [list, other] = left.is === "list" ? [left, right] : [right, left];
  if (list.is === "list" && itemsOf(other)?.length === 0) return equal(list.slot.items.size, 0);
  return equal(termOf(left), termOf(right));
}
