/** A configuration, ready to be asked about: by the solver, tool by tool, and by the real evaluator. */
import type { ToolDefinition } from "../../schemas/configuration.ts";
import type { CounterDeclaration, PolicyCondition, PolicyRule } from "../../schemas/policy.ts";
import type { Scenario } from "../../schemas/scenario.ts";
import type { InfluenceLabel } from "../../schemas/vocabulary.ts";
import { coversName } from "../core/authority/scope.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import { compileCondition } from "../core/policy/condition.ts";
import { type Meter, toMillionths } from "../core/policy/counters.ts";
import { consult, type LedgerState } from "../core/policy/decision.ts";
import { situationOf } from "../core/policy/residual.ts";
import { finish } from "../core/policy/truth.ts";
import { standInFor } from "../core/registry/unregistered.ts";
import { Rehearsal, type Rehearsed } from "../core/rehearsal.ts";
import { EXAMPLE_TIME } from "../core/release/examples.ts";
import { type ActiveRelease, openDraft, type ReleaseDraft } from "../core/release/release.ts";
import type { Line } from "./call/call.ts";
import { Expressions } from "./cel/keys.ts";

export class Policy {
  readonly draft: ReleaseDraft;
  readonly expressions: Expressions;
  readonly release: ActiveRelease;
  readonly #rehearsal: Rehearsal;
  #unretired: Policy | undefined;

  constructor(draft: ReleaseDraft) {
    const boundary = new HostCapabilityBoundary();
    this.draft = draft;
    this.expressions = new Expressions(draft.policy.constants);
    this.release = openDraft(boundary, draft);
    this.#rehearsal = new Rehearsal(boundary, this.release);
  }

  get counters(): readonly CounterDeclaration[] {
    return this.draft.policy.counters ?? [];
  }

  /** What a call to this name is decided by. Undefined if it is denied for its name alone. */
  definition(name: string): ToolDefinition | undefined {
    const { registry, policy } = this.release;
    const definition = registry.definition(name) ?? (policy.observesAll ? standInFor(name) : undefined);
    return definition?.lifecycle === "retired" ? undefined : definition;
  }

  /** Whether a host may decide this tool's calls in its own process. */
  isLocal(tool: string): boolean {
    return coversName(this.draft.policy.local ?? [], tool) && this.definition(tool)?.effect === "read";
  }

  /** The same, with no tool retired. A call to a retired tool is denied unread, so only this says what is true of one. */
  get unretired(): Policy {
    const tools = () => this.draft.tools.map((tool) => ({ ...tool, lifecycle: "active" as const }));
    this.#unretired ??= new Policy({ ...this.draft, tools: tools() });
    return this.#unretired;
  }

  /** Those that have a say. */
  rulesAbout(tool: string): PolicyRule[] {
    return this.draft.policy.rules.filter(({ tools = "*", shadow }) => !shadow && coversName(tools, tool));
  }

  /** What the real evaluator decides, as `replay` would for a file of this one line. */
  decide(line: Line): Rehearsed {
    const now = Date.parse(line.time ?? EXAMPLE_TIME);
    return this.#rehearsal.decide(this.#rehearsal.open(line as Scenario, now), line, now);
  }

  /** Whether the real evaluator finds a condition true of a call that it has decided. */
  isTrue(condition: PolicyCondition, line: Line, { assessment: { input } }: Rehearsed): boolean {
    if (!input) return false;
    const situation = situationOf(this.release.policy, input);
    const { counters } = this.release.policy.about(input.request.tool.definition);
    const charges = counters.map(({ charge }) => charge(situation)).flatMap((read) => (read.is ? [] : read.charge));
    const totals = new Map(Object.entries(line.counters ?? {}));
    const labels: readonly InfluenceLabel[] = line.influence ?? [];
    const state = { influence: { labels }, total: ({ counter }: Meter) => toMillionths(totals.get(counter) ?? 0) };
    const reduced = compileCondition(condition, this.counters).reduce(situation);
    return finish(reduced, consult(state as LedgerState, charges).answer) === true;
  }
}

/** The leaves of a condition, each with whether it stands under an odd number of `not`s. */
export function leavesOf(
  condition: PolicyCondition | undefined,
  isNegated = false,
): { leaf: PolicyCondition; isNegated: boolean }[] {
  if (!condition) return [];
  if (condition.not) return leavesOf(condition.not, !isNegated);
  return (
    (condition.all ?? condition.any)?.flatMap((operand) => leavesOf(operand, isNegated)) ?? [
      { leaf: condition, isNegated },
    ]
  );
}
