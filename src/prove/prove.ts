/** What the command line asks of the prover. docs/policy-as-code.md says what the answers mean. */
import type { Invariant } from "../../schemas/invariants.ts";
import type { ReleaseDraft } from "../core/release/release.ts";
import { compareTool, isUnchanged, toolsToCompare } from "./compare.ts";
import { proveInvariant } from "./invariants.ts";
import { Policy } from "./policy.ts";
import { findEmptiness, findErrors, findIdleRules, type Remark } from "./review.ts";
import type { Verdict } from "./search.ts";
import type { Solver } from "./smt/solver.ts";

export type Result = Verdict & { readonly id: string };

export interface Report {
  readonly results: Result[];
  readonly warnings: Remark[];
}

/** A result for each invariant, and warnings about the whole policy. */
export async function proveInvariants(
  solver: Solver,
  draft: ReleaseDraft,
  invariants: readonly Invariant[],
): Promise<Report> {
  const policy = new Policy(draft);
  const report: Report = { results: [], warnings: [] };
  for (const invariant of invariants) {
    const verdict = await proveInvariant(solver, policy, invariant);
    report.results.push(resultOf(invariant.id, verdict));
    if (verdict.status === "proved") report.warnings.push(...(await findEmptiness(solver, policy, invariant)));
  }
  report.warnings.push(
    ...(await review(
      solver,
      policy,
      draft.tools.map(({ name }) => name),
    )),
  );
  return report;
}

/** A result for each tool. With `warns`, also warnings about the tools that changed, and the rules that are about no other. */
export async function proveNoLooser(
  solver: Solver,
  old: ReleaseDraft,
  draft: ReleaseDraft,
  { warns = true } = {},
): Promise<Report> {
  const [before, after] = [new Policy(old), new Policy(draft)];
  const results: Result[] = [];
  for (const id of toolsToCompare(before, after))
    results.push(resultOf(id, await compareTool(solver, before, after, id)));
  if (!warns) return { results, warnings: [] };
  const changed = draft.tools.map(({ name }) => name).filter((name) => !isUnchanged(before, after, name));
  return { results, warnings: await review(solver, after, changed) };
}

/** Each call names a session of its own, so that `replay` takes all of a report's calls in one file. */
function resultOf(id: string, verdict: Verdict): Result {
  return { id, ...verdict, ...(verdict.status === "refuted" && { call: { ...verdict.call, session: id } }) };
}

async function review(solver: Solver, policy: Policy, tools: readonly string[]): Promise<Remark[]> {
  const others = policy.draft.tools.filter(({ name }) => !tools.includes(name));
  const elsewhere = new Set(others.flatMap(({ name }) => policy.rulesAbout(name)));
  const rules = policy.draft.policy.rules.filter((rule) => !elsewhere.has(rule));
  return [...(await findIdleRules(solver, policy, rules)), ...(await findErrors(solver, policy, tools))];
}
