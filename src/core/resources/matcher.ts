import type { Workspace } from "../../../schemas/resources.ts";
import type { Reading } from "./resource.ts";
import type { Verdict } from "./verdict.ts";

/**
 * Which way doubt falls. Where a match permits something, only the resource as written counts: `strict`. Where it
 * forbids, so does every other spelling of what may be the same thing: `generous`.
 */
export type Manner = "strict" | "generous";

/** Compiled patterns, which one policy applies to the workspaces of many sessions. */
export type Test<T = Reading> = (workspace: Workspace | undefined) => (resource: T) => Verdict;

/** The pattern language of one kind of resource. */
export interface Matcher {
  /** Why a pattern is malformed. The other methods are given only patterns without a fault. */
  fault(pattern: string): string | undefined;
  /** Tests whether a resource matches one of the patterns. */
  compile(patterns: readonly string[], manner: Manner): Test;
  /** A reading with wildcards that stands for all that the pattern strictly matches, if that can be known. */
  extent(pattern: string, workspace: Workspace | undefined): Reading | undefined;
  /** The narrowest pattern that matches a reading, if it has no unknown part. */
  spell(reading: Reading): string | undefined;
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
