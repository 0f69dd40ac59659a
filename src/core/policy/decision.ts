import type { DecisionReason } from "../../../schemas/calls.ts";
import type { Requirement } from "../../../schemas/challenges.ts";
import { LIMITS, limit, pastLimit } from "../../../schemas/limits.ts";
import type { Outcome, OutputLabel } from "../../../schemas/vocabulary.ts";
import { expectInfluence, type Influence } from "../authority/influence.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { expectResidual, type Residual, type ResidualRule } from "./residual.ts";
import { isUnknown, type StatefulLeaf, settle, type Truth } from "./truth.ts";

interface Verdict {
  readonly outcome: Outcome;
  /** In the order of the rules' ids, and at most `decision_reasons` of them. */
  readonly reasons: readonly DecisionReason[];
  /** The first obligation: confirmations that are due. */
  readonly requirements?: readonly Requirement[];
  /** The second: a time by which the authorization must be issued, since the intent is then too old for this rule. */
  readonly freshIntent?: { readonly rule: string; readonly until: number } | undefined;
}

/** The result of one policy on one input. It is evidence for issuance, and permits nothing by itself. */
export type PolicyDecision = Sealed<"PolicyDecision", Verdict & { residual: Residual; labels: readonly OutputLabel[] }>;

const decisions = stage<PolicyDecision>("PolicyDecision");
export const expectDecision = decisions.expect;

/** What the subject's ledger knows. */
export interface LedgerState {
  readonly influence: Influence;
}

interface Settled {
  readonly rule: ResidualRule;
  readonly value: Truth;
}

/** Settles a residual against the ledger's state. */
export function decide(boundary: HostCapabilityBoundary, residual: Residual, state: LedgerState): PolicyDecision {
  expectResidual(boundary, residual);
  expectInfluence(boundary, state.influence);
  if (state.influence.session !== residual.call.session)
    throw new BoundaryError("The influence is of another session.");

  const answer = (leaf: StatefulLeaf) => leaf.labels.some((label) => state.influence.labels.includes(label));
  const verdict = judge(
    residual.rules.map((rule) => ({ rule, value: settle(rule.when, answer) })),
    residual,
  );
  const reasons = verdict.reasons.slice(0, LIMITS.decision_reasons);
  if (residual.deprecated) reasons.push({ code: "tool_deprecated", message: "This tool is deprecated." });

  // A label whose condition is in doubt applies.
  const labels = residual.outputs.filter(({ when }) => settle(when, answer) !== false).map(({ label }) => label);
  return decisions.seal(boundary, { ...verdict, reasons, residual, labels });
}

/** Any `deny` denies. With no `allow`, deny. Otherwise any `confirm` asks. */
function judge(settled: readonly Settled[], { mode }: Residual): Verdict {
  const firing = (effect: Outcome) =>
    settled.filter(({ rule, value }) => rule.effect === effect && value === true).map(({ rule }) => rule);

  const denials = [...firing("deny").map(denial), ...errors(settled.filter(({ rule }) => rule.effect !== "allow"))];
  if (denials.length > 0) return { outcome: "deny", reasons: denials };

  const allowing = firing("allow");
  if (allowing.length === 0) {
    const none: DecisionReason = { code: "no_matching_rule", message: "No rule allows this call." };
    return { outcome: "deny", reasons: [none, ...errors(settled)] };
  }

  const asking = firing("confirm");
  const freshIntent = strictestAge([...allowing, ...asking]);
  const requirements: Requirement[] = asking.map(({ id, message }) => ({
    rule: id,
    message: message ?? `The rule ${id} asks for confirmation.`,
    need: 1,
  }));
  if (mode.asks) requirements.push({ message: "Destructive and critical tools need confirmation.", need: 1 });

  if (requirements.length === 0 || mode.waives) {
    const waived = requirementReasons("confirmation_waived", requirements);
    return { outcome: "allow", reasons: [...waived, ...allowing.map(allowance)], freshIntent };
  }
  if (requirements.length > LIMITS.challenge_requirements) {
    const message = `The number of rules that ask for confirmation ${pastLimit("challenge_requirements")}.`;
    return {
      outcome: "deny",
      reasons: [{ code: "evaluation_error", limit: limit("challenge_requirements"), message }],
    };
  }
  const reasons = requirementReasons("confirmation_required", requirements);
  return { outcome: "confirm", reasons, requirements, freshIntent };
}

function denial({ id, message }: ResidualRule): DecisionReason {
  return { code: "denied_by_rule", rule: id, message: message ?? `The rule ${id} denies this call.` };
}

function allowance({ id, message }: ResidualRule): DecisionReason {
  return { code: "allowed_by_rule", rule: id, message: message ?? `The rule ${id} allows this call.` };
}

/** A rule in error does not show its own message, which would claim something that nobody established. */
function errors(settled: readonly Settled[]): DecisionReason[] {
  return settled.flatMap(({ rule: { id }, value }) =>
    isUnknown(value)
      ? { code: value.code, rule: id, message: `The rule ${id} could not be evaluated. ${value.message}` }
      : [],
  );
}

function requirementReasons(code: DecisionReason["code"], requirements: readonly Requirement[]): DecisionReason[] {
  return requirements.map(({ rule, message }) => ({ code, rule, message }));
}

function strictestAge(rules: readonly ResidualRule[]): Verdict["freshIntent"] {
  return rules
    .flatMap(({ id, intentFreshUntil: until }) => (until === undefined ? [] : { rule: id, until }))
    .sort((a, b) => a.until - b.until)[0];
}
