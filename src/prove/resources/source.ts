import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { isTemplate, pointersIn, type ResourceDeclaration } from "../../../schemas/resources.ts";
import { isDenial } from "../../core/denial.ts";
import { deriveResources } from "../../core/resources/derive.ts";
import { resourceKind } from "../../core/resources/kinds.ts";
import { kindsOf } from "../../core/resources/patterns.ts";
import { toGlob, WILD } from "../../lang/glob.ts";
import type { UnknownCall } from "../call/call.ts";
import { Collection } from "../call/collection.ts";
import type { Slot } from "../call/slot.ts";
import type { Model } from "../smt/model.ts";
import { fitsGlobs } from "../smt/regex.ts";
import {
  and,
  attempt,
  bool,
  equal,
  FALSE,
  implies,
  not,
  or,
  real,
  string,
  type Term,
  TRUE,
  term,
} from "../smt/terms.ts";
import { type Trial, textsFor } from "./samples.ts";
import { knownIn, type Touched, UnknownResources } from "./touched.ts";

/** Of the texts that match alike, so many are offered: a schema or an expression may rule some out. */
const ALIKE = { plain: 2, constrained: 40 };

/** The most resources of one kind that get variables of their own. A leaf takes two to four. */
const MOST_RESOURCES = 96;

/** A path whose names every file system reads as they are written. */
const PLAIN_PATH = /^(\.?\/)?([\w.-]*[\w-]\/)*[\w.-]*[\w-]$/;
const MOST_PLAIN_PATHS = 32;

/** A choice among real texts for a declaration's argument. */
export interface Offer {
  readonly isTaken: Term;
  readonly texts: readonly string[];
  /** The arguments with the texts that a model chose. */
  fill(args: JsonObject, model: Model): JsonObject;
}

/** All that an unknown call touches by one declaration. */
export class Source {
  readonly #call: UnknownCall;
  readonly #declaration: ResourceDeclaration;
  readonly #kinds = new Map<string, { resources: UnknownResources; members: Collection<Touched> }>();
  readonly #questions = new Map<Term, { kind: string; test: (resource: Touched) => Term }>();
  /** The arguments that it reads, unless a list lies on the way to one. */
  readonly #slots: readonly Slot[] | undefined;
  readonly #isAbsent: Term | undefined;

  constructor(call: UnknownCall, declaration: ResourceDeclaration) {
    this.#call = call;
    this.#declaration = declaration;
    const { formula } = call;
    const { kind: own, from, optional, default: fallback } = declaration;
    const ways = pointersIn(from).map((pointer) => wayTo(call.slot("args"), fromPointer(pointer)));
    const isPlain = ways.every(({ isWhole }) => isWhole);
    const isAbsent = and(...ways.map((way) => way.isAbsent));
    this.#slots = isPlain ? ways.map(({ slot }) => slot) : undefined;
    this.#isAbsent = isPlain ? isAbsent : undefined;

    for (const kind of kindsOf([declaration])) {
      const resources = new UnknownResources(call, kind, declaration);
      const isSingle = isPlain && own !== "command";
      const members = new Collection(formula, () => this.#make(resources), isSingle ? 1 : MOST_RESOURCES);
      if (isSingle) formula.assume(term("<=", members.size, 1));
      this.#kinds.set(kind, { resources, members });
      const isEmpty = equal(members.size, 0);
      const mayBeEmpty = bool(optional === true && fallback === undefined);
      formula.assume(implies(and(mayBeEmpty, isAbsent), isEmpty));
      if (kind === own) formula.assume(implies(isEmpty, and(mayBeEmpty, isPlain ? isAbsent : TRUE)));
    }
  }

  /** Whether some resource of a kind passes the test that `key` names. */
  some(kind: string, key: string, test: (resource: Touched) => Term): Term {
    const answer = this.#kinds.get(kind)?.members.some(key, test) ?? FALSE;
    if (answer !== FALSE) this.#questions.set(answer, { kind, test });
    return answer;
  }

  get hasPaths(): boolean {
    return this.#kinds.has("path");
  }

  /** Names the reading of its argument, if the solver knows that argument's text but not what the text stands for. */
  get unread(): string | undefined {
    const { kind, from } = this.#declaration;
    const isCompared = this.#isSpelled() === FALSE && this.#slots?.some(({ text }) => text.mentions.size > 0);
    return isCompared ? `which ${kind} the text of ${from} stands for (a resource condition avoids that)` : undefined;
  }

  /** The patterns that its resources of a kind are put to. */
  patterns(kind: string): string[] {
    const lists = this.#kinds.get(kind)?.resources.lists.values() ?? [];
    return [...new Set([...lists].flatMap(({ patterns }) => patterns))];
  }

  /** Holds the answers about it to those that real texts give in a workspace. */
  offer({ workspace, blends }: Trial): Offer {
    const { formula } = this.#call;
    const { kind, from } = this.#declaration;
    const mentions = this.#slots?.flatMap(({ text }) => [...text.mentions]) ?? [];
    const patterns = new Map(
      [...this.#kinds.keys()].map((each) => [each, [...(each === kind ? mentions : []), ...this.patterns(each)]]),
    );
    const known = knownIn(workspace);

    const seen = new Map<string, number>();
    const samples = [...new Set([...mentions, ...textsFor(kind, patterns, blends)]), undefined].flatMap((text) => {
      const args = text === undefined ? {} : written({}, from, [text]);
      const derived = args && deriveResources([this.#declaration], args, { workspace, cwd: undefined });
      if (!derived || isDenial(derived)) return [];
      const touched = derived.resources.map((resource) => ({ kind: resource.kind, resource: known(resource) }));
      const answers = Array.from(this.#questions.values(), ({ kind, test }) =>
        touched.some((each) => each.kind === kind && test(each.resource) === TRUE),
      );
      const alike = (seen.get(`${answers}`) ?? 0) + 1;
      seen.set(`${answers}`, alike);
      const isKept =
        text === undefined || mentions.includes(text) || alike <= ALIKE[mentions.length > 0 ? "constrained" : "plain"];
      return isKept ? [{ text, answers, isChosen: formula.variable("Bool") }] : [];
    });

    const chosen = (some: typeof samples) => or(...some.map(({ isChosen }) => isChosen));
    const isOne = term("(_ at-most 1)", ...samples.map(({ isChosen }) => isChosen), FALSE);
    const isTaken = and(
      chosen(samples),
      from.includes("*") && !isTemplate(from) ? TRUE : isOne,
      ...samples.map(({ text, isChosen }) => implies(isChosen, this.#holds(text))),
      ...[...this.#questions.keys()].map((answer, at) =>
        equal(answer, chosen(samples.filter(({ answers }) => answers[at]))),
      ),
    );
    return {
      isTaken: or(this.#isSpelled(), isTaken),
      texts: samples.flatMap(({ text }) => text ?? []),
      fill: (args, model) => {
        const texts = samples.flatMap(({ text, isChosen }) => (model.holds(isChosen) ? (text ?? []) : []));
        return this.#slots || texts.length === 0 ? args : (written(args, from, texts) ?? args);
      },
    };
  }

  #make(resources: UnknownResources): Touched {
    const { formula } = this.#call;
    const { kind, from, default: fallback } = this.#declaration;
    const isReadable = formula.variable("Bool");
    const [slot] = isTemplate(from) || kind === "command" ? [] : (this.#slots ?? []);
    if (!slot) return resources.make(isReadable);

    const isInteger = resourceKind(kind).freeForm ? slot.is("number") : FALSE;
    formula.assume(
      implies(isReadable, or(slot.is("string"), isInteger, and(bool(fallback !== undefined), this.#isAbsent ?? TRUE))),
    );
    if (kind === "path") return this.#makePath(resources, slot, isReadable);
    const isSpelled = this.#isSpelled();
    if (isSpelled === FALSE) return resources.make(isReadable);
    const { term: text } = slot.text;
    formula.assume(
      implies(isSpelled, equal(isReadable, not(or(equal(text, string("")), term("str.contains", text, string(WILD)))))),
    );
    return resources.make(isReadable, (patterns, matches) => {
      const fits = attempt(() => fitsGlobs(text, patterns.map(toGlob)));
      return fits ? implies(and(isSpelled, isReadable), equal(matches, fits)) : TRUE;
    });
  }

  /** Where its argument is a plain path that an expression names, it ends in those names, whatever the workspace. */
  #makePath(resources: UnknownResources, slot: Slot, isReadable: Term): Touched {
    const { formula } = this.#call;
    // This step comes before that of `make`, which relates all the patterns that have been asked about.
    formula.atLast(() => {
      for (const path of [...slot.text.mentions].filter((text) => PLAIN_PATH.test(text)).slice(0, MOST_PLAIN_PATHS)) {
        const pattern = path.startsWith("/") ? path : `**/${path.replace(/^\.\//, "")}`;
        const isThat = and(isReadable, slot.is("string"), equal(slot.text.term, string(path)));
        formula.assume(implies(isThat, touched.matches([pattern], "generous").yes));
      }
    });
    const touched = resources.make(isReadable);
    return touched;
  }

  /** Where the resource is its argument, letter for letter. The solver then needs no samples. */
  #isSpelled(): Term {
    const { kind, from, case: letters } = this.#declaration;
    const isExact = resourceKind(kind).freeForm && letters !== "insensitive" && !isTemplate(from);
    return (isExact && this.#slots?.[0]?.is("string")) || FALSE;
  }

  /** That the arguments hold a text, or none. Those within a list are filled in afterwards. */
  #holds(text: string | undefined): Term {
    const { from } = this.#declaration;
    if (!this.#slots) {
      const { isAbsent } = wayTo(this.#call.slot("args"), fromPointer(pointersIn(from)[0] ?? ""));
      return text === undefined ? isAbsent : not(isAbsent);
    }
    if (text === undefined) return this.#isAbsent ?? TRUE;
    const parts = partsOf(from, text) ?? [];
    return and(
      ...this.#slots.map((slot, at) => {
        const part = parts[at] ?? "";
        const asText = attempt(() => and(slot.is("string"), equal(slot.text.term, string(part)))) ?? FALSE;
        const isInteger = resourceKind(this.#declaration.kind).freeForm && /^[1-9]\d{0,14}$/.test(part);
        return or(asText, isInteger ? and(slot.is("number"), equal(slot.number, real(Number(part)))) : FALSE);
      }),
    );
  }
}

/** Follows keys as far as none may be a list's. An argument is absent if it, or a map on the way to it, is absent or null. */
function wayTo(slot: Slot, [key, ...rest]: readonly string[]): { slot: Slot; isAbsent: Term; isWhole: boolean } {
  const isNothing = or(slot.is("absent"), slot.is("null"));
  if (key === undefined || /^(\*|\d+)$/.test(key)) return { slot, isAbsent: isNothing, isWhole: key === undefined };
  const way = wayTo(slot.member(key), rest);
  return { ...way, isAbsent: or(isNothing, and(slot.is("map"), way.isAbsent)) };
}

/** What each pointer of a declaration must hold for it to read this text. */
function partsOf(from: string, text: string): string[] | undefined {
  if (!isTemplate(from)) return [text];
  const literals = from.split(/\{[^}]*\}/).map((literal) => literal.replace(/[^\w\s]/g, "\\$&"));
  return new RegExp(`^${literals.join("(.+?)")}$`, "s").exec(text)?.slice(1);
}

/** The arguments with texts where a declaration reads them. A list gets an item for each, and any other place the first. */
function written(args: JsonObject, from: string, texts: readonly string[]): JsonObject | undefined {
  const put = (value: Json | undefined, [key, ...rest]: readonly string[], texts: readonly string[]): Json => {
    if (key === undefined) return texts[0] ?? null;
    const items = Array.isArray(value) ? value : [];
    if (key === "*" && isJsonObject(value))
      return Object.fromEntries(
        texts.map((text, at) => [`other_${at + 1}`, put(Object.values(value)[0], rest, [text])]),
      );
    if (key === "*")
      return Array.from({ length: Math.max(texts.length, items.length) }, (_, at) =>
        put(items[at] ?? items[0], rest, [texts[at % texts.length] as string]),
      );
    if (/^\d+$/.test(key) && !isJsonObject(value))
      return Array.from({ length: Math.max(items.length, Math.min(Number(key), 99) + 1) }, (_, at) =>
        at === Number(key) ? put(items[at], rest, texts) : (items[at] ?? null),
      );
    const members = isJsonObject(value) ? value : {};
    return { ...members, [key]: put(Object.hasOwn(members, key) ? members[key] : undefined, rest, texts) };
  };
  if (!isTemplate(from)) return put(args, fromPointer(from), texts) as JsonObject;
  const parts = partsOf(from, texts[0] ?? "");
  return (
    parts &&
    pointersIn(from).reduce((all, pointer, at) => put(all, fromPointer(pointer), parts.slice(at)) as JsonObject, args)
  );
}
