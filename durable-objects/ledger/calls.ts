/** The rows of calls, and the reservations of those that are unspent and hold a budget. */

import type { SessionID } from "../../schemas/ids.ts";
import { localPart } from "../../schemas/ids.ts";
import type { CallRecord } from "../../src/core/state/view.ts";
import { first } from "../storage/sql.ts";
import { readCall, writeCall } from "./call-rows.ts";
import type { Transaction } from "./transaction.ts";

export function findCall({ sql, subject, address }: Transaction, key: string): CallRecord | undefined {
  const row = first<{ record: string }>(sql, "SELECT record FROM calls WHERE key = ?", key);
  return row && readCall(row.record, { subject, address, key });
}

export function storeCall({ sql }: Transaction, call: CallRecord): void {
  const { key, authorization, held, consumed, outcome } = call;
  sql.exec(
    "INSERT INTO calls (key, running, record) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET running = ?2, record = ?3",
    key,
    consumed && !outcome ? 1 : 0,
    writeCall(call),
  );
  if (!authorization || !held || consumed) return;
  const values = [key, authorization.call.session, authorization.call.delegation ?? null, authorization.expiresAt];
  sql.exec("INSERT INTO reservations (key, session, delegation, expires_at) VALUES (?, ?, ?, ?)", ...values);
}

export function deleteReservation({ sql }: Transaction, { key, held, consumed }: CallRecord): void {
  if (held && !consumed) sql.exec("DELETE FROM reservations WHERE key = ?", key);
}

export function reservedCalls(tx: Transaction, condition: string, ...bindings: unknown[]): CallRecord[] {
  const rows = tx.sql.exec<{ key: string }>(`SELECT key FROM reservations WHERE ${condition}`, ...bindings);
  return rows.toArray().flatMap(({ key }) => findCall(tx, key) ?? []);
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
