/**
 * What matching one pattern says about matching another, in every workspace: under any roots, in either style, and with or
 * without letter case. "No" is always a safe answer here. It only leaves more for the evaluator to confirm.
 */
import type { ResourceDeclaration } from "../../../schemas/resources.ts";
import { foldCase, type Manner } from "../../core/resources/kind.ts";
import { splitPath } from "../../core/resources/kinds/path.ts";
import { splitUrl } from "../../core/resources/kinds/url.ts";
import { resourceKind } from "../../core/resources/kinds.ts";
import type { Reading } from "../../core/resources/resource.ts";
import { compare, covers, isLiteral, MANY, overlaps, toGlob, WILD } from "../../lang/glob.ts";

export interface Use {
  readonly pattern: string;
  readonly manner: Manner;
}

export interface Relations {
  /** Whatever matches `inner` matches `outer`, and whatever may, may. */
  isWithin(inner: Use, outer: Use): boolean;
  /** What matches one cannot match the other. */
  areApart(left: Use, right: Use): boolean;
  /** What every readable resource matches. */
  readonly everything: Use;
}

export function relationsOf({ kind, case: letters }: Pick<ResourceDeclaration, "kind" | "case">): Relations {
  if (kind === "path" || kind === "operand") return PATHS;
  if (kind === "url") return URLS;
  if (kind === "command") return COMMANDS;
  if (kind === "email") return EMAILS;
  return letters === "insensitive" ? CASELESS_NAMES : NAMES;
}

/** A generous match may be of another spelling, which says nothing of a strict one. */
const mayImply = (inner: Use, outer: Use) => inner.manner === "strict" || outer.manner === "generous";

/** A sequence of globs, such as a path's segments, in a use. */
interface Globs {
  readonly globs: readonly string[];
  readonly manner: Manner;
}

/**
 * The globs with letter case removed in some manner. The generous one also joins a letter to an accent that follows it, so
 * `e*` may stop matching what it matched strictly. Such places become wildcards.
 */
function folded({ globs, manner }: Globs, by: Manner): string[] {
  const blurred = (glob: string) => (glob === MANY ? glob : glob.replace(/(?:[A-Za-z<=>]?[^ -~])+/gu, WILD));
  return globs.map((glob) => foldCase(manner === by ? glob : blurred(glob), by));
}

function liesWithin(inner: Globs, outer: Globs): boolean {
  return covers(outer.globs, inner.globs) && covers(folded(outer, outer.manner), folded(inner, outer.manner));
}

function liesApart(left: Globs, right: Globs): boolean {
  const by = left.manner === "strict" ? right.manner : left.manner;
  return compare(left.globs, right.globs) === false && compare(folded(left, by), folded(right, by)) === false;
}

/** A pattern that Windows reads otherwise than POSIX does, or cannot read. */
export function isUnportable(pattern: string): boolean {
  return /[\\:]|^\/\//.test(pattern) || namesOf(pattern).some((name) => /[. ]$/.test(name));
}

function namesOf(pattern: string): readonly string[] {
  return splitPath(toGlob(pattern), "posix")?.names ?? [];
}

/** Whether a path pattern starts at the workspace's roots. */
export function startsAtRoot({ pattern, manner }: Use): boolean {
  const names = namesOf(pattern);
  return !pattern.startsWith("/") && !(manner === "generous" && names[0] === MANY && names.length > 1);
}

/** From the top of a volume. A root may be any folder, also one inside another root. */
function anywhere(use: Use): Globs {
  return { globs: [...(startsAtRoot(use) ? [MANY] : []), ...namesOf(use.pattern)], manner: use.manner };
}

const PATHS: Relations = {
  everything: { pattern: "/**", manner: "generous" },
  isWithin(inner, outer) {
    if (!mayImply(inner, outer) || isUnportable(inner.pattern) || isUnportable(outer.pattern)) return false;
    if (!startsAtRoot(outer)) return liesWithin(anywhere(inner), anywhere(outer));
    const underRoot = ({ pattern, manner }: Use) => ({ globs: namesOf(pattern), manner });
    return startsAtRoot(inner) && liesWithin(underRoot(inner), underRoot(outer));
  },
  areApart: (left, right) =>
    !isUnportable(left.pattern) && !isUnportable(right.pattern) && liesApart(anywhere(left), anywhere(right)),
};

const oneGlob = ({ pattern, manner }: Use): Globs => ({ globs: [toGlob(pattern).replace(/\0+/g, WILD)], manner });

const NAMES: Relations = {
  everything: { pattern: "*", manner: "strict" },
  isWithin: (inner, outer) => covers(oneGlob(outer).globs, oneGlob(inner).globs),
  areApart: (left, right) => compare(oneGlob(left).globs, oneGlob(right).globs) === false,
};

const CASELESS_NAMES: Relations = {
  everything: NAMES.everything,
  isWithin: (inner, outer) => mayImply(inner, outer) && liesWithin(oneGlob(inner), oneGlob(outer)),
  areApart: (left, right) => liesApart(oneGlob(left), oneGlob(right)),
};

/** How `outer` strictly matches a reading that stands for all that `inner` does. */
function matchExtent(kind: string, inner: Use, outer: Use) {
  const { compile, extent } = resourceKind(kind);
  return compile([outer.pattern], "strict")(undefined)(extent(inner.pattern, undefined) as Reading);
}

const EMAILS: Relations = {
  everything: NAMES.everything,
  isWithin: (inner, outer) =>
    mayImply(inner, outer) &&
    /^[ -~]*$/.test(inner.pattern + outer.pattern) &&
    matchExtent("email", inner, outer) === true,
  areApart(left, right) {
    const partsOf = ({ pattern }: Use) => foldCase(toGlob(pattern), "generous").split("@");
    const [[leftName = "", leftDomain], [rightName = "", rightDomain]] = [partsOf(left), partsOf(right)];
    if (leftDomain === undefined || rightDomain === undefined) return false;
    // A generous match also tries an address without its +tag.
    const mayBeTagged = (name: string) => `${name.split("+")[0]}${WILD}`;
    const areNamesApart = isLiteral(leftName + rightName)
      ? leftName.split("+")[0] !== rightName.split("+")[0]
      : !overlaps(mayBeTagged(leftName), mayBeTagged(rightName));
    return areNamesApart || !overlaps(leftDomain, rightDomain);
  },
};

const urlOf = ({ pattern }: Use) => splitUrl(resourceKind("url").extent(pattern, undefined)?.value ?? "");

const URLS: Relations = {
  everything: { pattern: "**", manner: "strict" },
  // The manners differ only in how they read a path.
  isWithin: (inner, outer) =>
    (mayImply(inner, outer) || urlOf(outer).path === `/${MANY}`) && matchExtent("url", inner, outer) === true,
  areApart(left, right) {
    const [first, second] = [urlOf(left), urlOf(right)];
    if (first.origin.some((glob, at) => !overlaps(glob, second.origin[at] ?? ""))) return true;
    const arePathsApart =
      compare(first.segments, second.segments) === false && compare(first.loose, second.loose) === false;
    return arePathsApart && (left.manner === "strict" || right.manner === "strict");
  },
};

const COMMANDS: Relations = {
  everything: URLS.everything,
  isWithin: (inner, outer) => mayImply(inner, outer) && matchExtent("command", inner, outer) === true,
  areApart: (left, right) =>
    left.manner === "strict" && right.manner === "strict" && matchExtent("command", left, right) === false,
};
