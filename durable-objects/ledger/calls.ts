/** One row for each call that is named or authorized: its authorization, whether that was consumed, and how it ended. */
import type { ChainLink } from "../../schemas/calls.ts";
import {
  type AuthorizationID,
  type DelegationID,
  localPart,
  type ReceiptID,
  type SessionID,
} from "../../schemas/ids.ts";
import { type CallOutcome, type Refusal, refusal } from "../../schemas/problems.ts";
import type { AuthorizationRecord } from "../../src/core/authorization/issue.ts";
import { shortDigest } from "../../src/core/digest.ts";
import type { Charge } from "../../src/core/policy/counters.ts";
import { first } from "../storage/sql.ts";
import { readCall, writeCall } from "./call-rows.ts";
import type { Posted } from "./tallies.ts";
import type { Transaction } from "./transaction.ts";

const KEY_LENGTH = 44;

export interface CallRecord {
  readonly key: string;
  readonly callId?: string | undefined;
  /** A digest of the tool's name, the arguments and the directory, to tell a retry from another request under the same id. */
  readonly fingerprint: string;
  readonly commitment?: string | undefined;
  /** For a call that is not authorized: what a once grant that names its id is bound to. */
  readonly request?: { readonly tool: string; readonly digest: string } | undefined;
  /** The release that issued the authorization. */
  readonly release?: number;
  readonly authorization?: AuthorizationRecord;
  /** The ledger's chain when the authorization was handed out. */
  readonly chain?: string;
  /** Why the authorization can no longer be consumed, once a consumption has found that it cannot. */
  readonly voided?: Refusal | undefined;
  /** How many calls enclose it. */
  readonly depth?: number | undefined;
  /** The counters' amounts that it may yet give back, and those that its success will add. */
  readonly held?: readonly Posted[] | undefined;
  readonly onSuccess?: readonly Charge[] | undefined;
  /** `attempt` is a digest of the credential and the idempotency key that consumed it. */
  readonly consumed?: { readonly at: number; readonly audit: ChainLink; readonly attempt: string | undefined };
  readonly outcome?: Exclude<CallOutcome, "unknown">;
}

export type IssuedCall = CallRecord & { readonly authorization: AuthorizationRecord };

/** A call id belongs to one delegation and parent. */
export function nameOfCall(callId: string, delegation?: DelegationID, parent?: ReceiptID): string {
  return shortDigest(`${delegation}/${parent}/${callId}`);
}

/** `name` is 24 hex digits that name a call within its session. */
export function callKey(session: SessionID, name: string): string {
  return localPart(session) + name;
}

export function keyWithin(id: AuthorizationID | ReceiptID): string {
  return localPart(id).slice(0, KEY_LENGTH);
}

export const RESTORED = refusal("revoked", "It was issued before its ledger or the audit log was restored.");

/** An authorization from an earlier chain is void: it may have been spent in a history that the ledger has lost. */
export function findCall({ sql, chain, subject, address }: Transaction, key: string): CallRecord | undefined {
  const row = first<{ record: string }>(sql, "SELECT record FROM calls WHERE key = ?", key);
  const call = row && readCall(row.record, { subject, address, key });
  return call?.authorization && !call.consumed && call.chain !== chain ? { ...call, voided: RESTORED } : call;
}

export function storeCall({ sql }: Transaction, call: CallRecord): void {
  const running = call.consumed && !call.outcome ? 1 : 0;
  sql.exec(
    `INSERT INTO calls (key, running, record)
     VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET running = ?2, record = ?3`,
    call.key,
    running,
    writeCall(call),
  );
}

/** Deletes up to `most` of a session's calls, sparing the running ones if asked to. Answers with how many it deleted. */
export function deleteCalls({ sql }: Transaction, session: SessionID, spareRunning: boolean, most: number): number {
  return sql
    .exec(
      `DELETE FROM calls WHERE key IN (
         SELECT key FROM calls WHERE key > ?1 AND key < ?1 || 'g' AND NOT (running AND ?2) LIMIT ?3
       ) RETURNING 1`,
      localPart(session),
      spareRunning ? 1 : 0,
      most,
    )
    .toArray().length;
}

export function hasCalls({ sql }: Transaction, session: SessionID): boolean {
  return first(sql, "SELECT 1 FROM calls WHERE key > ?1 AND key < ?1 || 'g' LIMIT 1", localPart(session)) !== undefined;
}

/** The fields by which every event about an authorization can be found. */
export function aboutAuthorization({ authorization: { id, call }, callId, commitment }: IssuedCall) {
  return { session: call.session, tool: call.tool, call_id: callId, authorization_id: id, commitment };
}
