import type { SessionID } from "../../../schemas/ids.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Capability, Outcome, OutputLabel, Risk } from "../../../schemas/vocabulary.ts";
import { maskSecrets } from "../approval/mask.ts";
import { applyMode, type ModeEffect } from "../approval/mode.ts";
import { type EvaluationInput, expectInput } from "../authority/input.ts";
import { holdToScope } from "../authority/scope.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, isDenial } from "../denial.ts";
import type { ProposalAssessmentReference } from "../registry/proposal.ts";
import type { Situation } from "./condition.ts";
import { expectPolicy, type PolicySnapshot } from "./snapshot.ts";
import type { Reduced } from "./truth.ts";

/** What a decision, an approval and an authorization are all bound to. */
export interface BoundCall {
  readonly subject: string;
  readonly session: SessionID;
  readonly intentGeneration: number;
  readonly tool: string;
  readonly toolVersion: number;
  /** The digests of the tool's definition, of the request and of the policy. */
  readonly definition: string;
  readonly requestDigest: string;
  readonly policy: string;
  readonly capabilities: readonly Capability[];
}

/** A rule that can still fire. */
export interface ResidualRule {
  readonly id: string;
  readonly effect: Outcome;
  readonly when: Reduced;
  readonly message: string | undefined;
  /** The rule's `max_intent_age`, as the time at which the intent passes it. */
  readonly intentFreshUntil: number | undefined;
}

/** A residual as plain data, which is how it travels to the ledger. */
export interface ResidualClaim {
  readonly assessment: ProposalAssessmentReference;
  readonly call: BoundCall;
  readonly rules: readonly ResidualRule[];
  readonly outputs: readonly { readonly label: OutputLabel; readonly when: Reduced }[];
  readonly mode: ModeEffect;
  readonly deprecated: boolean;
  readonly authorizationTtlMs: number;
  /** What an approver would be shown. Absent if nobody can or need be asked, so that arguments travel only then. */
  readonly display: { readonly arguments: JsonObject; readonly risk: Risk } | undefined;
}

/** A policy reduced for one call: the rules that can still fire, holding only their stateful leaves. */
export type Residual = Sealed<"Residual", ResidualClaim>;

const residuals = stage<Residual>("Residual");
export const expectResidual = residuals.expect;

/** Applies the policy's ceiling, the session's mode, and all of every rule that needs no state. */
export function reducePolicy(
  boundary: HostCapabilityBoundary,
  policy: PolicySnapshot,
  input: EvaluationInput,
): Residual | Denial {
  expectPolicy(boundary, policy);
  expectInput(boundary, input);
  const { request, context, intent, need } = input;
  const { definition } = request.tool;

  const outside = policy.ceiling && holdToScope(need, policy.ceiling, "the policy's ceiling");
  if (outside) return outside;
  const mode = applyMode(input, policy.modes);
  if (isDenial(mode)) return mode;

  const situation = situationOf(policy, input);
  const about = policy.about(definition);
  const rules: ResidualRule[] = [];
  for (const compiled of about.rules) {
    const when = compiled.when(situation);
    if (when === false) continue;
    const { id, effect, message, max_intent_age: maxAge } = compiled.rule;
    const intentFreshUntil = maxAge === undefined ? undefined : intent.issuedAt + milliseconds(maxAge);
    rules.push({ id, effect, when, message, intentFreshUntil });
  }

  const mayAsk = context.interactive && (mode.asks || rules.some((rule) => rule.effect === "confirm"));
  return residuals.seal(boundary, {
    assessment: request.assessment,
    call: {
      subject: context.subject.id,
      session: context.session,
      intentGeneration: intent.generation,
      tool: definition.name,
      toolVersion: definition.version,
      definition: definition.digest,
      requestDigest: request.digest,
      policy: policy.digest,
      capabilities: need.capabilities,
    },
    rules,
    outputs: about.outputs.map(({ label, when }) => ({ label, when: when(situation) })),
    mode,
    deprecated: definition.lifecycle === "deprecated",
    authorizationTtlMs: policy.authorizationTtlMs,
    display: mayAsk
      ? { arguments: maskSecrets(request.arguments, definition.secret ?? []), risk: definition.risk }
      : undefined,
  });
}

function situationOf({ constants }: PolicySnapshot, input: EvaluationInput): Situation {
  const { request, context, facts = {}, need, now } = input;
  return {
    input,
    bindings: { args: request.arguments, facts, constants, subject: context.subject, tool: need.tool, now },
  };
}

/** Takes in a residual that the host's own Worker made, under the ledger's boundary. Only RPC can bring one. */
export function admitResidual(boundary: HostCapabilityBoundary, claim: ResidualClaim): Residual {
  return residuals.seal(boundary, { ...claim });
}
