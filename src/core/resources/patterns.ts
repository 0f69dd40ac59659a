/** Questions about patterns themselves: are they well formed, do they narrow others, and which would fit a call. */
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { ResourceDeclaration, Workspace } from "../../../schemas/resources.ts";
import { isLiteral } from "../../lang/glob.ts";
import { byRoot, paths, rootOf, styleOf } from "./kinds/path.ts";
import { resourceKind } from "./kinds.ts";
import { type DerivedResource, isReadable, withoutOperands } from "./resource.ts";

/** The resources of a scope or a grant: everything, or patterns by kind. A kind that is not listed means none. */
export type ResourceScope = "*" | Readonly<Record<string, "*" | readonly string[]>>;

/** What a scope lists for one kind. */
export function patternsOf(scope: ResourceScope, kind: string): "*" | readonly string[] {
  if (scope === "*") return scope;
  return (Object.hasOwn(scope, kind) ? scope[kind] : undefined) ?? [];
}

/** Why a new pattern is refused, in words that follow the name of its field. This may be tightened. */
export function patternFault(kind: string, pattern: string): string | undefined {
  return pattern.length > LIMITS.pattern_length ? pastLimit("pattern_length") : syntaxFault(kind, pattern);
}

/** Whether a pattern can be matched. That is all that is asked of a stored one, whatever is refused of new ones. */
export function isWellFormed(kind: string, pattern: string): boolean {
  return syntaxFault(kind, pattern) === undefined;
}

function syntaxFault(kind: string, pattern: string): string | undefined {
  if (pattern === "") return "must not be empty";
  return isLiteral(pattern) ? resourceKind(kind).syntaxFault(pattern) : "must not hold a NUL character";
}

/** The keys of the first root that cannot be used, and why not, in words that follow the name of that field. */
export function workspaceFault(workspace: Workspace): { keys: (string | number)[]; message: string } | undefined {
  const at = byRoot(workspace).findIndex((each) => !each || !isLiteral(each.root) || rootOf(each) === undefined);
  if (at < 0) return undefined;
  const message =
    styleOf(workspace) === "posix"
      ? "must be an absolute POSIX path, unless the style is windows"
      : "must be an absolute Windows path, with a drive or a share";
  return { keys: at === 0 ? ["root"] : ["roots", at - 1], message };
}

/**
 * The kind for which `child` may cover something that `parent` does not, or `"*"` if the child asks for all kinds.
 * Each of the child's patterns must lie within a single one of the parent's, so this errs only toward refusing.
 */
export function widens(
  child: ResourceScope,
  parent: ResourceScope,
  workspace: Workspace | undefined,
): string | undefined {
  if (parent === "*") return undefined;
  if (child === "*") return child;
  return Object.keys(child).find((kind) => {
    const [inner, outer] = [patternsOf(child, kind), patternsOf(parent, kind)];
    if (outer === "*") return false;
    if (inner === "*") return true;

    const { compile, extent: extentOf } = resourceKind(kind);
    const isSound = (pattern: string) => isWellFormed(kind, pattern);
    const test = compile(outer.filter(isSound), "strict")(workspace);
    return inner.some((pattern) => {
      if (outer.includes(pattern)) return false;
      if (!isSound(pattern)) return true;
      const extents = byRoot(workspace).map((each) => extentOf(pattern, each));
      return extents.some((extent) => extent === undefined || test(extent) !== true);
    });
  });
}

/**
 * The narrowest patterns that cover these resources, or undefined if one is opaque or cannot be spelled. They still
 * admit any query after a URL, and further words after a command.
 */
export function exactPatterns(resources: readonly DerivedResource[]): Record<string, string[]> | undefined {
  const byKind = new Map<string, Set<string>>();
  for (const resource of withoutOperands(resources)) {
    const { kind } = resource;
    const pattern = isReadable(resource) ? resourceKind(kind).exactPattern(resource) : undefined;
    if (pattern === undefined || patternFault(kind, pattern) !== undefined) return undefined;
    byKind.set(kind, (byKind.get(kind) ?? new Set<string>()).add(pattern));
  }
  return Object.fromEntries(Array.from(byKind, ([kind, patterns]) => [kind, [...patterns]]));
}

/** The kinds of resource that a tool with these declarations can yield. */
export function kindsOf(declarations: readonly ResourceDeclaration[]): string[] {
  return [
    ...new Set(declarations.flatMap((each) => [each.kind, ...(resourceKind(each.kind).alsoYields?.(each) ?? [])])),
  ];
}

/** Whether there is a workspace, and every resource is a readable path inside it. */
export function insideWorkspace(resources: readonly DerivedResource[], workspace: Workspace | undefined): boolean {
  if (!workspace) return false;
  const isInside = paths.compile(["**"], "strict")(workspace);
  return resources.every((resource) => resource.kind === "path" && isReadable(resource) && isInside(resource) === true);
}
