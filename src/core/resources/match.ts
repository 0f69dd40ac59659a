/** The three questions put to a call's resources: by a scope or an allow grant, by a deny grant, and by a rule. */
import type { ResourcePredicate, Workspace } from "../../../schemas/resources.ts";
import { and, every, type Kleene, not, some } from "../../lang/kleene.ts";
import type { Manner, Test } from "./kind.ts";
import { resourceKind } from "./kinds.ts";
import { isWellFormed, patternsOf, type ResourceScope } from "./patterns.ts";
import { type DerivedResource, isRead, isReadable, withoutOperands } from "./resource.ts";

/** The first resource that a scope or an allow grant does not cover. Only `"*"` covers an opaque one. */
export function uncovered(
  scope: ResourceScope,
  resources: readonly DerivedResource[],
  workspace: Workspace | undefined,
): DerivedResource | undefined {
  const covers = compileScope(scope, workspace);
  return withoutOperands(resources).find((resource) => !covers(resource));
}

/** Compiles a scope, for a holder that asks it about many resources. */
export function compileScope(scope: ResourceScope, workspace: Workspace | undefined) {
  const test = scopeTest(scope, "strict", workspace);
  return (resource: DerivedResource): boolean => test(resource) === true;
}

/** Whether a deny grant's patterns may match some resource. `"*"` matches even a call that has none. */
export function touchesAny(
  scope: ResourceScope,
  resources: readonly DerivedResource[],
  workspace: Workspace | undefined,
): boolean {
  return scope === "*" || some(withoutOperands(resources), scopeTest(scope, "generous", workspace)) !== false;
}

/** Compiles a rule's `resource` predicate, to be applied to many calls. */
export function compileResourceTest(predicate: ResourcePredicate) {
  const { kind, all, any = [], except = [], access } = predicate;
  // An exception works against the match, so doubt about it falls the other way.
  const included = compile(kind, all ?? any, all ? "strict" : "generous");
  const excepted = compile(kind, except, all ? "generous" : "strict");
  const excused = compileSimilar(predicate);
  // A predicate does not know its rule's effect, and only "opaque" is safe in both an allow rule and a deny rule.
  const counts = ({ access: own }: DerivedResource): Kleene =>
    access === undefined || (own ?? "unknown") === access || (own === undefined && "opaque");

  const matcher = (workspace: Workspace | undefined) => {
    const [isIncluded, isExcepted] = [included(workspace), excepted(workspace)];
    return (resource: DerivedResource) =>
      !excused(resource, workspace) && and(isIncluded(resource), not(isExcepted(resource)));
  };

  const test = (resources: readonly DerivedResource[], workspace: Workspace | undefined): Kleene => {
    const tested = resources.filter((resource) => resource.kind === kind && counts(resource) !== false);
    if (tested.length === 0) return false;
    const matches = matcher(workspace);

    const someMatch = some(tested, (resource) => and(counts(resource), matches(resource)));
    if (!all) return someMatch;
    const allMatch = every(tested, (resource) => not(and(counts(resource), not(matches(resource)))));
    return and(someMatch, allMatch);
  };
  /** The resources that match, or may. */
  const select = (resources: readonly DerivedResource[], workspace: Workspace | undefined) => {
    const matches = matcher(workspace);
    return resources.filter((each) => each.kind === kind && counts(each) !== false && matches(each) !== false);
  };
  return Object.assign(test, { select });
}

/** The patterns of commands that have each of these harmful words. No other may let such a command through. */
export function spellingHazards(patterns: readonly string[], hazards: readonly string[]): string[] {
  return patterns.filter((pattern) => hazards.every((word) => ` ${pattern} `.includes(` ${word} `)));
}

/** Tests whether a grant of these commands, which may only read these paths, would cover an analyzed command. */
function compileSimilar({ except_similar: patterns = [], may_search: folders = [] }: ResourcePredicate) {
  const searchable = compile("path", folders, "strict");
  const harmless = compile("command", patterns, "strict");
  return (resource: DerivedResource, workspace: Workspace | undefined): boolean => {
    const { analysis } = resource;
    if (patterns.length === 0 || !analysis) return false;
    const isSearch = (target: DerivedResource) => isRead(target) && searchable(workspace)(target) === true;
    if (analysis.targets && !analysis.targets.every(isSearch)) return false;
    const test = analysis.hazards
      ? compile("command", spellingHazards(patterns, analysis.hazards), "strict")
      : harmless;
    return test(workspace)(resource) === true;
  };
}

/** Compiles the patterns of only those kinds that it meets. */
function scopeTest(scope: ResourceScope, manner: Manner, workspace: Workspace | undefined) {
  const tests = new Map<string, (resource: DerivedResource) => Kleene>();
  return (resource: DerivedResource): Kleene => {
    const patterns = patternsOf(scope, resource.kind);
    if (patterns === "*") return true;
    const test = tests.get(resource.kind) ?? compile(resource.kind, patterns, manner)(workspace);
    tests.set(resource.kind, test);
    return test(resource);
  };
}

/** A malformed pattern should have been refused earlier. Here it neither matches nor rules a match out. */
function compile(kind: string, patterns: readonly string[], manner: Manner): Test<DerivedResource> {
  if (patterns.length === 0) return () => () => false;
  const sound = patterns.filter((pattern) => isWellFormed(kind, pattern));
  const compiled = resourceKind(kind).compile(sound, manner);
  const otherwise = sound.length < patterns.length && "opaque";
  return (workspace) => {
    const test = compiled(workspace);
    return (resource) => (isReadable(resource) ? test(resource) || otherwise : "opaque");
  };
}
