/**
 * The records of the subject's decisions. An index would double the rows that each costs, so the key serves for both
 * finding and forgetting: among the records that are kept equally long, the oldest expire first.
 */

import type { Answer } from "../../schemas/records.ts";
import type { ChallengeRecord } from "../../src/core/approval/challenge.ts";
import type { Write } from "../../src/core/state/view.ts";
import type { RecordKey, StoredRecord } from "../contract.ts";
import { first, scalar, versionOf } from "../storage/sql.ts";
import { ALWAYS_NEEDED } from "./migrations.ts";
import type { Transaction } from "./transaction.ts";

export function storeRecord({ sql, now }: Transaction, write: Extract<Write, { type: "storeRecord" }>): void {
  sql.exec(
    "INSERT INTO records (keep, time, decision, challenge, text) VALUES (?, ?, ?, ?, ?)",
    write.keepMs,
    now,
    write.decision,
    write.challenge ?? null,
    write.text,
  );
}

/** Notes how a challenge was answered beside the record that opened it, since the challenge itself is soon forgotten. */
export function noteAnswer({ sql, now }: Transaction, { terms, status }: ChallengeRecord): void {
  if (status !== "approved" && status !== "rejected") return;
  for (const keep of keepsInUse(sql)) {
    const key = [keep, Date.parse(terms.created_at), terms.id];
    sql.exec(
      "UPDATE records SET answer = ?, answered_at = ? WHERE keep = ? AND time = ? AND challenge = ?",
      status,
      now,
      ...key,
    );
  }
}

/**
 * The records under the first of `keys`, up to and with the one that fills `room` characters. One that has expired is
 * absent, whether or not the sweep has come to it.
 */
export function readRecords(
  { sql, now }: Transaction,
  keys: readonly RecordKey[],
  room: number,
): (StoredRecord | undefined)[] {
  type Row = { text: string; answer: Answer | null; answered_at: number | null };
  const query = "SELECT text, answer, answered_at FROM records WHERE keep = ? AND time = ? AND decision = ?";
  const keeps = keepsInUse(sql);
  const records: (StoredRecord | undefined)[] = [];
  let left = room;
  for (const { time, decision } of keys) {
    if (left <= 0) break;
    const [row] = keeps.flatMap((keep) => (now < time + keep && first<Row>(sql, query, keep, time, decision)) || []);
    records.push(row && { text: row.text, answer: row.answer ?? undefined, answeredAt: row.answered_at ?? undefined });
    left -= row?.text.length ?? 0;
  }
  return records;
}

export function deleteExpiredRecords({ sql, now }: Transaction, most: number): void {
  for (const keep of keepsInUse(sql)) {
    sql.exec(
      `DELETE FROM records WHERE keep = ?1 AND (time, decision) IN
       (SELECT time, decision FROM records WHERE keep = ?1 AND time <= ?2 ORDER BY time LIMIT ?3)`,
      keep,
      now - keep,
      most,
    );
  }
}

/** When the next record expires. Infinity, if there is none. */
export function nextRecordExpiry(sql: SqlStorage): number {
  const oldest = (keep: number) => scalar(sql, "SELECT min(time) FROM records WHERE keep = ?", keep);
  return Math.min(...keepsInUse(sql).map((keep) => oldest(keep) + keep));
}

/** The distinct `keep` values of the stored records: only one, unless the policy's `keep` has changed lately. */
function keepsInUse(sql: SqlStorage): number[] {
  if (versionOf(sql) <= ALWAYS_NEEDED) return [];
  const after = (keep: number) => scalar<number | null>(sql, "SELECT min(keep) FROM records WHERE keep > ?", keep);
  const keeps: number[] = [];
  for (let keep = after(0); keep !== null; keep = after(keep)) keeps.push(keep);
  return keeps;
}
