import type { Json } from "../../../schemas/json.ts";
import { type Failure, failure, listOf, noAlternative } from "./failure.ts";
import { isPresent, type SchemaNode } from "./node.ts";
import type { Check, Run } from "./run.ts";

/** The checks that apply other subschemas to the same value. */
export function* combinatorChecks(node: SchemaNode): Iterable<Check> {
  const { ref, allOf = [], not } = node;
  for (const schema of ref ? [ref, ...allOf] : allOf) yield (value, run) => run.check(schema, value);
  if (node.anyOf) yield unionCheck("anyOf", node.anyOf);
  if (node.oneOf) yield unionCheck("oneOf", node.oneOf);
  if (not) {
    const failed = failure("not", () => describeNot(not));
    yield (value, run) => (run.fits(not, value) ? failed : undefined);
  }
  if (node.if) {
    yield (value, run) => {
      const branch = chosenBranch(node, value, run);
      return branch && run.check(branch, value);
    };
  }
}

/** `then` or `else`, as `if` decides. */
export function chosenBranch(node: SchemaNode, value: Json, run: Run): SchemaNode | undefined {
  return node.if && (run.fits(node.if, value) ? node.whenTrue : node.whenFalse);
}

/** The branches that a value fits, given that it fits the union. */
export function fittingBranches(branches: readonly SchemaNode[], value: Json, run: Run): SchemaNode[] {
  const candidates = branches.filter((branch) => !run.screen(branch, value));
  return candidates.length === 1 ? candidates : candidates.filter((branch) => run.fits(branch, value));
}

const AMBIGUOUS = failure("oneOf", () => "must fit exactly one alternative, but fits several");

/**
 * Screening spares a recursive union from exploring branches that the value is plainly not meant for. It also picks the
 * error: where one branch is left, its failure is the one to mend.
 */
function unionCheck(keyword: "anyOf" | "oneOf", branches: readonly SchemaNode[]): Check {
  return (value, run) => {
    const failures: Failure[] = [];
    let fitted = false;
    for (const branch of branches) {
      if (run.screen(branch, value)) continue;
      const failed = run.check(branch, value);
      if (failed) failures.push(failed);
      else if (keyword === "anyOf") return undefined;
      else if (fitted) return AMBIGUOUS;
      else fitted = true;
    }
    if (fitted) return undefined;
    const causes = failures.length > 0 ? failures : branches.map((branch) => run.screen(branch, value));
    if (causes.length === 1) return causes[0];
    const failed = noAlternative(keyword, causes.filter(isPresent));
    run.spend(failed.alternatives.length);
    return failed;
  };
}

/** Spells out the usual exclusions, which have a single keyword. */
function describeNot(excluded: SchemaNode): string {
  if (excluded.checks.length === 1) {
    if (excluded.const !== undefined) return `must not be ${listOf([excluded.const])}`;
    if (excluded.enum) return `must not be any of ${listOf(excluded.enum)}`;
    if (excluded.type) return `must not be of type ${excluded.type.join(" or ")}`;
    if (excluded.pattern) return `must not match the pattern ${listOf([excluded.pattern.source])}`;
    if (excluded.required) return `must lack at least one of the properties ${listOf([...excluded.required])}`;
  }
  return `must not fit the schema at #${excluded.path}`;
}
