/** The life of an authorization once it is issued: what it holds, and how it is verified, consumed or voided. */
import type { Receipt, Verification } from "../../../schemas/calls.ts";
import type { AuthorizationID, ReceiptID, SessionID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import { findDenyGrant, hasExpired } from "../approval/grants.ts";
import { holdToScope } from "../authority/scope.ts";
import { restoreAuthorization } from "../authorization/issue.ts";
import {
  type AuthorizationConsumptionBinding,
  EXPIRED,
  type Execution,
  envelopeOf,
  type InForce,
  showReceipt,
  validateAuthorization,
} from "../authorization/validate.ts";
import { bucketOf, type Charge, type PostedCharge } from "../policy/counters.ts";
import type { BoundCall } from "../policy/residual.ts";
import { loggedName } from "../registry/unregistered.ts";
import {
  admitted,
  type CallRecord,
  type Context,
  type Draft,
  type IssuedCall,
  keyWithin,
  reaches,
  type Session,
  type SessionPass,
  settlement,
  type View,
} from "./view.ts";

/** How long the one caller whose consuming response was lost can ask for its receipt again. */
const RECEIPT_REPLAY_MS = 30_000;

export const REPLACED_TOKEN = refusal("unauthenticated", "This token was replaced when the intent was renewed.");
export const RESTORED = refusal("revoked", "It was issued before its ledger or the audit log was restored.");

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

/** Says whether a consumption would succeed now, and spends nothing. */
export function verify(presented: Presented, view: View, context: Context) {
  return settlement(view, context, (draft): Verification | Refusal => {
    const call = view.call(keyWithin(presented.token.id));
    const checked = check(draft, presented, call);
    if (isRefusal(checked)) return recordRefusal(draft, presented, call, checked);
    draft.events.push({ type: "authorization.verified", ...aboutAuthorization(checked.call) });
    const { authorization } = checked.call;
    const expires_at = timestamp(authorization.expiresAt);
    return { valid: true, authorization_id: authorization.id, expires_at, ...envelopeOf(authorization) };
  });
}

/** Spends an authorization. The decision is absent if it does, since only applying the writes makes a new receipt. */
export function consume(presented: Presented, view: View, context: Context) {
  return settlement(view, context, (draft): Receipt | Refusal | undefined => {
    const { token, revoked, attempt } = presented;
    const call = view.call(keyWithin(token.id));
    const checked = check(draft, presented, call);
    if (!isRefusal(checked)) {
      // What it holds now counts from this moment.
      draft.writes.push({ type: "refund", call: checked.call });
      const { held } = reserve(draft, checked.call.held ?? [], draft.now);
      return void spend(draft, { ...checked.call, held }, checked.session, checked.binding, attempt);
    }

    if (call?.authorization?.id === token.id) {
      const lost = checked.refused === "already_consumed" && !revoked && lostReceipt(draft, call, attempt);
      if (lost) return lost;
      // Once refused for a change in the world, it stays refused when the world changes back.
      const hasEnded = ["revoked", "policy_changed", "definition_changed"].includes(checked.refused);
      if (hasEnded && !call.voided) draft.writes.push(...voiding(call, checked));
    }
    return recordRefusal(draft, presented, call, checked);
  });
}

/** The refusal of a token whose ledger has no such authorization. */
export function whyUnknown({ expiresAt }: Presented["token"], now: number): Refusal {
  return now < expiresAt ? refusal("revoked", "The authorization was replaced, or its session has ended.") : EXPIRED;
}

function check(draft: Draft, { token, execution, inForce, revoked, executor }: Presented, call?: CallRecord) {
  const { view, boundary, now } = draft;
  const { pass } = executor;
  if (pass && (view.session(token.session) ?? pass).generation !== pass.generation) return REPLACED_TOKEN;
  if (call?.authorization?.id !== token.id) {
    if (call?.consumed) return alreadyConsumed(call);
    return whyUnknown(token, now);
  }

  const issued = { ...call, authorization: call.authorization };
  const forbidden = checkExecutor(executor, issued.authorization.call);
  if (forbidden) return forbidden;
  const session = sessionOf(view, issued);
  const binding = validateAuthorization(boundary, restoreAuthorization(boundary, issued.authorization), {
    ...execution,
    ...inForce,
    intentGeneration: session?.generation,
    now,
  });
  if (isRefusal(binding) && binding.refused === "binding_mismatch") return binding;
  if (call.consumed) return alreadyConsumed(call);
  if (isRefusal(binding)) return call.voided ?? binding;
  // A valid binding implies an open session.
  return call.voided ?? revoked ?? whyVoid(draft, issued) ?? { call: issued, session: session as Session, binding };
}

/** The session, if it and the intent and delegation under which the call was authorized are all still in force. */
function sessionOf(view: View, { authorization: { call } }: IssuedCall): Session | undefined {
  return admitted(view, { id: call.session, generation: call.intentGeneration, delegation: call.delegation });
}

/** What has taken back an authorization since it was issued, if anything has. */
export function whyVoid({ view, chain, unfrozenAt, now }: Draft, issued: IssuedCall): Refusal | undefined {
  const { authorization, voided, consumed, callId, fingerprint } = issued;
  const { call, grants = [], issuedAt } = authorization;
  if (voided) return voided;
  // It may have been spent in a history that the ledger has lost.
  if (!consumed && issued.chain !== chain) return RESTORED;
  if (issuedAt <= unfrozenAt) return refusal("revoked", "The tenant has been frozen since it was issued.");
  // Having no uses left is no end.
  if (grants.map((id) => view.grant(id)).some((grant) => !grant || hasExpired(grant, now)))
    return refusal("revoked", "The grant that approved it has ended.");
  const forbidding = findDenyGrant(view.grants("deny", call), { call, callId, fingerprint }, now);
  return forbidding && refusal("revoked", forbidding.message ?? "A standing grant now denies this call.");
}

export function checkExecutor({ scope, pass }: Executor, call: BoundCall): Refusal | undefined {
  if (pass && !reaches(pass, call.session, call.delegation))
    return refusal("forbidden", "This call is not this token's own.");
  const outside = holdToScope(call, scope, "what this credential may execute");
  return outside && refusal("forbidden", outside.denied.message);
}

function alreadyConsumed({ outcome = "unknown" }: { outcome?: Refusal["outcome"] }): Refusal {
  return refusal("already_consumed", "This call has been consumed, and must not run again.", { outcome });
}

function recordRefusal({ events }: Draft, { token }: Presented, call: CallRecord | undefined, why: Refusal): Refusal {
  events.push({
    type: "authorization.refused",
    session: token.session,
    tool: call?.authorization && loggedName(call.authorization.call),
    call_id: call?.callId,
    authorization_id: token.id,
    reasons: [why.refused],
  });
  return why;
}

export function receiptIdOf({ address }: Context, { key }: CallRecord): ReceiptID {
  return `rcp_${address}${key}` as ReceiptID;
}

/** The receipt, for the very attempt that consumed the call, while that cannot yet have run and nothing has stopped it. */
export function lostReceipt(draft: Draft, call: CallRecord, attempt: string | undefined): Receipt | undefined {
  const { authorization, consumed, outcome } = call;
  if (!authorization || !consumed || outcome || attempt === undefined || attempt !== consumed.attempt) return undefined;
  const issued = { ...call, authorization };
  if (draft.now >= consumed.at + RECEIPT_REPLAY_MS || !sessionOf(draft.view, issued) || whyVoid(draft, issued))
    return undefined;
  return showReceipt(authorization, receiptIdOf(draft, call), consumed.at, consumed.audit);
}

/** Consumes a valid authorization. From here on, only a failure can give anything back. */
export function spend(
  draft: Draft,
  call: IssuedCall,
  session: Session,
  binding: AuthorizationConsumptionBinding,
  attempt: string | undefined,
): void {
  const { labels } = binding.authorization;
  const held = unlessEmpty(call.held?.filter(({ keptBy }) => keptBy === "non-failure") ?? []);
  draft.writes.push({ type: "consumeCall", call: { ...call, held }, binding, attempt });
  addOutputLabels(draft, session, loggedName(call.authorization.call), labels);
  draft.events.push({
    type: "authorization.consumed",
    ...aboutAuthorization(call),
    receipt_id: receiptIdOf(draft, call),
    labels: unlessEmpty([...labels]),
  });
}

/** Adds the labels of a tool's output to its session, and says whether any was new. */
export function addOutputLabels(draft: Draft, session: Session, tool: string, labels: readonly InfluenceLabel[]) {
  const isNew = labels.some((label) => !session.labels.includes(label));
  if (isNew) draft.writes.push({ type: "addLabels", session, tool, labels: [...labels] });
  return isNew;
}

/** Adds a call's attempts to their counters, to count from `at`. Successes wait for its outcome. */
export function reserve(draft: Draft, charges: readonly Charge[], at: number): Pick<CallRecord, "held" | "onSuccess"> {
  const held = charges.filter(({ keptBy }) => keptBy !== "success").map((charge) => postCharge(draft, charge, at));
  return { held: unlessEmpty(held), onSuccess: unlessEmpty(charges.filter(({ keptBy }) => keptBy === "success")) };
}

export function postCharge({ writes }: Draft, unposted: Charge, at: number): PostedCharge {
  const charge = { ...unposted, bucket: bucketOf(unposted.meter, at).start };
  writes.push({ type: "charge", charge, at });
  return charge;
}

/** Ends an unspent authorization that nobody presented. A budget that this gives back does not move without an event. */
export function voidCall({ writes, events }: Draft, call: CallRecord, why: Refusal): void {
  const { authorization, held } = call;
  writes.push(...voiding(call, why));
  if (!authorization || !held) return;
  const about = aboutAuthorization({ ...call, authorization });
  events.push({ type: "authorization.refused", ...about, reasons: [why.refused] });
}

/** What the call held is free again, so it must never be consumed after all. */
function voiding(call: CallRecord, why: Refusal): Draft["writes"] {
  return [
    { type: "refund", call },
    { type: "storeCall", call: { ...call, held: undefined, voided: why } },
  ];
}

/** The fields by which every event about an authorization can be found. */
export function aboutAuthorization({ authorization: { id, call }, callId, commitment }: IssuedCall) {
  return { session: call.session, tool: loggedName(call), call_id: callId, authorization_id: id, commitment };
}

function unlessEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}
