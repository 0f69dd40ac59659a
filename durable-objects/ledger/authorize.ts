import type { DecisionReason, Receipt } from "../../schemas/calls.ts";
import type { AuthorizationID, ChallengeID, DecisionID } from "../../schemas/ids.ts";
import { isRefusal } from "../../schemas/problems.ts";
import type { Outcome } from "../../schemas/vocabulary.ts";
import { SESSION_ENDED } from "../../src/core/authority/claims.ts";
import {
  type Authorization,
  type AuthorizationRecord,
  checkIntentAge,
  issueAuthorization,
  restoreAuthorization,
} from "../../src/core/authorization/issue.ts";
import { type AuthorizationConsumptionBinding, validateAuthorization } from "../../src/core/authorization/validate.ts";
import { type Denial, deny, isDenial } from "../../src/core/denial.ts";
import { decide } from "../../src/core/policy/decision.ts";
import { admitResidual, type BoundCall, type ResidualClaim } from "../../src/core/policy/residual.ts";
import { aboutAuthorization, type CallRecord, callKey, findCall, type IssuedCall, storeCall } from "./calls.ts";
import { endChallenge } from "./challenges.ts";
import { confirm } from "./confirmation.ts";
import { lostReceipt, spend } from "./consume.ts";
import { influenceOn } from "./influences.ts";
import { admitted, type Session, type SessionPass } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** One call, as far as the Worker could take it. */
export interface CallOrder {
  readonly decision: DecisionID;
  readonly callId?: string | undefined;
  /** Present if the call can be retried: 24 hex digits made from its call id, or else from its idempotency key. */
  readonly name?: string | undefined;
  readonly fingerprint: string;
  /** For the log, where the call got that far: a well-formed name, its version, and a keyed hash of the request. */
  readonly tool?: string | undefined;
  readonly toolVersion?: number | undefined;
  readonly commitment?: string | undefined;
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
  readonly challenge?: { readonly id: ChallengeID; readonly expires_at: string };
}

/** One call on its way through the ledger. */
interface Hearing {
  readonly tx: Transaction;
  readonly order: CallOrder;
  readonly pass: SessionPass;
  readonly release: number;
}

/** Decides calls in order, in one transaction, so that each sees what those before it changed. */
export function authorize(tx: Transaction, found: Session | undefined, { pass, release, calls }: CallOrders): Ruling[] {
  const session = admitted(found, pass);
  return calls.map((order) => authorizeOne({ tx, order, pass, release }, session));
}

function authorizeOne(hearing: Hearing, session: Session | undefined): Ruling {
  const { tx, order, pass } = hearing;
  const key = callKey(pass.id, order.name ?? tx.random(24));
  const earlier = order.name === undefined ? undefined : findCall(tx, key);

  // A retry learns what became of its call before any other verdict, whatever has been published since.
  if (earlier && earlier.fingerprint !== order.fingerprint) {
    return refuse(hearing, deny("call_id_conflict", "This call_id was used for another tool or other arguments."));
  }
  if (earlier?.receipt && earlier.authorization) {
    const receipt = order.consume ? lostReceipt(tx, earlier, order.attempt) : undefined;
    if (receipt) return { ...rulingOf({ ...earlier, authorization: earlier.authorization }), receipt };
    const outcome = earlier.outcome ?? "unknown";
    return refuse(
      hearing,
      deny("already_consumed", `This call was consumed, and its outcome is ${outcome}.`, { outcome }),
    );
  }

  if (!session) return refuse(hearing, SESSION_ENDED);

  const { callId, fingerprint, commitment, result } = order;
  const call: CallRecord = { key, callId, fingerprint, commitment };
  const granted = isDenial(result)
    ? refuse(hearing, result)
    : (stillLive(tx, earlier, result.call) ?? evaluate(hearing, session, call, result));
  if ("outcome" in granted) {
    if (callId !== undefined && !earlier) storeCall(tx, call);
    return granted;
  }

  if (order.consume) return { ...rulingOf(granted.call), receipt: spend(tx, { ...granted, session }, order.attempt) };
  if (granted.call.authorization !== earlier?.authorization) storeCall(tx, granted.call);
  return { ...rulingOf(granted.call), authorization: granted.call.authorization };
}

/** A call with an authorization that is valid now. */
interface Granted {
  readonly call: IssuedCall;
  readonly binding: AuthorizationConsumptionBinding;
}

/** The authorization that an earlier try of this call got, if it could still be consumed. */
function stillLive(tx: Transaction, earlier: CallRecord | undefined, asked: BoundCall): Granted | undefined {
  const authorization = earlier?.voided ? undefined : earlier?.authorization;
  if (!earlier || !authorization || String(authorization.call.capabilities) !== String(asked.capabilities))
    return undefined;
  const binding = bind(tx, restoreAuthorization(tx.boundary, authorization), asked);
  return isRefusal(binding) ? undefined : { call: { ...earlier, authorization }, binding };
}

function bind({ boundary, now }: Transaction, authorization: Authorization, asked: BoundCall) {
  return validateAuthorization(boundary, authorization, { ...asked, authorizationId: authorization.id, now });
}

/** The steps of a call that need state. */
function evaluate(hearing: Hearing, session: Session, call: CallRecord, claim: ResidualClaim): Granted | Ruling {
  const { tx, order, release } = hearing;
  const { boundary, now } = tx;

  // 6. Settle the policy.
  const decision = decide(boundary, admitResidual(boundary, claim), { influence: influenceOn(tx, session) });
  if (decision.outcome === "deny") return rule(hearing, "deny", decision.reasons);
  const stale = checkIntentAge(decision, now);
  if (stale) return refuse(hearing, stale);

  // 8. Confirmation, if it is due.
  const about = { decision_id: order.decision, commitment: order.commitment };
  const approval = decision.outcome === "confirm" ? confirm(tx, session, decision, about) : undefined;
  if (approval && isDenial(approval)) return refuse(hearing, approval);
  if (approval?.status === "pending") {
    const { id, expires_at } = approval.terms;
    return { ...rule(hearing, "confirm", decision.reasons, id), challenge: { id, expires_at } };
  }

  // 9. Issue, spending the approval, and record.
  const id = `aut_${tx.address}${call.key}${tx.random(12)}` as AuthorizationID;
  const authorization = issueAuthorization(boundary, decision, {
    id,
    issuedAt: now,
    notAfter: session.expiresAt,
    approval,
  });
  if (isDenial(authorization)) return refuse(hearing, authorization);
  const binding = bind(tx, authorization, claim.call);
  if (isRefusal(binding)) throw new Error("An authorization was not valid when it was issued.");

  const issued = { ...call, release, authorization };
  if (approval) endChallenge(tx, approval, "used");
  rule(hearing, "allow", authorization.reasons, approval?.terms.id);
  tx.record({ type: "authorization.issued", ...aboutAuthorization(issued), decision_id: order.decision });
  return { call: issued, binding };
}

function rulingOf({ authorization, release = 0 }: IssuedCall): Ruling {
  return { outcome: "allow", decision: authorization.assessment, release, reasons: authorization.reasons };
}

function refuse(hearing: Hearing, { denied }: Denial): Ruling {
  return rule(hearing, "deny", [denied]);
}

/** Records a decision. Messages stay out of the log: an approver's can hold anything. */
function rule(
  { tx, order, pass, release }: Hearing,
  outcome: Outcome,
  reasons: readonly DecisionReason[],
  challenge?: ChallengeID,
): Ruling {
  tx.record({
    type: `call.${outcome}`,
    outcome,
    session: pass.id,
    release,
    tool: order.tool,
    tool_version: order.toolVersion,
    call_id: order.callId,
    decision_id: order.decision,
    challenge_id: challenge,
    commitment: order.commitment,
    capabilities: isDenial(order.result) ? undefined : [...order.result.call.capabilities],
    reasons: [...new Set(reasons.map(({ code }) => code))],
    rules: reasons.flatMap(({ rule }) => rule ?? []),
  });
  return { outcome, decision: order.decision, release, reasons };
}
