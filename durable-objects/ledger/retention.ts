/** What a ledger forgets, and when. The audit log keeps the history. */

import type { SessionID } from "../../schemas/ids.ts";
import { scalar } from "../storage/sql.ts";
import { deleteLapsedTallies, deleteTalliesOf } from "../storage/tallies.ts";
import { deleteCalls, hasCalls } from "./calls.ts";
import { cancelChallengesOf, expireChallenges } from "./challenges.ts";
import { deleteDelegationsOf } from "./delegations.ts";
import { deleteEditsOf, endLapsedEdits, nextEditEnd } from "./edits.ts";
import { deleteLapsedGrants } from "./grants.ts";
import { deleteExpiredRecords, nextRecordExpiry } from "./records.ts";
import type { Transaction } from "./transaction.ts";
import { voidExpired } from "./view.ts";

/** How much longer an ended session waits for the outcomes of calls that are still running. */
const OUTCOME_GRACE_MS = 24 * 3_600_000;

/** One sweep deletes about this many rows, so that calls do not queue behind it. The alarm comes back for the rest. */
const SWEEP_ROWS = 2000;
const SWEEP_ITEMS = 100;

/** An expired record is shown to nobody. It waits this long to be deleted with others, since an alarm costs a row too. */
const RECORD_SWEEP_MS = 5 * 60_000;
/** A lapsed tally counts for nothing, and waits likewise. */
const TALLY_SWEEP_MS = 3_600_000;

export function sweep(tx: Transaction): void {
  const { sql, now } = tx;
  expireChallenges(tx, SWEEP_ITEMS);
  endLapsedEdits(tx, SWEEP_ITEMS);
  voidExpired(tx);
  deleteLapsedGrants(tx);
  deleteLapsedTallies(tx, SWEEP_ROWS);
  deleteExpiredRecords(tx, SWEEP_ROWS);

  let budget = SWEEP_ROWS;
  const due = sql.exec<{ id: SessionID; swept: number }>(
    "SELECT id, swept FROM sessions WHERE sweep_at <= ? ORDER BY sweep_at LIMIT ?",
    now,
    SWEEP_ITEMS,
  );
  for (const { id, swept } of due.toArray()) {
    budget -= deleteCalls(tx, id, swept === 0, budget);
    if (budget === 0) return;
    cancelChallengesOf(tx, id);
    deleteDelegationsOf(tx, id);
    deleteEditsOf(tx, id);
    deleteTalliesOf(tx, id);
    sql.exec("DELETE FROM challenges WHERE session = ?", id);
    sql.exec("DELETE FROM grants WHERE session = ?", id);
    sql.exec("DELETE FROM influences WHERE session = ?", id);
    if (hasCalls(tx, id))
      sql.exec("UPDATE sessions SET swept = 1, sweep_at = ? WHERE id = ?", now + OUTCOME_GRACE_MS, id);
    else sql.exec("DELETE FROM sessions WHERE id = ?", id);
  }
}

/** Most alarms are for a drain, and asking this costs far less than a sweep that finds nothing. */
export function isSweepDue(sql: SqlStorage, now: number): boolean {
  return firstLapse(sql, 0, 0) <= now;
}

/** When there is next something to forget that is worth an alarm. */
export function nextSweep(sql: SqlStorage): number | undefined {
  const next = firstLapse(sql, TALLY_SWEEP_MS, RECORD_SWEEP_MS);
  return next === Infinity ? undefined : next;
}

/** It must cover all that `sweep` deletes. */
function firstLapse(sql: SqlStorage, tallyWaitMs: number, recordWaitMs: number): number {
  const due = scalar<number | null>(
    sql,
    `SELECT min(due) FROM (
       SELECT min(expires_at) AS due FROM challenges WHERE open
       UNION ALL SELECT min(expires_at) FROM reservations
       UNION ALL SELECT min(sweep_at) FROM sessions
       UNION ALL SELECT min(keep_until) FROM grants WHERE keep_until IS NOT NULL
       UNION ALL SELECT min(keep_until) + ? FROM tallies WHERE keep_until IS NOT NULL)`,
    tallyWaitMs,
  );
  return Math.min(due ?? Infinity, nextEditEnd(sql), nextRecordExpiry(sql) + recordWaitMs);
}
