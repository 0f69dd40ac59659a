import type { EventOf } from "../../schemas/audit.ts";
import type { DecisionReason, Receipt } from "../../schemas/calls.ts";
import type { AuthorizationID, ChallengeID, DecisionID } from "../../schemas/ids.ts";
import { isRefusal, refusal } from "../../schemas/problems.ts";
import type { InfluenceLabel, Outcome } from "../../schemas/vocabulary.ts";
import { DENIED_BY_GRANT } from "../../src/core/approval/grants.ts";
import { SESSION_ENDED } from "../../src/core/authority/claims.ts";
import {
  type Authorization,
  type AuthorizationRecord,
  answersDecision,
  checkIntentAge,
  issueAuthorization,
  restoreAuthorization,
} from "../../src/core/authorization/issue.ts";
import { type AuthorizationConsumptionBinding, validateAuthorization } from "../../src/core/authorization/validate.ts";
import { type Denial, deny, isDenial } from "../../src/core/denial.ts";
import type { Charge } from "../../src/core/policy/counters.ts";
import { decide, type PolicyDecision } from "../../src/core/policy/decision.ts";
import { admitResidual, type BoundCall, type ResidualClaim } from "../../src/core/policy/residual.ts";
import { aboutAuthorization, type CallRecord, callKey, findCall, type IssuedCall, storeCall } from "./calls.ts";
import { confirm, leaveChallenge, spendConfirmation, whyUnmet } from "./confirmation.ts";
import { lostReceipt, spend } from "./consume.ts";
import { denyGrantFor, mayBeDenied, stillStands } from "./grants.ts";
import { holdToParent } from "./nesting.ts";
import { releaseReservation, reserve, storeUnspent } from "./reservations.ts";
import type { Session, SessionPass } from "./sessions.ts";
import { stateOf } from "./state.ts";
import type { Transaction } from "./transaction.ts";

/** One call, as far as the Worker could take it. */
export interface CallOrder {
  readonly decision: DecisionID;
  /** Present if the call can be retried: 24 hex digits made from its call id, or else from its idempotency key. */
  readonly name?: string | undefined;
  readonly fingerprint: string;
  /** What the log may know of the call. */
  readonly about: Pick<
    EventOf<"call.allow">,
    "call_id" | "parent" | "tool" | "tool_version" | "commitment" | "resources"
  >;
  readonly consume: boolean;
  readonly attempt?: string | undefined;
  readonly result: ResidualClaim | Denial;
}

export interface CallOrders {
  readonly pass: SessionPass;
  readonly release: number;
  readonly calls: readonly CallOrder[];
}

/** A decision, before the Worker signs its authorization. */
export interface Ruling {
  readonly outcome: Outcome;
  readonly decision: DecisionID;
  readonly release: number;
  readonly reasons: readonly DecisionReason[];
  readonly authorization?: AuthorizationRecord;
  readonly receipt?: Receipt;
  /** With a receipt: the session's, unless that has ended. */
  readonly labels?: readonly InfluenceLabel[] | undefined;
  readonly challenge?: { readonly id: ChallengeID; readonly expires_at: string };
}

/** One call on its way through the ledger. */
interface Hearing {
  readonly tx: Transaction;
  readonly order: CallOrder;
  readonly pass: SessionPass;
  readonly release: number;
  /** Whether a deny grant may bear on it. */
  readonly deniable: boolean;
  readonly shadow: readonly string[];
}

/** A call with an authorization that is valid now. */
interface Granted {
  readonly call: IssuedCall;
  readonly binding: AuthorizationConsumptionBinding;
}

const WITHDRAWN = refusal("revoked", "The call was proposed again, and was not allowed as before.");

/**
 * Decides calls in order, in one transaction, so that each sees what those before it changed. `session` is absent if
 * the pass no longer admits anyone.
 */
export function authorize(
  tx: Transaction,
  session: Session | undefined,
  { pass, release, calls }: CallOrders,
): Ruling[] {
  const deniable = calls.length === 1 || mayBeDenied(tx);
  return calls.map((order) => authorizeOne({ tx, order, pass, release, deniable, shadow: [] }, session));
}

function authorizeOne(hearing: Hearing, session: Session | undefined): Ruling {
  const { tx, order, pass } = hearing;
  const key = callKey(pass.id, order.name ?? tx.random(24));
  const earlier = order.name === undefined ? undefined : findCall(tx, key);

  // A retry learns what became of its call before any other verdict, whatever has been published since.
  if (earlier && earlier.fingerprint !== order.fingerprint) {
    return refuse(hearing, deny("call_id_conflict", "This call_id was used for another tool, arguments or directory."));
  }
  if (earlier?.consumed && earlier.authorization) {
    const receipt = order.consume ? lostReceipt(tx, earlier, order.attempt) : undefined;
    if (receipt) return { ...rulingOf(earlier.authorization, earlier), receipt, labels: session?.labels };
    const outcome = earlier.outcome ?? "unknown";
    return refuse(
      hearing,
      deny("already_consumed", `This call was consumed, and its outcome is ${outcome}.`, { outcome }),
    );
  }
  if (!session) return refuse(hearing, SESSION_ENDED);

  // Any other retry is decided afresh, so that an earlier yes cannot outvote the facts that come with this try. What
  // it holds is set free first, or it would be counted twice.
  const { about, fingerprint, result } = order;
  const call: CallRecord = { key, callId: about.call_id, fingerprint, commitment: about.commitment };
  if (earlier) releaseReservation(tx, earlier);
  const granted = isDenial(result) ? refuse(hearing, result) : evaluate(hearing, session, call, result, earlier);

  if ("outcome" in granted) {
    const request = isDenial(result) ? earlier?.request : { tool: result.call.tool, digest: result.call.requestDigest };
    if (earlier?.authorization)
      storeCall(tx, { ...earlier, request, held: undefined, voided: earlier.voided ?? WITHDRAWN });
    else if (call.callId !== undefined && !tx.quiet && (!earlier || earlier.request?.digest !== request?.digest)) {
      storeCall(tx, { ...call, request });
    }
    return granted;
  }
  const { authorization } = granted.call;
  const ruling = rulingOf(authorization, granted.call);
  if (order.consume) {
    const receipt = spend(tx, granted.call, session, granted.binding, order.attempt);
    return { ...ruling, receipt, labels: session.labels };
  }
  storeUnspent(tx, granted.call);
  return { ...ruling, authorization };
}

/** The steps of a call that need state. */
function evaluate(
  heard: Hearing,
  session: Session,
  call: CallRecord,
  claim: ResidualClaim,
  earlier?: CallRecord,
): Granted | Ruling {
  const { tx, order, release } = heard;
  const { boundary, now } = tx;

  // 4. The one scope that the Worker cannot know: the enclosing call's.
  const nesting = holdToParent(tx, claim.call);
  if (isDenial(nesting)) return refuse(heard, nesting);

  // 6. Settle the policy.
  const decision = decide(boundary, admitResidual(boundary, claim), stateOf(tx, session));
  const hearing = { ...heard, shadow: decision.shadow };
  if (decision.outcome === "deny") return rule(hearing, "deny", decision.reasons);
  const stale = checkIntentAge(decision, now);
  if (stale) return refuse(hearing, stale);

  // 7. Deny grants.
  const forbidding =
    heard.deniable && denyGrantFor(tx, { call: claim.call, callId: call.callId, fingerprint: call.fingerprint });
  if (forbidding) return rule(hearing, "deny", [DENIED_BY_GRANT], { grant_id: forbidding.id });
  const reserveFor = ({ expiresAt }: AuthorizationRecord) =>
    reserve(tx, claim.charges, order.consume ? now : expiresAt);
  const live = earlier && stillLive(tx, earlier, decision);
  if (live) return { binding: live.binding, call: { ...live.call, ...reserveFor(live.call.authorization) } };

  // 8. Confirmation, if it is due.
  const asked = earlier?.request?.digest;
  if (asked && (decision.outcome === "allow" || asked !== claim.call.requestDigest))
    leaveChallenge(tx, claim.call, asked);
  const about = { decision_id: order.decision, commitment: call.commitment, call_id: call.callId };
  const met = decision.outcome === "confirm" ? confirm(tx, decision, about, call.fingerprint) : undefined;
  if (met && isDenial(met)) return refuse(hearing, met);
  if (met && "pending" in met) {
    const { id, expires_at } = met.pending.terms;
    return {
      ...rule(hearing, "confirm", [...decision.reasons, ...whyUnmet(met)], { challenge_id: id }),
      challenge: { id, expires_at },
    };
  }

  // 9. Issue, spending the approval and reserving the counters, and record.
  const id = `aut_${tx.address}${call.key}${tx.random(12)}` as AuthorizationID;
  const authorization = issueAuthorization(boundary, decision, {
    id,
    issuedAt: now,
    approval: met?.granted ?? met?.challenge,
  });
  if (isDenial(authorization)) return refuse(hearing, authorization);
  const binding = bind(tx, authorization, claim.call);
  // The token ran out on its way here.
  if (isRefusal(binding)) return refuse(hearing, SESSION_ENDED);

  const issued = { ...call, ...reserveFor(authorization), depth: nesting.depth, release, authorization };
  if (met) spendConfirmation(tx, met);
  rule(hearing, "allow", authorization.reasons, {
    challenge_id: authorization.challenge,
    grant_id: authorization.grant,
  });
  tx.record({ type: "authorization.issued", ...aboutAuthorization(issued), decision_id: order.decision });
  return { call: issued, binding };
}

/** The authorization that an earlier try of this call got, if it can still be consumed and is all that this one needs. */
function stillLive(tx: Transaction, earlier: CallRecord, decision: PolicyDecision): Granted | undefined {
  const { authorization, voided } = earlier;
  if (!authorization || voided || !answersDecision(authorization, decision)) return undefined;
  if (authorization.grant && !stillStands(tx, authorization.grant)) return undefined;
  const { held = [], onSuccess = [] } = earlier;
  if (summaryOf([...held, ...onSuccess]) !== summaryOf(decision.residual.charges)) return undefined;
  const binding = bind(tx, restoreAuthorization(tx.boundary, authorization), decision.residual.call);
  return isRefusal(binding) ? undefined : { call: { ...earlier, authorization }, binding };
}

function summaryOf(charges: readonly Charge[]): string {
  return String(charges.map(({ meter, amount }) => `${meter.series} ${amount}`).sort());
}

function bind({ boundary, now }: Transaction, authorization: Authorization, asked: BoundCall) {
  const { subject, tool, requestDigest, definition, policy, intentGeneration } = asked;
  const expected = {
    authorizationId: authorization.id,
    subject,
    tool,
    requestDigest,
    definition,
    policy,
    intentGeneration,
    now,
  };
  return validateAuthorization(boundary, authorization, expected);
}

function rulingOf({ assessment, reasons }: AuthorizationRecord, { release = 0 }: CallRecord): Ruling {
  return { outcome: "allow", decision: assessment, release, reasons };
}

function refuse(hearing: Hearing, { denied }: Denial): Ruling {
  return rule(hearing, "deny", [denied]);
}

/** Records a decision. Messages stay out of the log: an approver's can hold anything. */
function rule(
  hearing: Hearing,
  outcome: Outcome,
  reasons: readonly DecisionReason[],
  by?: Pick<EventOf<"call.allow">, "challenge_id" | "grant_id">,
): Ruling {
  const { tx, order, pass, release, shadow } = hearing;
  const ruling = { outcome, decision: order.decision, release, reasons };
  if (tx.quiet && outcome === "deny") return ruling;
  tx.record({
    type: `call.${outcome}`,
    outcome,
    session: pass.id,
    delegation: pass.delegation,
    release,
    decision_id: order.decision,
    ...by,
    capabilities: isDenial(order.result) ? undefined : [...order.result.call.capabilities],
    reasons: [...new Set(reasons.map(({ code }) => code))],
    rules: [...new Set(reasons.flatMap(({ rule }) => rule ?? []))],
    shadow: shadow.length > 0 ? [...shadow] : undefined,
    ...order.about,
  });
  return ruling;
}
