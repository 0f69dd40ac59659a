/** Questions about patterns themselves: are they well formed, do they narrow others, and which would fit a call. */
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { ResourceDeclaration, Workspace } from "../../../schemas/resources.ts";
import { isLiteral } from "../../lang/glob.ts";
import { commands } from "./kinds/command.ts";
import { emails } from "./kinds/email.ts";
import { names } from "./kinds/name.ts";
import { rootOf, styleOf } from "./kinds/path.ts";
import { paths } from "./kinds/path-pattern.ts";
import { urls } from "./kinds/url.ts";
import type { Matcher } from "./matcher.ts";
import { type DerivedResource, isReadable, withoutOperands } from "./resource.ts";

/** The resources of a scope or a grant: everything, or patterns by kind. A kind that is not listed means none. */
export type ResourceScope = "*" | Readonly<Record<string, "*" | readonly string[]>>;

const BUILT_IN: ReadonlyMap<string, Matcher> = new Map(
  Object.entries({ path: paths, operand: paths, url: urls, email: emails, command: commands }),
);

export function matcherOf(kind: string): Matcher {
  return BUILT_IN.get(kind) ?? names;
}

/** What a scope lists for one kind. */
export function patternsOf(scope: ResourceScope, kind: string): "*" | readonly string[] {
  if (scope === "*") return scope;
  return (Object.hasOwn(scope, kind) ? scope[kind] : undefined) ?? [];
}

/** Why a pattern is malformed for its kind, in words that follow the name of its field. */
export function patternFault(kind: string, pattern: string): string | undefined {
  if (pattern === "") return "must not be empty";
  if (pattern.length > LIMITS.pattern_length) return pastLimit("pattern_length");
  return isLiteral(pattern) ? matcherOf(kind).fault(pattern) : "must not hold a NUL character";
}

/** Why a workspace's root cannot be used, in words that follow the name of that field. */
export function workspaceFault(workspace: Workspace): string | undefined {
  if (isLiteral(workspace.root) && rootOf(workspace) !== undefined) return undefined;
  return styleOf(workspace) === "posix"
    ? "must be an absolute POSIX path, unless the style is windows"
    : "must be an absolute Windows path, with a drive or a share";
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

    const matcher = matcherOf(kind);
    const isSound = (pattern: string) => patternFault(kind, pattern) === undefined;
    const test = matcher.compile(outer.filter(isSound), "strict")(workspace);
    return inner.some((pattern) => {
      if (outer.includes(pattern)) return false;
      const extent = isSound(pattern) ? matcher.extent(pattern, workspace) : undefined;
      return extent === undefined || test(extent) !== true;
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
    const pattern = isReadable(resource) ? matcherOf(kind).spell(resource) : undefined;
    if (pattern === undefined || patternFault(kind, pattern) !== undefined) return undefined;
    byKind.set(kind, (byKind.get(kind) ?? new Set<string>()).add(pattern));
  }
  return Object.fromEntries(Array.from(byKind, ([kind, patterns]) => [kind, [...patterns]]));
}

/** The kinds of resource that a tool with these declarations can yield. */
export function kindsOf(declarations: readonly ResourceDeclaration[]): string[] {
  return [...new Set(declarations.flatMap(({ kind }) => (kind === "command" ? [kind, "path", "operand"] : kind)))];
}

/** Whether there is a workspace, and every resource is a readable path inside it. */
export function insideWorkspace(resources: readonly DerivedResource[], workspace: Workspace | undefined): boolean {
  if (!workspace) return false;
  const isInside = paths.compile(["**"], "strict")(workspace);
  return resources.every((resource) => resource.kind === "path" && isReadable(resource) && isInside(resource) === true);
}
