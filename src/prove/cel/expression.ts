/** Evaluates CEL on an unknown call, as `src/lang/cel/expression.ts` does on a real one. That evaluates all that is known. */
import { fromPointer } from "../../../schemas/json.ts";
import { type Bindings, compile } from "../../lang/cel/expression.ts";
import { apply, itemKind } from "../../lang/cel/functions.ts";
import { Fault, Meter } from "../../lang/cel/meter.ts";
import { type Node, type NodeOf, quote } from "../../lang/cel/syntax.ts";
import { is, lookUp, type Value } from "../../lang/cel/values.ts";
import type { UnknownCall } from "../call/call.ts";
import { MOST_MEMBERS } from "../call/collection.ts";
import { type Slot, UnknownText } from "../call/slot.ts";
import type { Formula } from "../smt/formula.ts";
import { and, equal, FALSE, implies, not, or, type Term, TRUE, Untranslatable } from "../smt/terms.ts";
import {
  always,
  type Case,
  casesOf,
  FREE,
  follow,
  given,
  isEqual,
  itemsOf,
  kindOfShape,
  known,
  literalOf,
  type Shape,
  termOf,
  truth,
  whenIs,
} from "./cases.ts";
import { TRANSLATED } from "./functions.ts";
import type { Expressions } from "./keys.ts";
import { numberCase } from "./numbers.ts";

/** Past so many cases, or turns of a loop, an expression is left free. */
const MOST_CASES = 1000;

/** Where an expression is true, and where it is false. Anywhere else it is in error. */
export interface Test {
  readonly yes: Term;
  readonly no: Term;
}

/** The local variables, by slot. A key tells one binding from another. */
type Locals = ReadonlyMap<number, { readonly key: string; readonly cases: readonly Case[] }>;

const NO_LOCALS: Locals = new Map();

/** Translates one policy's expressions about one tool. */
export class Translator {
  readonly #call: UnknownCall;
  readonly #formula: Formula;
  readonly #expressions: Expressions;
  readonly #incidental: readonly string[];

  constructor(call: UnknownCall, expressions: Expressions, incidental: readonly string[] = []) {
    this.#call = call;
    this.#formula = call.formula;
    this.#expressions = expressions;
    this.#incidental = incidental;
  }

  test(source: string): Test {
    return this.#test(this.#expressions.parse(source), NO_LOCALS);
  }

  /** Its cases, none of them free: one that would be is a number, a string, an error, or null for any other value. */
  value(source: string): Case[] {
    const node = this.#expressions.parse(source);
    return this.#cases(node, NO_LOCALS).flatMap(({ when, shape }) => {
      if (shape.is !== "free") return { when, shape };
      const [isNumber, isString] = ["number", "string"].map((kind) =>
        this.#formula.guess(`is ${kind} ${this.keyOf(source)}`, quote(node), when),
      ) as [Term, Term];
      return given(when, [
        ...given(and(isNumber, not(isString)), this.#guess("number", node, NO_LOCALS, when)),
        ...given(and(isString, not(isNumber)), this.#guess("string", node, NO_LOCALS, when)),
        ...given(and(isNumber, isString), always(known(null))),
      ]);
    });
  }

  keyOf(expression: Node | string, locals = NO_LOCALS): string {
    const names = new Map(Array.from(locals, ([slot, { key }]) => [slot, key]));
    return `${this.#incidental} ${this.#expressions.keyOf(expression, names)}`;
  }

  #test(node: Node, locals: Locals): Test {
    const cases = this.#cases(node, locals).flatMap((each) =>
      each.shape.is === "free" ? given(each.when, this.#guess("bool", node, locals, each.when)) : each,
    );
    const bools = cases.filter(({ shape }) => kindOfShape(shape) === "bool");
    const where = (is: (test: Term) => Term) =>
      this.#formula.define(or(...bools.map(({ when, shape }) => and(when, is(termOf(shape))))));
    return { yes: where((test) => test), no: where(not) };
  }

  /** Any value of a kind, or an error. */
  #guess(kind: "bool" | "number" | "string", node: Node, locals: Locals, when: Term): Case[] {
    const formula = this.#formula;
    const key = `${kind} ${this.keyOf(node, locals)}`;
    const hasValue = formula.guess(key, quote(node), when);
    return formula.once(key, () => {
      if (kind === "string") return given(hasValue, always({ is: "string", text: new UnknownText(formula) }));
      const guessed = { is: kind, term: formula.variable(kind === "bool" ? "Bool" : "Real") };
      if (!readsLocal(node)) {
        this.#call.checks.push((bindings) => {
          const [actual] = evaluated(node, { ...bindings, constants: this.#expressions.constants });
          if (!actual || kindOfShape(actual.shape) !== kind) return not(hasValue);
          return and(hasValue, equal(guessed.term, termOf(actual.shape)));
        });
      }
      return given(hasValue, always(guessed));
    });
  }

  #cases(node: Node, locals: Locals): Case[] {
    return this.#formula.once(`cases ${this.keyOf(node, locals)}`, () => {
      const isKnown = [...node.reads].every((read) => read === "constants" || (read === "tool" && this.#call.isNamed));
      if (isKnown)
        return evaluated(node, { constants: this.#expressions.constants, tool: this.#call.tool } as Bindings);
      const cases = this.#translate(node, locals);
      if (cases.length > MOST_CASES) return always(FREE);
      return cases.map(({ when, shape }) => ({ when: this.#formula.define(when), shape }));
    });
  }

  #translate(node: Node, locals: Locals): readonly Case[] {
    const cases = (operand: Node) => this.#cases(operand, locals);
    switch (node.op) {
      case "literal":
        return always(known(node.value));
      case "variable":
        if (node.name === "now") return always({ is: "timestamp", term: this.#call.now });
        return always(
          node.name === "tool" || node.name === "constants" ? FREE : { is: "map", slot: this.#call.slot(node.name) },
        );
      case "local":
        return locals.get(node.slot)?.cases ?? [];
      case "list":
        return combine(node.operands.map(cases), (items) =>
          always(items.some(({ is }) => is === "optional") ? FREE : { is: "tuple", items }),
        );
      case "map":
        return always(FREE);
      case "select":
        return combine(node.operands.map(cases), ([from, key]) => this.#select(node.mode, from as Shape, key as Shape));
      case "call":
        return this.#function(node, locals);
      case "&&":
      case "||":
        return this.#either(
          node.op === "||",
          node.operands.map((operand) => this.#test(operand, locals)),
        );
      case "?:": {
        const { yes, no } = this.#test(node.operands[0], locals);
        return [...given(yes, cases(node.operands[1])), ...given(no, cases(node.operands[2]))];
      }
      case "or":
      case "orValue":
        return follow(cases(node.operands[0]), (optional) => {
          if (optional.is !== "optional") return [];
          return optional.shape ? always(node.op === "or" ? optional : optional.shape) : cases(node.operands[1]);
        });
      case "bind": {
        const bound = { key: `(${this.keyOf(node.operands[0], locals)})`, cases: cases(node.operands[0]) };
        const body = this.#cases(node.operands[1], new Map([...locals, [node.slot, bound]]));
        const isFree = whenIs(bound.cases, (shape) => shape.is === "free");
        return [
          ...given(
            whenIs(bound.cases, (shape) => shape.is !== "free"),
            body,
          ),
          ...given(isFree, always(FREE)),
        ];
      }
      case "loop":
        return follow(cases(node.operands[0]), (range) => this.#loop(node, range, locals));
    }
  }

  /** One decisive operand gives the answer, whatever errors the others have. */
  #either(decisive: boolean, tests: readonly Test[]): Case[] {
    const isDecided = or(...tests.map((test) => (decisive ? test.yes : test.no)));
    return decided(decisive, isDecided, and(...tests.map((test) => (decisive ? test.no : test.yes))));
  }

  #loop(node: NodeOf<"loop">, range: Shape, locals: Locals): Case[] {
    if (kindOfShape(range) !== "list" && kindOfShape(range) !== "map") return [];
    if (node.name !== "all" && node.name !== "exists") throw new Untranslatable();
    const decisive = node.name === "exists";
    const turn = (cases: readonly Case[]) => {
      const key = this.#formula.variable("Bool");
      return this.#test(node.operands[1], new Map([...locals, [node.slot, { key, cases }]]));
    };

    if (range.is === "list") {
      // One unknown list within a loop over another would pair each item with each, at great cost.
      if (readsLocal(node) && !readsLocal(node.operands[0])) throw new Untranslatable();
      const key = this.keyOf(node, locals);
      const test = (item: Slot) => this.#formula.once(`turn ${key} ${item.is("map")}`, () => turn(this.#read(item)));
      const isDecided = range.slot.items.some(`decides ${key}`, (item) => (decisive ? test(item).yes : test(item).no));
      const fails = range.slot.items.some(`fails ${key}`, (item) => not(or(test(item).yes, test(item).no)));
      return decided(decisive, isDecided, and(not(isDecided), not(fails)));
    }
    const items = range.is === "known" && is("map", range.value) ? Object.keys(range.value).map(known) : itemsOf(range);
    if (!items || items.length > MOST_CASES) throw new Untranslatable();
    return this.#either(
      decisive,
      items.map((item) => turn(always(item))),
    );
  }

  #select(mode: NodeOf<"select">["mode"], from: Shape, key: Shape): Case[] {
    const { found, missing } = this.#lookUp(from.is === "optional" ? (from.shape ?? known(null)) : from, key);
    if (mode === "has") return [...follow(found, () => truth(TRUE)), ...given(missing, truth(FALSE))];
    // Once a chain is optional it stays so.
    if (mode === "plain" && from.is !== "optional") return found;
    const optional = (shape: Shape | undefined) => always({ is: "optional", shape });
    return [...follow(found, optional), ...given(missing, optional(undefined))];
  }

  /** Where neither holds, the key is of the wrong kind. */
  #lookUp(from: Shape, key: Shape): { found: Case[]; missing: Term } {
    const kinds = `${kindOfShape(from)} ${kindOfShape(key)}`;
    if (kindOfShape(from) === "null") return { found: [], missing: TRUE };
    if (kinds !== "map string" && kinds !== "list number") return { found: [], missing: FALSE };

    if (from.is === "known" && key.is === "known") {
      const value = lookUp(from.value, key.value);
      return value === undefined ? { found: [], missing: TRUE } : { found: always(known(value)), missing: FALSE };
    }
    if (from.is === "map" || from.is === "list") {
      const at = key.is === "known" ? key.value : undefined;
      const isIndex = typeof at === "number" && Number.isInteger(at) && at >= 0 && at < MOST_MEMBERS;
      if (typeof at !== "string" && !isIndex) throw new Untranslatable();
      const member = typeof at === "string" ? from.slot.member(at) : undefined;
      const { isPresent, item } = member
        ? { isPresent: not(member.is("absent")), item: member }
        : from.slot.items.at(Number(at));
      if (this.#isIncidental(item.path)) throw new Untranslatable();
      return { found: given(isPresent, casesOf(item)), missing: not(isPresent) };
    }
    const entries =
      itemsOf(from)?.entries() ??
      Object.entries((from as { value: object }).value).map(([name, value]) => [name, known(value)] as const);
    const found = [...entries].flatMap(([name, shape]) => given(isEqual(key, known(name)), always(shape)));
    return { found, missing: not(whenIs(found, () => true)) };
  }

  #read(slot: Slot): Case[] {
    return this.#isIncidental(slot.path) ? always(FREE) : casesOf(slot);
  }

  /** Whether it may be an argument that rules are not given. */
  #isIncidental([root, ...path]: Slot["path"]): boolean {
    const mayBe = (steps: readonly string[]) =>
      steps.length <= path.length &&
      steps.every((step, at) => step === "*" || [step, "*"].includes(path[at] as string));
    return root === "args" && this.#incidental.map(fromPointer).some(mayBe);
  }

  #function(node: NodeOf<"call">, locals: Locals): Case[] {
    const { name, overloads } = node;
    const cases = combine(
      node.operands.map((operand) => this.#cases(operand, locals)),
      (shapes) => {
        const [first, second] = shapes as [Shape, Shape?];
        const takes = (parameter: (typeof overloads)[number]["result"], at: number) =>
          parameter === "any" || (itemKind(parameter) ? "list" : parameter) === kindOfShape(shapes[at] as Shape);
        if (!overloads.some(({ parameters }) => parameters.every(takes))) return [];
        const values = shapes.flatMap((shape) => (shape.is === "known" ? [shape.value] : []));
        if (values.length === shapes.length) return computed(() => apply(overloads, values, new Meter()));

        if (shapes.some((shape) => shape.is === "list" && this.#isIncidental([...shape.slot.path, "*"])))
          return always(FREE);
        if (name === "in" && second?.is === "map") return this.#select("has", second, first);
        // A pattern that the engine refuses is an error, whatever the text.
        const pattern = name.endsWith("matches") ? literalOf(second) : undefined;
        if (pattern !== undefined && computed(() => apply(overloads, ["", pattern], new Meter())).length === 0)
          return [];
        return TRANSLATED.get(name)?.(this.#formula, first, second) ?? always(FREE);
      },
    );

    // All that a function gives may be of one kind. Then `sum(x) > 9` is still known to mean `sum(x) > 5`.
    const [kind, ...others] = new Set(overloads.map(({ result }) => result));
    if (others.length > 0 || (kind !== "bool" && kind !== "number" && kind !== "string")) return cases;
    const isFree = this.#formula.define(whenIs(cases, (shape) => shape.is === "free"));
    const translated = cases.filter(({ shape }) => shape.is !== "free");
    const all =
      isFree === FALSE ? translated : [...translated, ...given(isFree, this.#guess(kind, node, locals, isFree))];
    return kind === "string" ? all : this.#merged(kind, all);
  }

  /** Several cases of one kind as one, so that their number does not multiply. */
  #merged(kind: "bool" | "number", cases: readonly Case[]): Case[] {
    if (cases.length < 2) return [...cases];
    const hasValue = whenIs(cases, () => true);
    if (kind === "bool") {
      const isTrue = or(...cases.map(({ when, shape }) => and(when, termOf(shape))));
      return given(hasValue, truth(this.#formula.define(isTrue)));
    }
    const number = this.#formula.variable("Real");
    for (const { when, shape } of cases) this.#formula.assume(implies(when, equal(number, termOf(shape))));
    return given(hasValue, numberCase(number));
  }
}

function readsLocal({ reads }: Node): boolean {
  return [...reads].some((read) => typeof read === "number");
}

function decided(decisive: boolean, isDecided: Term, isOtherwise: Term): Case[] {
  return given(or(isDecided, isOtherwise), truth(decisive ? isDecided : isOtherwise));
}

/** Goes on from each choice of one case for each operand. */
function combine(
  operands: readonly (readonly Case[])[],
  next: (shapes: Shape[]) => Case[],
  chosen: Shape[] = [],
): Case[] {
  if (operands.reduce((choices, { length }) => choices * length, 1) > MOST_CASES) return always(FREE);
  const [first, ...rest] = operands;
  return first ? follow(first, (shape) => combine(rest, next, [...chosen, shape])) : next(chosen);
}

function evaluated(node: Node, bindings: Bindings): Case[] {
  return computed(() => compile(node)({ bindings, locals: [], meter: new Meter() }));
}

function computed(compute: () => Value): Case[] {
  try {
    return always(known(compute()));
  } catch (error) {
    if (error instanceof Fault) return [];
    throw error;
  }
}
