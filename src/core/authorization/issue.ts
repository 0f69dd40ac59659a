import type { DecisionReason } from "../../../schemas/calls.ts";
import type { AuthorizationID, ChallengeID, GrantID } from "../../../schemas/ids.ts";
import type { OutputLabel, Would } from "../../../schemas/vocabulary.ts";
import { type ApprovalChallenge, approves } from "../approval/challenge.ts";
import { expectGranted, type GrantedConfirmation } from "../approval/coverage.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny } from "../denial.ts";
import { digestJson } from "../digest.ts";
import { expectDecision, type PolicyDecision } from "../policy/decision.ts";
import type { BoundCall } from "../policy/residual.ts";
import type { ProposalAssessmentReference } from "../registry/proposal.ts";

/** An authorization as plain data, which is how a ledger stores it. */
export interface AuthorizationRecord {
  readonly v: 1;
  readonly id: AuthorizationID;
  readonly assessment: ProposalAssessmentReference;
  readonly call: BoundCall;
  readonly reasons: readonly DecisionReason[];
  /** What the call would have got, if only observing allowed it. */
  readonly would?: Would | undefined;
  /** What the session takes on when the call is consumed. */
  readonly labels: readonly OutputLabel[];
  /** What met its confirmation. It ends if one of those grants does. */
  readonly challenge?: ChallengeID | undefined;
  readonly grants?: readonly GrantID[] | undefined;
  /** A digest of the requirements that were met, if confirmation was due. */
  readonly met?: string | undefined;
  readonly issuedAt: number;
  readonly expiresAt: number;
}

/** Short-lived permission for one exact call. Holding it is not enough: only consuming it permits the call. */
export type Authorization = Sealed<"Authorization", AuthorizationRecord>;

const authorizations = stage<Authorization>("Authorization");
export const expectAuthorization = authorizations.expect;

/** What meets a confirmation. A challenge beside a grant was still pending, and the grant has answered it. */
export interface Approval {
  readonly challenge?: ApprovalChallenge | undefined;
  readonly granted?: GrantedConfirmation | undefined;
}

/** Issues an authorization for a decision whose obligations are all met. The caller spends the approval with it. */
export function issueAuthorization(
  boundary: HostCapabilityBoundary,
  decision: PolicyDecision,
  { id, issuedAt, challenge, granted }: Approval & { readonly id: AuthorizationID; readonly issuedAt: number },
): Authorization | Denial {
  expectDecision(boundary, decision);
  if (decision.outcome === "deny") throw new BoundaryError("A denial cannot be issued.");
  const stale = checkIntentAge(decision, issuedAt);
  if (stale) return stale;
  if (granted) expectGranted(boundary, granted);
  const isMet = granted
    ? granted.decision === decision
    : challenge && approves(boundary, challenge, decision, issuedAt);
  if (decision.outcome === "confirm" && !isMet) {
    return deny("no_grant_found", "This call needs a confirmation that it does not have.");
  }

  const confirmed = granted ? BY_GRANT : BY_PERSON;
  const { assessment, call, authorizationTtlMs, notAfter } = decision.residual;
  return authorizations.seal(boundary, {
    v: 1,
    id,
    assessment,
    call,
    reasons: decision.reasons.map((reason) =>
      reason.code === "confirmation_required" && !decision.would ? { ...reason, ...confirmed } : reason,
    ),
    would: decision.would,
    labels: decision.labels,
    challenge: granted ? undefined : challenge?.terms.id,
    grants: granted?.grants.map((grant) => grant.id),
    met: requirementsDigest(decision),
    issuedAt,
    expiresAt: Math.min(issuedAt + authorizationTtlMs, notAfter),
  });
}

const BY_PERSON = { code: "approved", message: "A person approved this call." } as const;
const BY_GRANT = { code: "allowed_by_grant", message: "A grant approved this call in advance." } as const;

/** Whether an earlier authorization of the same call meets all that a fresh decision asks, and grants no more. */
export function answersDecision(earlier: AuthorizationRecord, decision: PolicyDecision): boolean {
  const { call, labels, met, would, reasons } = earlier;
  // The log must say what this try would have got, and an authorization keeps the reasons that it was issued for.
  if (would !== decision.would || (would && digestJson(reasons) !== digestJson(decision.reasons))) return false;
  const isConfirmed =
    decision.outcome === "allow" || (decision.outcome === "confirm" && met === requirementsDigest(decision));
  return (
    isConfirmed &&
    String(call.capabilities) === String(decision.residual.call.capabilities) &&
    decision.labels.every((label) => labels.includes(label))
  );
}

function requirementsDigest({ requirements }: PolicyDecision): string | undefined {
  return requirements && digestJson(requirements);
}

/** Denies a decision whose intent is older than a firing rule's `max_intent_age`. */
export function checkIntentAge({ freshIntent }: PolicyDecision, now: number): Denial | undefined {
  if (!freshIntent || now <= freshIntent.until) return undefined;
  return deny("intent_too_old", "This call needs a more recent intent. The host must renew it.", {
    rule: freshIntent.rule,
  });
}

/** Takes back an authorization from the ledger's own storage. */
export function restoreAuthorization(boundary: HostCapabilityBoundary, record: AuthorizationRecord): Authorization {
  if (record.v !== 1) throw new Error("This authorization was written in a format that this version cannot read.");
  return authorizations.seal(boundary, Object.assign({}, record));
}
