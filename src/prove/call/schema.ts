/** Whether a value fits a JSON Schema. A keyword that is not translated is a guess, which equal schemas share. */
import type { Json } from "../../../schemas/json.ts";
import type { Numeric } from "../../lang/cel/numbers.ts";
import { KIND_OF_TYPE } from "../../lang/cel/types.ts";
import { writeJson } from "../../lang/json/write.ts";
import { inPlace, type SchemaNode, type TypeName } from "../../lang/schema/node.ts";
import { SchemaDocument } from "../../lang/schema/read.ts";
import { asSpelled } from "../../lang/schema/values.ts";
import type { Formula } from "../smt/formula.ts";
import { isFoundIn } from "../smt/regex.ts";
import {
  and,
  attempt,
  bool,
  count,
  equal,
  FALSE,
  implies,
  ite,
  not,
  or,
  real,
  string,
  type Term,
  TRUE,
  term,
} from "../smt/terms.ts";
import { MOST_MEMBERS } from "./collection.ts";
import { schemaKeys } from "./schema-keys.ts";
import type { Slot } from "./slot.ts";

/** A schema may recur. Below this depth, or after so many subschemas, the rest is guessed. */
const DEEPEST = 6;
const MOST_SUBSCHEMAS = 1500;

const BOUNDS = { minimum: ">=", maximum: "<=", exclusiveMinimum: ">", exclusiveMaximum: "<" } as const;

const COMPARISONS = {
  ">=": (a, b) => a >= b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  "<": (a, b) => a < b,
  "=": (a, b) => a >= b && a <= b,
} satisfies Record<string, (a: Numeric, b: Numeric) => boolean>;

const GUESSED = {
  list: ["contains", "unevaluatedItems"],
  map: ["patternProperties", "unevaluatedProperties", "propertyNames", "minProperties", "maxProperties"],
} as const;

/** Whether what `slot` holds fits `schema`. Unless it is `open`, an object may have only the keys that it names. */
export function fitsSchema(formula: Formula, slot: Slot, schema: Json, open: boolean): Term {
  const translation = new Translation(formula, schema);
  const { root } = translation;
  return and(translation.fits(root, slot), open ? TRUE : translation.isClosed(root, slot));
}

class Translation {
  readonly root: SchemaNode;
  readonly #formula: Formula;
  readonly #keyOf: (node: SchemaNode) => string;
  #left = MOST_SUBSCHEMAS;

  constructor(formula: Formula, schema: Json) {
    const { root, nodes } = new SchemaDocument(schema);
    this.root = root;
    this.#formula = formula;
    this.#keyOf = schemaKeys(schema, nodes);
  }

  fits(node: SchemaNode, slot: Slot): Term {
    if (node.never) return FALSE;
    return this.#once("fits", node, slot, () =>
      and(
        this.#value(node, slot),
        implies(slot.is("number"), this.#number(node, slot)),
        implies(slot.is("string"), this.#string(node, slot)),
        implies(slot.is("list"), and(this.#list(node, slot), this.#guessed("list", node, slot))),
        implies(slot.is("map"), and(this.#map(node, slot), this.#guessed("map", node, slot))),
        this.#combined(node, slot),
      ),
    );
  }

  /** As `findUnknownKey` has it, for a value that one subschema alone describes. */
  isClosed(node: SchemaNode, slot: Slot): Term {
    const { ref, properties, required = [], additionalProperties: others, items } = node;
    const describes = properties || node.required || others || items;
    const isContainer = or(slot.is("list"), slot.is("map"));
    const isIntricate =
      node.prefixItems || node.unevaluatedItems || node.patternProperties || node.unevaluatedProperties;
    if (ref && inPlace(node).length === 1 && !describes && !isIntricate) return this.isClosed(ref, slot);
    if (inPlace(node).length > 0 || isIntricate)
      return implies(isContainer, this.#guess("closing", node, slot, isContainer));
    if (!describes) return TRUE;

    return this.#once("closed", node, slot, () => {
      const names = [...(properties?.keys() ?? [])];
      const key = `closed ${this.#keyOf(node)}`;
      return and(
        ...Array.from(properties ?? [], ([name, member]) => this.isClosed(member, slot.member(name))),
        others ? not(slot.someBeside(names, key, (member) => not(this.isClosed(others, member)))) : TRUE,
        properties && !others ? not(slot.someBeside([...names, ...required], "any", () => TRUE)) : TRUE,
        items
          ? not(
              and(
                slot.is("list"),
                slot.items.some(key, (item) => not(this.isClosed(items, item))),
              ),
            )
          : TRUE,
      );
    });
  }

  #once(question: string, node: SchemaNode, slot: Slot, translate: () => Term): Term {
    // A slot's own term tells it from every other.
    return this.#formula.once(`${question} ${this.#keyOf(node)} ${slot.is("map")}`, () => {
      if (slot.path.length <= DEEPEST && this.#left-- > 0) return this.#formula.define(translate());
      const isPresent = not(slot.is("absent"));
      return implies(isPresent, this.#guess(`size (${question})`, node, slot, isPresent));
    });
  }

  #value({ type, enum: options, const: only }: SchemaNode, slot: Slot): Term {
    const isOfType = (name: TypeName) =>
      and(slot.is(KIND_OF_TYPE[name]), name === "integer" ? term("is_int", slot.number) : TRUE);
    return and(
      type ? or(...type.map(isOfType)) : TRUE,
      options ? or(...options.map((option) => this.#is(option, slot))) : TRUE,
      only === undefined ? TRUE : this.#is(only, slot),
    );
  }

  #is(value: Json, slot: Slot): Term {
    if (value === null) return slot.is("null");
    if (typeof value === "boolean") return and(slot.is("bool"), equal(slot.bool, bool(value)));
    if (typeof value === "number" || typeof value === "bigint")
      return and(slot.is("number"), this.#compare("=", slot, value));
    const isOfKind = slot.is(typeof value === "string" ? "string" : Array.isArray(value) ? "list" : "map");
    if (typeof value === "string") slot.text.mentions.add(value);
    const isSame = typeof value === "string" ? attempt(() => equal(slot.text.term, string(value))) : undefined;
    const guess = () => this.#formula.guess(`is ${writeJson(value)} ${isOfKind}`, this.#name("enum", slot), isOfKind);
    return and(isOfKind, isSame ?? guess());
  }

  #number(node: SchemaNode, slot: Slot): Term {
    const bounds = Object.entries(BOUNDS).map(([keyword, operator]) => {
      const bound = node[keyword as keyof typeof BOUNDS];
      return bound === undefined ? TRUE : this.#compare(operator, slot, bound);
    });
    const { multipleOf: unit } = node;
    if (unit === undefined) return and(...bounds);
    const isSafe = (number: Term) => term("<", real(-(2 ** 53)), number, real(2 ** 53));
    const isExact = and(isSafe(slot.number), isSafe(real(unit)));
    const guess = this.#guess("multipleOf", node, slot, and(slot.is("number"), not(isExact)));
    return and(...bounds, ite(isExact, term("is_int", term("/", slot.number, real(unit))), guess));
  }

  /** A schema takes a large double for the decimal that spells it. That changes the answer only for the one nearest the bound. */
  #compare(operator: keyof typeof COMPARISONS, slot: Slot, bound: Numeric): Term {
    const exact = term(operator, slot.number, real(asSpelled(bound)));
    const nearest = Number(bound);
    if (Math.abs(nearest) <= Number.MAX_SAFE_INTEGER) return exact;
    const isDouble = this.#formula.once(`double ${slot.number}`, () => this.#formula.variable("Bool"));
    this.#formula.wishes.push(not(isDouble));
    const passes = COMPARISONS[operator](asSpelled(nearest), asSpelled(bound));
    return ite(and(isDouble, equal(slot.number, real(nearest))), bool(passes), exact);
  }

  #string(node: SchemaNode, slot: Slot): Term {
    const { minLength, maxLength, pattern } = node;
    const matches = pattern && attempt(() => isFoundIn(slot.text.term, pattern.re2));
    return and(
      isBetween(minLength, () => slot.text.length, maxLength),
      pattern ? (matches ?? this.#guess("pattern", node, slot, slot.is("string"))) : TRUE,
    );
  }

  #list(node: SchemaNode, slot: Slot): Term {
    const { minItems, maxItems, uniqueItems, prefixItems, items } = node;
    const isSized = isBetween(minItems, () => slot.items.size, maxItems);
    const guessFrom = (size: number, keyword: string) => {
      const isLong = and(slot.is("list"), term(">=", slot.items.size, size));
      return implies(isLong, this.#guess(keyword, node, slot, isLong));
    };
    const isUnique = uniqueItems ? guessFrom(2, "uniqueItems") : TRUE;
    if (!prefixItems) {
      const fails = items && slot.items.some(`fits ${this.#keyOf(items)}`, (item) => not(this.fits(items, item)));
      return and(isSized, isUnique, not(fails ?? FALSE));
    }
    const first = prefixItems.slice(0, MOST_MEMBERS).map((schema, index) => {
      const { isPresent, item } = slot.items.at(index);
      return implies(isPresent, this.fits(schema, item));
    });
    return and(isSized, isUnique, ...first, guessFrom(first.length + 1, "items"));
  }

  #map(node: SchemaNode, slot: Slot): Term {
    const { properties = new Map<string, SchemaNode>(), required = [], dependents = [] } = node;
    const has = (name: string) => not(slot.member(name).is("absent"));
    // Beside `patternProperties`, which keys are the others is part of that keyword's guess.
    const others = node.patternProperties ? undefined : node.additionalProperties;
    const fails = (schema: SchemaNode) =>
      slot.someBeside([...properties.keys()], `fits ${this.#keyOf(schema)}`, (member) =>
        not(this.fits(schema, member)),
      );
    return and(
      ...Array.from(required, has),
      ...Array.from(properties, ([name, schema]) => implies(has(name), this.fits(schema, slot.member(name)))),
      ...dependents.map(([name, schema]) => implies(has(name), this.fits(schema, slot))),
      others ? not(fails(others)) : TRUE,
    );
  }

  #combined({ ref, allOf = [], anyOf, oneOf, not: excluded, ...node }: SchemaNode, slot: Slot): Term {
    const fits = (schema: SchemaNode | undefined) => (schema ? this.fits(schema, slot) : TRUE);
    return and(
      fits(ref),
      ...allOf.map(fits),
      anyOf ? or(...anyOf.map(fits)) : TRUE,
      oneOf ? equal(count(oneOf.map(fits)), 1) : TRUE,
      excluded ? not(fits(excluded)) : TRUE,
      node.if ? ite(fits(node.if), fits(node.whenTrue), fits(node.whenFalse)) : TRUE,
    );
  }

  #guessed(kind: keyof typeof GUESSED, node: SchemaNode, slot: Slot): Term {
    const keyword = GUESSED[kind].find((each) => node[each] !== undefined);
    return keyword ? this.#guess(keyword, node, slot, slot.is(kind)) : TRUE;
  }

  #guess(keyword: string, node: SchemaNode, slot: Slot, when: Term): Term {
    return this.#formula.guess(`${keyword} ${this.#keyOf(node)} ${slot.is("map")}`, this.#name(keyword, slot), when);
  }

  #name(keyword: string, { path }: Slot): string {
    return `the schema's ${keyword} of ${path.join(".")}`;
  }
}

function isBetween(least: number | undefined, size: () => Term, most: number | undefined): Term {
  const bound = (operator: string, limit: number | undefined) =>
    limit === undefined ? TRUE : term(operator, size(), `${BigInt(limit)}`);
  return and(bound(">=", least), bound("<=", most));
}
