import type { DisplayHint } from "../../../schemas/display.ts";
import type { DelegationID, ReceiptID, SessionID } from "../../../schemas/ids.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import type { Capability, OutputLabel, Risk } from "../../../schemas/vocabulary.ts";
import { writeLongJson } from "../../lang/json/pieces.ts";
import { applyMode, type ModeEffect } from "../approval/mode.ts";
import { type EvaluationInput, expectInput } from "../authority/input.ts";
import { coversName, holdToScope } from "../authority/scope.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny, isDenial } from "../denial.ts";
import { maskSecrets } from "../registry/pointers.ts";
import type { ProposalAssessmentReference } from "../registry/proposal.ts";
import { type DerivedResource, withoutOperands } from "../resources/resource.ts";
import type { Charge } from "./counters.ts";
import type { Situation } from "./formula.ts";
import { expectPolicy, type PolicySnapshot, type RuleHead } from "./snapshot.ts";
import { type Evaluated, mayBeOpaque, type Reduced } from "./truth.ts";

/** What a decision, an approval and an authorization are all bound to. */
export interface BoundCall {
  readonly subject: string;
  readonly session: SessionID;
  readonly intentGeneration: number;
  readonly delegation?: DelegationID | undefined;
  readonly parent?: ReceiptID | undefined;
  readonly tool: string;
  readonly toolVersion: number;
  /** The digests of the tool's definition, of the request and of the policy. */
  readonly definition: string;
  readonly requestDigest: string;
  readonly policy: string;
  /** Of the request without its incidental arguments, if its tool has any. Answers are matched by it. */
  readonly matchDigest?: string | undefined;
  readonly capabilities: readonly Capability[];
  /** Without operands, which only rules read. */
  readonly resources: readonly DerivedResource[];
  /** Both only for a tool that has paths or commands. */
  readonly cwd?: string | undefined;
  readonly workspace?: Workspace | undefined;
}

/** The digest by which a rejection, an approval or a grant knows a call. */
export function answerDigestOf({ matchDigest, requestDigest }: BoundCall): string {
  return matchDigest ?? requestDigest;
}

/** A rule that can still fire. */
interface ResidualRule {
  readonly rule: RuleHead;
  readonly when: Reduced;
  readonly shown?: Evaluated<{ values: JsonObject }> | undefined;
  /** The particular resources about which it would ask. If absent, it asks about the whole call. */
  readonly asks?: readonly DerivedResource[] | undefined;
}

/** A residual as plain data, which is how it travels to the ledger. */
export interface ResidualClaim {
  readonly assessment: ProposalAssessmentReference;
  readonly call: BoundCall;
  readonly rules: readonly ResidualRule[];
  readonly outputs: readonly { readonly label: OutputLabel; readonly when: Reduced }[];
  readonly charges: readonly Charge[];
  readonly mode: ModeEffect;
  /** The policy observes the tool. A ledger that does not know this field enforces the rules. */
  readonly observed?: boolean | undefined;
  /** The denial that an observed call would have got before the rules. It then has none, so such a ledger denies it. */
  readonly objection?: Denial | undefined;
  readonly deprecated: boolean;
  readonly intentIssuedAt: number;
  /** When the caller's token ends. No authorization outlives it, and no challenge but a long one, until `extendsUntil`. */
  readonly notAfter: number;
  readonly extendsUntil?: number | undefined;
  readonly authorizationTtlMs: number;
  /**
   * What an approver would be shown. Absent if nobody can or need be asked, so that arguments travel only then. They
   * go as text, which is read only if a challenge opens.
   */
  readonly display:
    | {
        readonly argumentsJson: string;
        readonly risk: Risk;
        readonly incidental?: readonly string[] | undefined;
        readonly hints?: readonly DisplayHint[] | undefined;
      }
    | undefined;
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
  const observed = coversName(policy.observed, definition.name);
  const applied = applyMode(input, policy.modes);
  const mode = isDenial(applied) ? { asks: false, waives: false } : applied;
  let objection = input.objection ?? (isDenial(applied) ? applied : undefined);
  if (objection && !observed) return objection;

  const situation = situationOf(policy, input);
  const about = policy.about(definition);
  const charges: Charge[] = [];
  for (const counter of about.counters) {
    const read = counter.charge(situation);
    if (read.is === "error") {
      const { code, message, limit } = read;
      objection ??= deny(code, `The counter ${counter.id} could not be evaluated. ${message}`, { limit });
      if (!observed) return objection;
    } else charges.push(read.charge);
  }

  const rules: ResidualRule[] = [];
  for (const { rule, when: condition, show } of objection ? [] : about.rules) {
    const when = condition?.reduce(situation) ?? true;
    if (when === false) continue;
    const asks = mayConfirm({ rule, when }) ? condition?.select?.(situation) : undefined;
    rules.push({ rule, when, shown: show?.(situation), asks });
  }

  const mayAsk = context.interactive && (mode.asks || rules.some(mayConfirm));
  return residuals.seal(boundary, {
    assessment: request.assessment,
    call: {
      subject: context.subject.id,
      session: context.session,
      intentGeneration: intent.generation,
      delegation: context.delegations.at(-1)?.id,
      parent: input.parent,
      tool: definition.name,
      toolVersion: definition.version,
      definition: definition.digest,
      requestDigest: request.digest,
      matchDigest: request.matchDigest,
      policy: policy.digest,
      capabilities: need.capabilities,
      resources: withoutOperands(request.resources),
      cwd: request.cwd,
      workspace: request.cwd === undefined ? undefined : context.workspace,
    },
    rules,
    outputs: about.outputs.map(({ label, when }) => ({ label, when: when?.reduce(situation) ?? true })),
    charges,
    mode,
    observed,
    objection,
    deprecated: definition.lifecycle === "deprecated",
    intentIssuedAt: intent.issuedAt,
    notAfter: context.window.expiresAt,
    extendsUntil: context.extendsUntil,
    authorizationTtlMs: policy.authorizationTtlMs,
    display: mayAsk
      ? {
          argumentsJson: writeLongJson(maskSecrets(request.arguments, definition.secret ?? [])),
          risk: definition.risk,
          incidental: definition.incidental,
          hints: definition.display,
        }
      : undefined,
  });
}

function mayConfirm({ rule: { effect, shadow }, when }: ResidualRule): boolean {
  return !shadow && (effect === "confirm" || (effect === "deny" && mayBeOpaque(when)));
}

export function situationOf({ constants }: PolicySnapshot, input: EvaluationInput): Situation {
  const { request, context, facts = {}, need, now } = input;
  return {
    input,
    bindings: { args: request.significant, facts, constants, subject: context.subject, tool: need.tool, now },
  };
}

/** Takes in a residual that the host's own Worker made, under the ledger's boundary. Only RPC can bring one. */
export function admitResidual(boundary: HostCapabilityBoundary, claim: ResidualClaim): Residual {
  return residuals.seal(boundary, Object.assign({}, claim));
}
