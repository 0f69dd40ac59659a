/** One resource of a call, as patterns see it. It is unknown in a proof, and known where an example is looked for. */
import type { Access, ResourceDeclaration, ResourcePredicate, Workspace } from "../../../schemas/resources.ts";
import type { Manner } from "../../core/resources/kind.ts";
import { resourceKind } from "../../core/resources/kinds.ts";
import { compileResourceTest } from "../../core/resources/match.ts";
import { type DerivedResource, isReadable, type Reading } from "../../core/resources/resource.ts";
import type { Kleene } from "../../lang/kleene.ts";
import type { UnknownCall } from "../call/call.ts";
import { and, bool, FALSE, implies, not, or, type Term, TRUE } from "../smt/terms.ts";
import { isUnportable, type Relations, relationsOf, startsAtRoot, type Use } from "./relations.ts";

/** Comparing patterns takes the square of their number. Beyond this, only equal ones are known to be related. */
const MOST_COMPARED = 400;

/** One of Kleene's values: true where `yes`, opaque where only `may`, and otherwise false. */
export interface Match {
  readonly yes: Term;
  readonly may: Term;
}

export type Excuse = Pick<ResourcePredicate, "except_similar" | "may_search">;

export interface Touched {
  /** The access that a shell line gives it. */
  has(access: Access): Term;
  matches(patterns: readonly string[], manner: Manner): Match;
  isExcused(excuse: Excuse): Term;
}

interface PatternList {
  readonly patterns: readonly string[];
  readonly manner: Manner;
}

const keyOf = ({ patterns, manner }: PatternList) => JSON.stringify([manner, patterns]);

/** For one pattern: the lists that match whatever it does, and those that match none of that. */
interface Consequence {
  readonly within: readonly string[];
  readonly apart: readonly string[];
}

/**
 * The unknown resources of one kind that one declaration yields. Each has a variable for each list of patterns, and no
 * text: that is what makes a proof hold however a path is spelled, and wherever the workspace is.
 */
export class UnknownResources {
  readonly lists = new Map<string, PatternList>();
  readonly #call: UnknownCall;
  readonly #kind: string;
  readonly #declaration: ResourceDeclaration;
  readonly #relations: Relations;
  readonly #consequences = new Map<string, Consequence[]>();

  constructor(call: UnknownCall, kind: string, declaration: ResourceDeclaration) {
    this.#call = call;
    this.#kind = kind;
    this.#declaration = declaration;
    this.#relations = relationsOf({ kind, case: declaration.case });
  }

  /** `exactly` says whether it matches, if its text is known to the solver. */
  make(isReadable: Term, exactly?: (patterns: readonly string[], matches: Term) => Term): Touched {
    const { formula } = this.#call;
    const matched = new Map<string, Match>();
    const matches = (patterns: readonly string[], manner: Manner): Match => {
      if (patterns.length === 0) return { yes: FALSE, may: FALSE };
      const key = keyOf({ patterns, manner });
      const known = matched.get(key);
      if (known) return known;
      this.lists.set(key, { patterns, manner });
      const yes = formula.variable("Bool");
      const mayBeOpaque = or(not(isReadable), this.#mayBeInDoubt({ patterns, manner }));
      const may = formula.variable("Bool");
      formula.assume(and(implies(yes, and(may, isReadable)), or(isReadable, may), implies(may, or(yes, mayBeOpaque))));
      formula.assume(exactly?.(patterns, yes) ?? TRUE);
      matched.set(key, { yes, may });
      return { yes, may };
    };
    formula.atLast(() => formula.assume(implies(isReadable, this.#lemmas(matched))));
    return { has: this.#access(), matches, isExcused: this.#excuses(matches) };
  }

  #access(): Touched["has"] {
    const { formula } = this.#call;
    const { kind, analyze } = this.#declaration;
    if (kind !== "command" || !(this.#kind === "path" || (this.#kind === "command" && analyze))) return () => FALSE;
    const hasAccess = this.#kind === "path" ? TRUE : formula.variable("Bool");
    const writes = formula.variable("Bool");
    return (access) => and(hasAccess, access === "write" ? writes : not(writes));
  }

  /** What the table of programs says of a command is not translated. A longer list of exceptions only excuses more. */
  #excuses(matches: Touched["matches"]): Touched["isExcused"] {
    const { formula } = this.#call;
    const asked = new Map<string, [Excuse, Term]>();
    const includes = (all: readonly string[] = [], some: readonly string[] = []) =>
      some.every((each) => all.includes(each));
    const isWider = (wide: Excuse, narrow: Excuse) =>
      includes(wide.except_similar, narrow.except_similar) && includes(wide.may_search, narrow.may_search);

    return (excuse) => {
      if (!excuse.except_similar || !this.#declaration.analyze) return FALSE;
      const key = JSON.stringify([excuse.except_similar, excuse.may_search]);
      const known = asked.get(key);
      if (known) return known[1];
      const isExcused = formula.variable("Bool");
      formula.assume(implies(isExcused, matches(excuse.except_similar, "strict").yes));
      for (const [other, isOtherwiseExcused] of asked.values()) {
        if (isWider(other, excuse)) formula.assume(implies(isExcused, isOtherwiseExcused));
        if (isWider(excuse, other)) formula.assume(implies(isOtherwiseExcused, isExcused));
      }
      asked.set(key, [excuse, isExcused]);
      return isExcused;
    };
  }

  /** Where a list can be opaque for a resource that is readable. */
  #mayBeInDoubt({ patterns, manner }: PatternList): Term {
    if (this.#declaration.kind === "command") return bool(this.#kind !== "url");
    if (this.#kind !== "path") return FALSE;
    if (patterns.some(isUnportable)) return TRUE;
    return patterns.some((pattern) => startsAtRoot({ pattern, manner })) ? not(this.#call.hasWorkspace) : FALSE;
  }

  /** If a list matches, then one of its patterns does, with all that follows from that. */
  #lemmas(matched: ReadonlyMap<string, Match>): Term {
    const all = (keys: readonly string[], part: (match: Match) => Term) =>
      and(...keys.flatMap((key) => (matched.has(key) ? part(matched.get(key) as Match) : [])));
    const ifMatched = ({ within, apart }: Consequence) =>
      and(
        all(within, ({ yes }) => yes),
        all(apart, ({ may }) => not(may)),
      );
    const ifPossible = ({ within }: Consequence) => all(within, ({ may }) => may);

    const { pattern, manner } = this.#relations.everything;
    return and(
      ...this.#consequencesOf({ patterns: [pattern], manner }).map(ifMatched),
      ...Array.from(matched, ([key, { yes, may }]) => {
        const consequences = this.#consequencesOf(this.lists.get(key) as PatternList);
        return and(implies(yes, or(...consequences.map(ifMatched))), implies(may, or(...consequences.map(ifPossible))));
      }),
    );
  }

  #consequencesOf(list: PatternList): Consequence[] {
    const known = this.#consequences.get(keyOf(list));
    if (known) return known;
    const lists = [...this.lists];
    const mayCompare = lists.reduce((sum, [, { patterns }]) => sum + patterns.length, 0) <= MOST_COMPARED;
    const related = lists.map(([key, other]) => ({
      key,
      ...relate(list, other, mayCompare ? this.#relations : undefined),
    }));
    const consequences = list.patterns.map((_, at) => ({
      within: related.filter(({ isWithin }) => isWithin[at]).map(({ key }) => key),
      apart: related.filter(({ isApart }) => isApart[at]).map(({ key }) => key),
    }));
    this.#consequences.set(keyOf(list), consequences);
    return consequences;
  }
}

/** Many tools share their rules, and so their lists. Each entry lasts as long as its policy. */
const compared = new WeakMap<object, WeakMap<object, Map<Relations | undefined, Record<string, Related>>>>();

/** For each pattern of one list: whether another list takes in all that it matches, and whether it takes in none. */
interface Related {
  readonly isWithin: readonly boolean[];
  readonly isApart: readonly boolean[];
}

/** With no `relations`, only equal patterns are known to be related. */
function relate(list: PatternList, other: PatternList, relations: Relations | undefined): Related {
  const byOther = kept(compared, list.patterns, () => new WeakMap());
  const byManners = kept(
    kept(byOther, other.patterns, () => new Map()),
    relations,
    () => ({}),
  );
  const usesOf = ({ patterns, manner }: PatternList) => patterns.map((pattern): Use => ({ pattern, manner }));
  const isSame = (left: Use, right: Use) => left.pattern === right.pattern && left.manner === right.manner;
  const manners = `${list.manner} ${other.manner}`;
  byManners[manners] ??= {
    isWithin: usesOf(list).map((use) =>
      usesOf(other).some((outer) => isSame(use, outer) || relations?.isWithin(use, outer)),
    ),
    isApart: usesOf(list).map((use) => usesOf(other).every((each) => relations?.areApart(use, each))),
  };
  return byManners[manners];
}

function kept<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => NoInfer<Value>,
): Value {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

/** Gives a function that makes a real resource answer as the evaluator has it, in one workspace. */
export function knownIn(workspace: Workspace): (resource: DerivedResource) => Touched {
  const tests = new Map<string, (reading: Reading) => Kleene>();
  const known = new Map<string, Touched>();

  function touchedBy(resource: DerivedResource): Touched {
    const values = new Map<string, Kleene>();
    const compile = ({ patterns, manner }: PatternList) =>
      resourceKind(resource.kind).compile(patterns, manner)(workspace);
    return {
      has: (access) => bool(resource.access === access),
      matches(patterns, manner) {
        if (patterns.length === 0) return { yes: FALSE, may: FALSE };
        const key = resource.kind + keyOf({ patterns, manner });
        const test = kept(tests, key, () => compile({ patterns, manner }));
        const value = kept(values, key, () => (isReadable(resource) ? test(resource) : "opaque"));
        return { yes: bool(value === true), may: bool(value !== false) };
      },
      isExcused({ except_similar, may_search }) {
        const unlessExcused = { kind: "command", any: ["**"], except_similar, may_search };
        return bool(
          except_similar !== undefined && compileResourceTest(unlessExcused)([resource], workspace) === false,
        );
      },
    };
  }
  return (resource) => kept(known, JSON.stringify(resource), () => touchedBy(resource));
}
