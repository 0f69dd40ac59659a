/** An authorization holds its counters' amounts from the moment it is issued, and gives them back if it ends unspent. */
import type { DelegationID, SessionID } from "../../schemas/ids.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import { EXPIRED } from "../../src/core/authorization/validate.ts";
import type { Charge } from "../../src/core/policy/counters.ts";
import { type CallRecord, findCall, type IssuedCall, RESTORED, storeCall } from "./calls.ts";
import { post, refund } from "./tallies.ts";
import type { Transaction } from "./transaction.ts";

/**
 * Adds a call's attempts to their counters. Successes wait for its outcome. An authorization that is handed out counts
 * from `at`, its expiry: else an agent could gather several windows' worth, and spend them together.
 */
export function reserve(
  tx: Transaction,
  charges: readonly Charge[],
  at: number,
): Pick<CallRecord, "held" | "onSuccess"> {
  const held = charges.filter(({ keptBy }) => keptBy !== "success").map((charge) => post(tx, charge, at));
  const onSuccess = charges.filter(({ keptBy }) => keptBy === "success");
  return { held: held.length > 0 ? held : undefined, onSuccess: onSuccess.length > 0 ? onSuccess : undefined };
}

/** Stores a call whose authorization is handed out, to be consumed later. */
export function storeUnspent(tx: Transaction, call: IssuedCall): void {
  storeCall(tx, { ...call, chain: tx.chain });
  if (!call.held) return;
  const { expiresAt, call: bound } = call.authorization;
  tx.sql.exec(
    "INSERT INTO reservations (key, session, delegation, expires_at) VALUES (?, ?, ?, ?)",
    call.key,
    bound.session,
    bound.delegation ?? null,
    expiresAt,
  );
}

/** A stored call as it is consumed: what it holds now counts from this moment. */
export function takeUpReservation(tx: Transaction, call: IssuedCall): IssuedCall {
  releaseReservation(tx, call);
  return { ...call, held: call.held?.map((charge) => post(tx, charge)) };
}

/** Gives back what an unspent call holds. The caller must store the call again, without `held`. */
export function releaseReservation(tx: Transaction, call: CallRecord): void {
  if (call.held) tx.sql.exec("DELETE FROM reservations WHERE key = ?", call.key);
  for (const posted of call.held ?? []) refund(tx, posted);
}

/** Ends an unspent authorization for good. What it held is free again, so it must never be consumed after all. */
export function voidCall(tx: Transaction, call: CallRecord, why: Refusal): void {
  releaseReservation(tx, call);
  storeCall(tx, { ...call, held: undefined, voided: why });
}

/** Runs before any total is read, so that no budget waits for an alarm. */
export function releaseExpired(tx: Transaction): void {
  voidWhere(tx, EXPIRED, "expires_at <= ?", tx.now);
}

const ENDED = refusal("revoked", "Its session or delegation has ended, or the intent was renewed.");

export function releaseAllOf(tx: Transaction, owner: SessionID | DelegationID): void {
  voidWhere(tx, ENDED, "? IN (session, delegation)", owner);
}

export function releaseAll(tx: Transaction): void {
  voidWhere(tx, RESTORED, "TRUE");
}

function voidWhere(tx: Transaction, why: Refusal, condition: string, ...bindings: unknown[]): void {
  for (const { key } of tx.sql
    .exec<{ key: string }>(`SELECT key FROM reservations WHERE ${condition}`, ...bindings)
    .toArray()) {
    const call = findCall(tx, key);
    if (call) voidCall(tx, call, why);
  }
}

/** Moves the counters that wait for a consumed call's outcome. An agent's word that it failed earns it no refund. */
export function settleOutcome(
  tx: Transaction,
  { held = [], onSuccess = [] }: CallRecord,
  succeeded: boolean,
  byAgent: boolean,
): void {
  if (succeeded) for (const charge of onSuccess) post(tx, charge);
  else if (!byAgent) for (const posted of held) refund(tx, posted);
}
