import type { OutcomeReport, Receipt, Verification } from "../../schemas/calls.ts";
import type { AuthorizationID, ReceiptID, SessionID } from "../../schemas/ids.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import { coversName, type NamePatterns } from "../../src/core/authority/names.ts";
import { restoreAuthorization } from "../../src/core/authorization/issue.ts";
import { consumptionReceipt } from "../../src/core/authorization/receipt.ts";
import {
  type AuthorizationConsumptionBinding,
  EXPIRED,
  type Execution,
  type InForce,
  validateAuthorization,
} from "../../src/core/authorization/validate.ts";
import { aboutAuthorization, type CallRecord, findCall, type IssuedCall, keyWithin, storeCall } from "./calls.ts";
import { addLabels } from "./influences.ts";
import { findSession, REPLACED_TOKEN, type Session, type SessionPass } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** How long the one caller whose consuming response was lost can ask for its receipt again. */
const RECEIPT_REPLAY_MS = 30_000;

/** An authorization token whose signature the Worker has checked, with what it knows of the call and the tenant. */
export interface Presented {
  readonly token: { readonly id: AuthorizationID; readonly session: SessionID; readonly expiresAt: number };
  readonly execution: Execution;
  readonly inForce: Omit<InForce, "intentGeneration">;
  /** Why the tenant no longer honours the token: a freeze, or a revoked key. */
  readonly revoked: Refusal | undefined;
  /** Present if the executor is a session's token. */
  readonly pass: SessionPass | undefined;
  readonly attempt: string | undefined;
}

type Checked = { call: IssuedCall; session: Session; binding: AuthorizationConsumptionBinding };

/** Says whether a consumption would succeed now, and spends nothing. */
export function verify(tx: Transaction, presented: Presented): Verification | Refusal {
  const call = findCall(tx, keyWithin(presented.token.id));
  const checked = check(tx, presented, call);
  if (isRefusal(checked)) return recordRefusal(tx, presented, call, checked);
  tx.record({ type: "authorization.verified", ...aboutAuthorization(checked.call) });
  const { id, expiresAt, call: bound } = checked.call.authorization;
  return { valid: true, authorization_id: id, expires_at: timestamp(expiresAt), capabilities: [...bound.capabilities] };
}

export function consume(tx: Transaction, presented: Presented): Receipt | Refusal {
  const call = findCall(tx, keyWithin(presented.token.id));
  const checked = check(tx, presented, call);
  if (!isRefusal(checked)) return spend(tx, checked, presented.attempt);

  if (call?.authorization?.id === presented.token.id) {
    const lost = checked.refused === "already_consumed" && lostReceipt(tx, call, presented.attempt);
    if (lost) return lost;
    // Once refused for a change in the world, it stays refused when the world changes back.
    const ended = ["revoked", "policy_changed", "definition_changed"].includes(checked.refused);
    if (ended && !call.voided) storeCall(tx, { ...call, voided: checked });
  }
  return recordRefusal(tx, presented, call, checked);
}

function check(
  tx: Transaction,
  { token, execution, inForce, revoked, pass }: Presented,
  call?: CallRecord,
): Checked | Refusal {
  const session = findSession(tx, token.session);
  if (pass && session && session.generation !== pass.generation) {
    return REPLACED_TOKEN;
  }
  if (call?.authorization?.id !== token.id) {
    if (call?.receipt) return alreadyConsumed(call);
    return tx.now < token.expiresAt
      ? refusal("revoked", "The authorization was replaced, or its session has ended.")
      : EXPIRED;
  }

  const { authorization } = call;
  const binding = validateAuthorization(tx.boundary, restoreAuthorization(tx.boundary, authorization), {
    ...execution,
    ...inForce,
    intentGeneration: session?.status === "open" ? session.generation : undefined,
    now: tx.now,
  });
  if (isRefusal(binding) && binding.refused === "binding_mismatch") return binding;
  if (call.receipt) return alreadyConsumed(call);
  if (call.voided) return call.voided;
  if (isRefusal(binding)) return binding;
  // A valid binding implies an open session.
  return revoked ?? { call: { ...call, authorization }, session: session as Session, binding };
}

function alreadyConsumed({ outcome }: CallRecord): Refusal {
  return refusal("already_consumed", "This call has been consumed, and must not run again.", {
    outcome: outcome ?? "unknown",
  });
}

function recordRefusal(tx: Transaction, { token }: Presented, call: CallRecord | undefined, why: Refusal): Refusal {
  tx.record({
    type: "authorization.refused",
    session: token.session,
    tool: call?.authorization?.call.tool,
    call_id: call?.callId,
    authorization_id: token.id,
    reasons: [why.refused],
  });
  return why;
}

/** The receipt, for the very attempt that consumed the call, while it cannot yet have run. */
export function lostReceipt({ now }: Transaction, call: CallRecord, attempt: string | undefined): Receipt | undefined {
  const { receipt } = call;
  if (!receipt || call.outcome || attempt === undefined || attempt !== call.attempt) return undefined;
  return now < Date.parse(receipt.consumed_at) + RECEIPT_REPLAY_MS ? receipt : undefined;
}

/**
 * Consumes a valid authorization. This is the commit point of "at most once": a crash before the commit leaves the call
 * unspent and nobody with a receipt, and a crash after it leaves the call spent whether or not its tool ever ran.
 */
export function spend(tx: Transaction, { call, session, binding }: Checked, attempt: string | undefined): Receipt {
  const { labels } = binding.authorization;
  const id = `rcp_${tx.address}${call.key}` as ReceiptID;
  const audit = tx.record({
    type: "authorization.consumed",
    ...aboutAuthorization(call),
    receipt_id: id,
    labels: labels.length > 0 ? [...labels] : undefined,
  });
  const receipt = consumptionReceipt(tx.boundary, binding, id, audit);
  storeCall(tx, { ...call, receipt, attempt });
  addLabels(tx, session, labels);
  return receipt;
}

/** Whose outcomes a credential may report. */
export interface Reporter {
  readonly tools: NamePatterns;
  readonly pass: SessionPass | undefined;
}

/** Records how a consumed call ended. The first report stands. */
export function reportOutcome(
  tx: Transaction,
  report: OutcomeReport,
  { tools, pass }: Reporter,
): OutcomeReport | Refusal {
  const call = findCall(tx, keyWithin(report.receipt));
  const authorization = call?.receipt && call.authorization;
  if (!authorization || (pass && pass.id !== authorization.call.session)) {
    return refusal("not_found", "No receipt has this id. It is forgotten within a day of its session's end.");
  }
  if (!coversName(tools, authorization.call.tool))
    return refusal("forbidden", "This credential does not execute this tool.");
  // A call may end after its session, but a token that was replaced may report only what it consumed itself.
  if (pass && pass.generation < authorization.call.intentGeneration) {
    return REPLACED_TOKEN;
  }
  if (call.outcome) return { ...report, status: call.outcome };

  storeCall(tx, { ...call, outcome: report.status });
  tx.record({
    type: "call.outcome",
    ...aboutAuthorization({ ...call, authorization }),
    receipt_id: report.receipt,
    outcome: report.status,
  });
  return report;
}
