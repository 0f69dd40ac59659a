import type { Json } from "../../../schemas/json.ts";
import type { Formula, Member } from "../smt/formula.ts";
import type { Model } from "../smt/model.ts";
import { and, equal, FALSE, implies, not, or, real, type Term, term } from "../smt/terms.ts";
import { Collection } from "./collection.ts";

const KINDS = ["absent", "string", "number", "bool", "null", "list", "map"] as const;
export type SlotKind = (typeof KINDS)[number];

/** The solver is slow to spell out a long string. From this length on, it finds only a start and a length. */
const SPELLED = 16;
/** Up to this length it is still asked to try, since a pattern may not survive being padded. */
const WORTH_SPELLING = 64;

/** An example is no longer than this, in characters or items. */
const LONGEST = 200_000;

/** A string as the solver sees it. */
export interface Text {
  readonly term: Term;
  /** In code points. */
  readonly length: Term;
  /** The texts that it is compared with, in which `*` is a wildcard. Examples of resources are made from them too. */
  readonly mentions?: Set<string>;
}

/** A string that nothing is known of yet. Its variables are made when they are first used, since strings are costly. */
export class UnknownText implements Text {
  readonly mentions = new Set<string>();
  readonly #formula: Formula;
  #term: Term | undefined;
  #length: Term | undefined;

  constructor(formula: Formula) {
    this.#formula = formula;
  }

  get term(): Term {
    if (this.#term) return this.#term;
    this.#term = this.#formula.variable("String");
    this.#link();
    return this.#term;
  }

  get length(): Term {
    if (this.#length) return this.#length;
    this.#length = this.#formula.counting();
    this.#link();
    return this.#length;
  }

  valueIn(model: Model): string {
    const points = [...(this.#term ? model.string(this.#term) : "x")];
    const length = this.#length ? Math.min(Number(model.number(this.#length)), LONGEST) : points.length;
    // Prefixes and suffixes stay where they are.
    const middle = points.length >> 1;
    const padding = (points[middle] ?? "x").repeat(Math.max(0, length - points.length));
    return points.slice(0, length).toSpliced(middle, 0, padding).join("");
  }

  #link(): void {
    if (!this.#term || !this.#length) return;
    const spelled = term("str.len", this.#term);
    this.#formula.assume(or(equal(spelled, this.#length), term("<=", SPELLED, spelled, this.#length)));
    this.#formula.wishes.push(or(equal(spelled, this.#length), term(">", this.#length, WORTH_SPELLING)));
  }
}

/** A place for any JSON value, or for none. It grows parts as rules and schemas ask about them. */
export class Slot {
  /** The keys that lead to it, with `*` for one that is not known. */
  readonly path: readonly string[];
  readonly text: UnknownText;
  readonly #formula: Formula;
  readonly #kind: Term;
  readonly #named: Member<{ name: string; slot: Slot }>[] = [];
  #bool: Term | undefined;
  #number: Term | undefined;
  #items: Collection<Slot> | undefined;
  #others: Collection<Slot> | undefined;

  constructor(formula: Formula, path: readonly string[]) {
    this.path = path;
    this.text = new UnknownText(formula);
    this.#formula = formula;
    this.#kind = formula.variable("Int");
    formula.assume(term("<=", 0, this.#kind, KINDS.length - 1));
  }

  is(kind: SlotKind): Term {
    return equal(this.#kind, KINDS.indexOf(kind));
  }

  get bool(): Term {
    this.#bool ??= this.#formula.variable("Bool");
    return this.#bool;
  }

  get number(): Term {
    if (this.#number) return this.#number;
    const number = this.#formula.variable("Real");
    // No double of this size has a fraction.
    this.#formula.assume(or(term("<", real(-(2 ** 52)), number, real(2 ** 52)), term("is_int", number)));
    this.#formula.numbers.push(number);
    this.#number = number;
    return number;
  }

  /** Its items, if it is a list. */
  get items(): Collection<Slot> {
    this.#items ??= this.#collection();
    return this.#items;
  }

  /** What it has under a key. That is absent unless it is a map. */
  member(name: string): Slot {
    const known = this.#named.find(({ item }) => item.name === name);
    if (known) return known.item.slot;
    const slot = new Slot(this.#formula, [...this.path, name]);
    const isPresent = not(slot.is("absent"));
    this.#formula.assume(implies(isPresent, this.is("map")));
    this.#named.push({ isPresent, item: { name, slot } });
    return slot;
  }

  /** Whether it is a map in which a member with none of these names passes the test that `key` names. */
  someBeside(names: readonly string[], key: string, test: (member: Slot) => Term): Term {
    this.#others ??= this.#collection();
    const named = this.#formula.some(this.#named, ({ name, slot }) => (names.includes(name) ? FALSE : test(slot)));
    return or(named, and(this.is("map"), this.#others.some(key, test)));
  }

  valueIn(model: Model): Json | undefined {
    switch (KINDS[Number(model.number(this.#kind))]) {
      case "string":
        return this.text.valueIn(model);
      case "number":
        return this.#number ? model.number(this.#number) : 1;
      case "bool":
        return this.#bool !== undefined && model.holds(this.#bool);
      case "null":
        return null;
      case "list": {
        const items = this.#items?.membersIn(model).map((item) => item.valueIn(model) ?? null) ?? [];
        const length = this.#items ? Math.min(Number(model.number(this.#items.size)), LONGEST) : 0;
        return Array.from({ length }, (_, at) => items[Math.min(at, items.length - 1)] ?? null);
      }
      case "map": {
        const others = this.#others?.membersIn(model).map((slot, at) => ({ name: `other_${at + 1}`, slot })) ?? [];
        const members = [...this.#named.map(({ item }) => item), ...others];
        const entries = members.map(({ name, slot }) => [name, slot.valueIn(model)] as const);
        return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Json;
      }
      default:
        return undefined;
    }
  }

  #collection(): Collection<Slot> {
    return new Collection(this.#formula, () => {
      const slot = new Slot(this.#formula, [...this.path, "*"]);
      this.#formula.assume(not(slot.is("absent")));
      return slot;
    });
  }
}
