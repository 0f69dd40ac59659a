/** What a kind of resource must provide. The modules in `kinds/` do, and `kinds.ts` is their table. */
import type { ResourceDeclaration, Workspace } from "../../../schemas/resources.ts";
import type { Kleene } from "../../lang/kleene.ts";
import type { Style } from "./kinds/path.ts";
import type { DerivedResource, Reading } from "./resource.ts";

/**
 * Which way doubt falls. Where a match permits something, only the resource as written counts: `strict`. Where it
 * forbids, so does every other spelling of what may be the same thing: `generous`.
 */
export type Manner = "strict" | "generous";

/** Compiled patterns, which one policy applies to the workspaces of many sessions. */
export type Test<T = Reading> = (workspace: Workspace | undefined) => (resource: T) => Kleene;

/** One text from a call's arguments, with all that its meaning depends on. */
export interface Argument {
  readonly declaration: Omit<ResourceDeclaration, "from">;
  /** Undefined if the argument is no text, is empty, or holds a NUL. */
  readonly text: string | undefined;
  /** Canonical, or undefined if it is not known. */
  readonly cwd: string | undefined;
  readonly style: Style;
}

export interface ResourceKind {
  /** What an argument touches. At least one resource is of this kind, and is opaque if the text cannot be read. */
  read(argument: Argument): Iterable<DerivedResource>;
  /** The other kinds that `read` can yield. */
  alsoYields?(declaration: Argument["declaration"]): readonly string[];
  /** It has no syntax: an integer is read as its digits, and a template's parts are kept from running together. */
  readonly freeForm?: true;
  /** The limit on a call's texts of this kind together. Without one, each text and value has a limit of its own. */
  readonly totalLength?: "command_length";
  /** That limit, where it is not `resource_length`. */
  readonly ownLength?: "url_length";
  /** Only rules see it: no scope, grant, approver or log does. It counts toward the limit `operands`. */
  readonly rulesOnly?: true;
  /** The value without the parts in which secrets travel, for the audit log. Absent if there are no such parts. */
  redact?(reading: Reading): string;

  /**
   * Why a pattern cannot be read. The methods below are given only patterns without a fault. Stored patterns are put
   * to this test too, so it must never refuse more than it did: a new refusal belongs in `patternFault`.
   */
  syntaxFault(pattern: string): string | undefined;
  /** Tests whether a resource matches one of the patterns. */
  compile(patterns: readonly string[], manner: Manner): Test;
  /**
   * For an index of patterns. A reading has all the parts of a pattern that matches it strictly or, if the reading has no
   * wildcard, that may match it in any way. An index stores these, so a change needs a new index.
   */
  partsOfPattern(pattern: string): string[];
  partsOf(reading: Reading): string[];
  /** A reading with wildcards that stands for all that the pattern strictly matches under `root`, if that can be known. */
  extent(pattern: string, workspace: Workspace | undefined): Reading | undefined;
  /** The narrowest pattern that matches a reading, if it has no unknown part. */
  exactPattern(reading: Reading): string | undefined;
  /** A wider pattern, for the `similar` offer. What a program deletes or sends to is its target, and is widened less. */
  similarPattern?(reading: Reading, style: Style, isTarget: boolean): string | undefined;
}

/** A resource of the declared kind and access, which is opaque until it is given a value. */
export function declaredResource({ kind, access }: Argument["declaration"]): DerivedResource {
  return { kind, ...(access && { access }) };
}

/** The `read` of a kind whose text names one resource. `canonical` gives undefined for what it cannot read. */
export function readOne(canonical: (text: string, argument: Argument) => string | undefined): ResourceKind["read"] {
  return (argument) => {
    const { declaration, text } = argument;
    const resource = declaredResource(declaration);
    const value = text && canonical(text, argument);
    if (value === undefined) return [resource];
    if (declaration.case !== "insensitive") return [{ ...resource, value }];
    return [{ ...resource, value: foldCase(value, "strict"), folded: true }];
  };
}

/**
 * Removes letter case. Systems differ on letters such as the Kelvin sign, whose lower case is another letter's too,
 * and on combining accents, so only the generous manner folds those.
 */
export function foldCase(text: string, manner: Manner): string {
  if (manner === "generous") return text.toLowerCase().toUpperCase().normalize("NFC");
  return text.replace(/\p{Lu}/gu, (upper) =>
    upper.toLowerCase().toUpperCase() === upper ? upper.toLowerCase() : upper,
  );
}
