import type { Receipt, Verification } from "../../schemas/calls.ts";
import type { AuthorizationID, ReceiptID, SessionID } from "../../schemas/ids.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import type { Scope } from "../../schemas/scope.ts";
import { holdToScope } from "../../src/core/authority/scope.ts";
import { restoreAuthorization } from "../../src/core/authorization/issue.ts";
import { consumptionReceipt, envelopeOf, showReceipt } from "../../src/core/authorization/receipt.ts";
import {
  type AuthorizationConsumptionBinding,
  EXPIRED,
  type Execution,
  type InForce,
  validateAuthorization,
} from "../../src/core/authorization/validate.ts";
import type { BoundCall } from "../../src/core/policy/residual.ts";
import { aboutAuthorization, type CallRecord, findCall, type IssuedCall, keyWithin, storeCall } from "./calls.ts";
import { denyGrantFor, stillStands } from "./grants.ts";
import { addOutput } from "./influences.ts";
import { takeUpReservation, voidCall } from "./reservations.ts";
import { admitted, findSession, REPLACED_TOKEN, reaches, type Session, type SessionPass } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** How long the one caller whose consuming response was lost can ask for its receipt again. */
const RECEIPT_REPLAY_MS = 30_000;

/** The credential that consumes or reports: what it may execute and, for a session's token, its pass. */
export interface Executor {
  readonly scope: Scope;
  readonly pass: SessionPass | undefined;
}

/** An authorization token whose signature the Worker has checked, with what it knows of the call and the tenant. */
export interface Presented {
  readonly token: { readonly id: AuthorizationID; readonly session: SessionID; readonly expiresAt: number };
  readonly execution: Execution;
  readonly inForce: Omit<InForce, "intentGeneration">;
  /** Why the tenant no longer honours the token: a freeze, or a revoked key. */
  readonly revoked: Refusal | undefined;
  readonly executor: Executor;
  readonly attempt: string | undefined;
}

type Checked = { call: IssuedCall; session: Session; binding: AuthorizationConsumptionBinding };

/** Says whether a consumption would succeed now, and spends nothing. */
export function verify(tx: Transaction, presented: Presented): Verification | Refusal {
  const call = findCall(tx, keyWithin(presented.token.id));
  const checked = check(tx, presented, call);
  if (isRefusal(checked)) return recordRefusal(tx, presented, call, checked);
  tx.record({ type: "authorization.verified", ...aboutAuthorization(checked.call) });
  const { authorization } = checked.call;
  return {
    valid: true,
    authorization_id: authorization.id,
    expires_at: timestamp(authorization.expiresAt),
    ...envelopeOf(authorization),
  };
}

export function consume(tx: Transaction, presented: Presented): Receipt | Refusal {
  const call = findCall(tx, keyWithin(presented.token.id));
  const checked = check(tx, presented, call);
  if (!isRefusal(checked)) {
    return spend(tx, takeUpReservation(tx, checked.call), checked.session, checked.binding, presented.attempt);
  }

  if (call?.authorization?.id === presented.token.id) {
    const lost = checked.refused === "already_consumed" && lostReceipt(tx, call, presented.attempt);
    if (lost) return lost;
    // Once refused for a change in the world, it stays refused when the world changes back.
    const ended = ["revoked", "policy_changed", "definition_changed"].includes(checked.refused);
    if (ended && !call.voided) voidCall(tx, call, checked);
  }
  return recordRefusal(tx, presented, call, checked);
}

function check(
  tx: Transaction,
  { token, execution, inForce, revoked, executor }: Presented,
  call?: CallRecord,
): Checked | Refusal {
  const found = findSession(tx, token.session);
  if (executor.pass && found && found.generation !== executor.pass.generation) return REPLACED_TOKEN;
  if (call?.authorization?.id !== token.id) {
    if (call?.consumed) return alreadyConsumed(call);
    return tx.now < token.expiresAt
      ? refusal("revoked", "The authorization was replaced, or its session has ended.")
      : EXPIRED;
  }

  const { authorization } = call;
  const forbidden = checkExecutor(executor, authorization.call);
  if (forbidden) return forbidden;
  const { intentGeneration: generation, delegation } = authorization.call;
  const session = admitted(tx, found, { id: token.session, generation, delegation });
  const binding = validateAuthorization(tx.boundary, restoreAuthorization(tx.boundary, authorization), {
    ...execution,
    ...inForce,
    intentGeneration: session?.generation,
    now: tx.now,
  });
  if (isRefusal(binding) && binding.refused === "binding_mismatch") return binding;
  if (call.consumed) return alreadyConsumed(call);
  if (call.voided) return call.voided;
  if (isRefusal(binding)) return binding;
  // A valid binding implies an open session.
  return (
    revoked ??
    checkGrants(tx, { ...call, authorization }) ?? {
      call: { ...call, authorization },
      session: session as Session,
      binding,
    }
  );
}

function checkGrants(
  tx: Transaction,
  { authorization: { call, grant }, callId, fingerprint }: IssuedCall,
): Refusal | undefined {
  if (grant && !stillStands(tx, grant)) return refusal("revoked", "The grant that approved it has ended.");
  return (
    denyGrantFor(tx, { call, callId, fingerprint }) && refusal("revoked", "A standing grant now denies this call.")
  );
}

export function checkExecutor({ scope, pass }: Executor, call: BoundCall): Refusal | undefined {
  if (pass && !reaches(pass, call.session, call.delegation))
    return refusal("forbidden", "This call is not this token's own.");
  const outside = holdToScope(call, scope, "what this credential may execute");
  return outside && refusal("forbidden", outside.denied.message);
}

function alreadyConsumed({ outcome }: CallRecord): Refusal {
  return refusal("already_consumed", "This call has been consumed, and must not run again.", {
    outcome: outcome ?? "unknown",
  });
}

function recordRefusal(tx: Transaction, { token }: Presented, call: CallRecord | undefined, why: Refusal): Refusal {
  if (tx.quiet) return why;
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

function receiptId({ address }: Transaction, { key }: CallRecord): ReceiptID {
  return `rcp_${address}${key}` as ReceiptID;
}

/** The receipt, for the very attempt that consumed the call, while it cannot yet have run. */
export function lostReceipt(tx: Transaction, call: CallRecord, attempt: string | undefined): Receipt | undefined {
  const { authorization, consumed, outcome } = call;
  if (!authorization || !consumed || outcome || attempt === undefined || attempt !== consumed.attempt) return undefined;
  if (tx.now >= consumed.at + RECEIPT_REPLAY_MS) return undefined;
  return showReceipt(authorization, receiptId(tx, call), consumed.at, consumed.audit);
}

/**
 * Consumes a valid authorization. This is the commit point of "at most once": a crash before the commit leaves the call
 * unspent and nobody with a receipt, and a crash after it leaves the call spent whether or not its tool ever ran.
 */
export function spend(
  tx: Transaction,
  call: IssuedCall,
  session: Session,
  binding: AuthorizationConsumptionBinding,
  attempt: string | undefined,
): Receipt {
  const { labels } = binding.authorization;
  const id = receiptId(tx, call);
  const audit = tx.record({
    type: "authorization.consumed",
    ...aboutAuthorization(call),
    receipt_id: id,
    labels: labels.length > 0 ? [...labels] : undefined,
  });
  const refundable = call.held?.filter(({ keptBy }) => keptBy === "non-failure");
  storeCall(tx, {
    ...call,
    held: refundable?.length ? refundable : undefined,
    consumed: { at: tx.now, audit, attempt },
  });
  addOutput(tx, session, call.authorization.call.tool, labels);
  return consumptionReceipt(tx.boundary, binding, id, audit);
}
