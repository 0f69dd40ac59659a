import type { ConditionTrace } from "../../../schemas/evaluation.ts";
import type { PolicyRule, RuleExample } from "../../../schemas/policy.ts";
import { PermissionMode } from "../../../schemas/vocabulary.ts";
import { HostCapabilityBoundary } from "../boundary.ts";
import { Rehearsal } from "../rehearsal.ts";
import type { Reporter } from "./findings.ts";
import { openDraft, type ReleaseDraft } from "./release.ts";

/** An example with no `now` runs at a fixed moment, so that it does not pass one day and fail the next. */
export const EXAMPLE_TIME = "2026-01-01T12:00:00Z";

/** Runs the examples of rules that passed every other check. An example is about its own rule, so no ceiling applies. */
export function checkExamples(rules: readonly PolicyRule[], reporter: Reporter, draft: ReleaseDraft): void {
  const boundary = new HostCapabilityBoundary();
  const policy = { ...draft.policy, ceiling: undefined, modes: [...PermissionMode.options] };
  const release = openDraft(boundary, { ...draft, policy });
  const tools = draft.tools.map(({ name }) => name);
  const counters = draft.policy.counters?.map(({ id }) => id) ?? [];

  for (const [index, rule] of rules.entries()) {
    for (const [number, example] of rule.examples?.entries() ?? []) {
      const here = reporter.at(index, "examples", number);
      const unknown = Object.keys(example.counters ?? {}).find((id) => !counters.includes(id));
      if (!tools.includes(example.tool)) here.at("tool").unknown("tool", example.tool, tools);
      else if (unknown !== undefined) here.at("counters", unknown).unknown("counter", unknown, counters);
      else {
        const fault = faultOf(example, rule, new Rehearsal(boundary, release));
        if (fault) here.error("example_failed", fault);
      }
    }
  }
}

function faultOf(example: RuleExample, { id }: PolicyRule, rehearsal: Rehearsal): string | undefined {
  const { matches, tool, arguments: args, facts, provenance, cwd, ...scenario } = example;
  const now = Date.parse(scenario.now ?? EXAMPLE_TIME);
  const session = rehearsal.open(scenario, now);
  const decided = rehearsal.decide(session, { tool, arguments: args, facts, provenance, cwd }, now);

  const traces = decided.explain();
  const [reason] = decided.reasons;
  if (traces.length === 0 && reason && reason.code !== "no_matching_rule") {
    return `This example is denied before any rule sees it. ${reason.message}`;
  }
  const { value = false, when } = traces.find((trace) => trace.id === id) ?? {};
  if (value === matches) return undefined;
  return `For this example the rule ${id} is ${value}, not ${matches}. ${value === "error" && when ? errorIn(when) : ""}`.trim();
}

function errorIn({ error, operands = [] }: ConditionTrace): string {
  return error ?? operands.filter(({ value }) => value === "error").map(errorIn)[0] ?? "";
}
