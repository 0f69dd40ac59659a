import type { DecisionReason } from "../../../schemas/calls.ts";
import type { Requirement } from "../../../schemas/challenges.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { DEFAULTS, LIMITS, limit, pastLimit } from "../../../schemas/limits.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Outcome, OutputLabel, Would } from "../../../schemas/vocabulary.ts";
import { expectInfluence, type Influence } from "../authority/influence.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import type { Charge, Meter } from "./counters.ts";
import { expectResidual, type Residual } from "./residual.ts";
import type { RuleHead } from "./snapshot.ts";
import { type CounterLeaf, finish, isFailed, type StatefulLeaf, type Truth } from "./truth.ts";

interface Combined {
  readonly outcome: Outcome;
  /** In the order of the rules' ids, and at most `decision_reasons` of them. */
  readonly reasons: readonly DecisionReason[];
  /** The first obligation: confirmations that are due. */
  readonly requirements?: readonly Requirement[];
  readonly challengeTtlMs?: number;
  /** The second: a time by which the authorization must be issued, since the intent is then too old for this rule. */
  readonly freshIntent?: { readonly rule: string; readonly until: number } | undefined;
}

/** The result of one policy on one input. It is evidence for issuance, and permits nothing by itself. */
export type PolicyDecision = Sealed<
  "PolicyDecision",
  Combined & {
    residual: Residual;
    labels: readonly OutputLabel[];
    /** The shadow rules that would have had a say. */
    shadow: readonly string[];
    /** What the outcome was before `lift` made it an allow. */
    would?: Would;
  }
>;

const decisions = stage<PolicyDecision>("PolicyDecision");
export const expectDecision = decisions.expect;

interface RuleValue {
  readonly rule: RuleHead;
  readonly value: Truth;
  readonly show?: JsonObject | undefined;
}

/** What the subject's ledger knows. */
export interface LedgerState {
  readonly influence: Influence;
  /** A meter's total in millionths, before the call that is being decided. */
  readonly total: (meter: Meter) => bigint;
  readonly compared?: (leaf: CounterLeaf, total: bigint) => void;
}

/** Answers the stateful leaves of one call, and reads each total once. */
export function consult(state: LedgerState, charges: readonly Charge[]) {
  let totals: Map<string, bigint> | undefined;

  /** A counter of attempts includes the call that is being decided. */
  function total(meter: Meter): bigint {
    const own = charges.find((charge) => charge.meter.series === meter.series && charge.keptBy !== "success");
    totals ??= new Map();
    const sum = totals.get(meter.series) ?? state.total(meter) + BigInt(own?.amount ?? 0);
    totals.set(meter.series, sum);
    return sum;
  }

  function answer(leaf: StatefulLeaf): boolean {
    if (leaf.is === "influence") return leaf.labels.some((label) => state.influence.labels.includes(label));
    const sum = total(leaf.meter);
    state.compared?.(leaf, sum);
    return leaf.is === "above" ? sum > leaf.bound : sum < leaf.bound;
  }

  return { total, answer };
}

/** Finishes a residual against the ledger's state. */
export function decide(boundary: HostCapabilityBoundary, residual: Residual, state: LedgerState): PolicyDecision {
  expectResidual(boundary, residual);
  expectInfluence(boundary, state.influence);
  if (state.influence.session !== residual.call.session)
    throw new BoundaryError("The influence is of another session.");

  const { answer } = consult(state, residual.charges);
  const values = residual.rules.map(({ rule, when, shown }): RuleValue => {
    const value = finish(when, answer);
    if (!shown || value === false || isFailed(value)) return { rule, value };
    // Nobody is asked without all that the rule meant them to see.
    return shown.is === "error" ? { rule, value: shown } : { rule, value, show: shown.values };
  });
  const combined = combine(
    values.filter(({ rule }) => !rule.shadow),
    residual,
  );
  const { outcome, requirements, challengeTtlMs, freshIntent } = combined;
  const reasons = combined.reasons.slice(0, LIMITS.decision_reasons);
  if (residual.deprecated && !residual.objection)
    reasons.push({ code: "tool_deprecated", message: "This tool is deprecated." });

  const shadow = values
    .filter(({ rule, value }) => rule.shadow && sayOf(rule, value) !== undefined)
    .slice(0, LIMITS.decision_reasons)
    .map(({ rule }) => rule.id);
  // A label whose condition is in doubt applies.
  const labels = residual.outputs.filter(({ when }) => finish(when, answer) !== false).map(({ label }) => label);
  return decisions.seal(boundary, {
    outcome,
    reasons,
    requirements,
    challengeTtlMs,
    freshIntent,
    residual,
    labels,
    shadow,
  });
}

/** Allows an observed call that would have been denied or asked about, for `reasons`. No obligation is left. */
export function lift(
  boundary: HostCapabilityBoundary,
  decision: PolicyDecision,
  would: Would,
  reasons: readonly DecisionReason[],
): PolicyDecision {
  expectDecision(boundary, decision);
  const { residual, labels, shadow } = decision;
  if (!residual.observed) throw new BoundaryError("The policy does not observe this tool.");
  return decisions.seal(boundary, { outcome: "allow", would, reasons, residual, labels, shadow });
}

/** What a rule says, given its condition's value. Doubt never allows, and never silences a rule that restricts. */
function sayOf({ effect, on_opaque }: RuleHead, value: Truth): Outcome | undefined {
  if (typeof value === "boolean") return value ? effect : undefined;
  if (effect === "allow") return undefined;
  return isFailed(value) || on_opaque === "deny" ? "deny" : "confirm";
}

/** Any `deny` denies. With no `allow`, deny. Otherwise any `confirm` asks. */
function combine(values: readonly RuleValue[], residual: Residual): Combined {
  const { mode, intentIssuedAt } = residual;
  if (residual.objection) return { outcome: "deny", reasons: [residual.objection.denied] };
  const saying = (say: Outcome) => values.filter(({ rule, value }) => sayOf(rule, value) === say);

  const denying = saying("deny");
  if (denying.length > 0) return { outcome: "deny", reasons: denying.map(objection) };

  const allowing = saying("allow");
  if (allowing.length === 0) {
    const none: DecisionReason = { code: "no_matching_rule", message: "No rule allows this call." };
    return { outcome: "deny", reasons: [none, ...values.filter(({ value }) => isFailed(value)).map(objection)] };
  }

  const asking = saying("confirm");
  const freshIntent = strictestAge([...allowing, ...asking], intentIssuedAt);
  const due = asking.map(requirement);
  if (mode.asks) due.push({ message: "Destructive and critical tools need confirmation.", need: 1 });
  const requirements = mode.waives ? due.filter(({ firm }) => firm) : due;

  if (requirements.length === 0) {
    return {
      outcome: "allow",
      reasons: [...reasonsFor("confirmation_waived", due), ...allowing.map(allowance)],
      freshIntent,
    };
  }
  if (requirements.length > LIMITS.challenge_requirements) {
    const message = `The number of rules that ask for confirmation ${pastLimit("challenge_requirements")}.`;
    return {
      outcome: "deny",
      reasons: [{ code: "evaluation_error", limit: limit("challenge_requirements"), message }],
    };
  }
  const ttls = asking.flatMap(({ rule }) => rule.approval?.ttl ?? []);
  const challengeTtlMs = Math.min(...(ttls.length > 0 ? ttls : [DEFAULTS.challenge_ttl]).map(milliseconds));
  return {
    outcome: "confirm",
    reasons: reasonsFor("confirmation_required", requirements),
    requirements,
    challengeTtlMs,
    freshIntent,
  };
}

/** A rule in doubt does not show its own message, which would claim something that nobody established. */
function objection({ rule: { id, message }, value }: RuleValue): DecisionReason {
  if (isFailed(value)) {
    const cause = `The rule ${id} could not be evaluated. ${value.message}`;
    return { code: value.code, rule: id, limit: value.limit, message: cause };
  }
  return {
    code: "denied_by_rule",
    rule: id,
    message: value === true ? (message ?? `The rule ${id} denies this call.`) : unreadable(id),
  };
}

export function requirement({ rule: { id, effect, message, approval = {} }, value, show }: RuleValue): Requirement {
  const { count, from, signed, each_time, editable } = approval;
  // What a deny rule might have caught, only a person who sees this very call may let through.
  const firm = effect === "deny" || count !== undefined || from !== undefined || signed || each_time;
  return {
    rule: id,
    message: value === true ? (message ?? `The rule ${id} asks for confirmation.`) : unreadable(id),
    need: count ?? 1,
    from,
    signed: signed || undefined,
    show,
    firm: firm || undefined,
    editable,
  };
}

function unreadable(id: string): string {
  return `The rule ${id} may apply: what the call touches cannot be told for certain from its arguments.`;
}

function allowance({ rule: { id, message } }: RuleValue): DecisionReason {
  return { code: "allowed_by_rule", rule: id, message: message ?? `The rule ${id} allows this call.` };
}

function reasonsFor(code: DecisionReason["code"], requirements: readonly Requirement[]): DecisionReason[] {
  return requirements.map(({ rule, message }) => ({ code, rule, message }));
}

function strictestAge(firing: readonly RuleValue[], intentIssuedAt: number): Combined["freshIntent"] {
  let strictest: Combined["freshIntent"];
  for (const { rule } of firing) {
    const until = rule.max_intent_age ? intentIssuedAt + milliseconds(rule.max_intent_age) : Infinity;
    if (until < (strictest?.until ?? Infinity)) strictest = { rule: rule.id, until };
  }
  return strictest;
}
