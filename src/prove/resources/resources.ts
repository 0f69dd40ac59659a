/** The questions that a rule, the ceiling and a mode put to what an unknown call touches, as `src/core/resources/match.ts` does. */
import type { Access, ResourceDeclaration, ResourcePredicate } from "../../../schemas/resources.ts";
import { kindsOf, patternsOf, type ResourceScope } from "../../core/resources/patterns.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import type { UnknownCall } from "../call/call.ts";
import { and, bool, not, or, type Term, TRUE } from "../smt/terms.ts";
import { Source } from "./source.ts";
import type { Match, Touched } from "./touched.ts";

type Test = (resource: Touched, has: (access: Access) => Term) => Term;

/** The sources of a call, which two policies share where their declarations read it alike. */
export function sourcesOf(call: UnknownCall): Map<string, Source> {
  return call.formula.once("sources", () => new Map());
}

export class Resources {
  readonly #call: UnknownCall;
  readonly #declarations: readonly ResourceDeclaration[];

  constructor(call: UnknownCall, declarations: readonly ResourceDeclaration[]) {
    this.#call = call;
    this.#declarations = declarations;
  }

  /** The value of a rule's `resource` leaf. */
  test(predicate: ResourcePredicate): Match {
    const { kind, all, any = [], except = [], access } = predicate;
    const counts = (has: (access: Access) => Term): Match => {
      if (access === undefined) return { yes: TRUE, may: TRUE };
      const hasNone = not(or(has("read"), has("write")));
      return access === "unknown"
        ? { yes: hasNone, may: hasNone }
        : { yes: has(access), may: or(has(access), hasNone) };
    };
    const matches = (resource: Touched): Match => {
      const included = resource.matches(all ?? any, all ? "strict" : "generous");
      const excepted = resource.matches(except, all ? "generous" : "strict");
      const isLeftIn = not(resource.isExcused(predicate));
      return {
        yes: and(isLeftIn, included.yes, not(excepted.may)),
        may: and(isLeftIn, included.may, not(excepted.yes)),
      };
    };
    const some = (what: string, test: Test) => this.#some(kind, `${what} ${canonicalJson(predicate)}`, test);

    const yes = some("matches", (resource, has) => and(counts(has).yes, matches(resource).yes));
    const may = some("may match", (resource, has) => and(counts(has).may, matches(resource).may));
    if (!all) return { yes, may };
    const fails = some("fails", (resource, has) => and(counts(has).yes, not(matches(resource).may)));
    const mayFail = some("may fail", (resource, has) => and(counts(has).may, not(matches(resource).yes)));
    return { yes: and(yes, not(mayFail)), may: and(may, not(fails)) };
  }

  /** Whether a scope covers all of them. */
  areWithin(scope: ResourceScope): Term {
    const kinds = kindsOf(this.#declarations).filter((kind) => kind !== "operand");
    return not(or(...kinds.map((kind) => this.#someOutside(kind, patternsOf(scope, kind)))));
  }

  /** Whether there are some, and all are paths in the workspace. */
  areInWorkspace(): Term {
    const isOutside = kindsOf(this.#declarations).map((kind) => this.#someOutside(kind, kind === "path" ? ["**"] : []));
    return and(this.#someOutside("path", []), not(or(...isOutside)));
  }

  #someOutside(kind: string, patterns: "*" | readonly string[]): Term {
    if (patterns === "*") return bool(false);
    return this.#some(kind, `outside ${canonicalJson(patterns)}`, (resource) =>
      not(resource.matches(patterns, "strict").yes),
    );
  }

  #some(kind: string, key: string, test: Test): Term {
    const sources = sourcesOf(this.#call);
    const answers = this.#declarations
      .filter((declaration) => kindsOf([declaration]).includes(kind))
      .map(({ access: declared, rewrite: _, ...reading }) => {
        const source = sources.get(canonicalJson(reading)) ?? new Source(this.#call, reading);
        sources.set(canonicalJson(reading), source);
        // What a shell line touches has the access that the line gives it, as has a command that is analyzed.
        const isDeclared = kind === reading.kind && !reading.analyze;
        return source.some(kind, `${key} ${isDeclared && declared}`, (resource) =>
          test(resource, (access) => (isDeclared ? bool(access === declared) : resource.has(access))),
        );
      });
    return or(...answers);
  }
}
