/** The totals of counters, exact to six decimals. */

import type { SessionID } from "../../schemas/ids.ts";
import type { PostedCharge } from "../../src/core/policy/counters.ts";
import { bucketOf, type Meter, MILLION, seriesOf } from "../../src/core/policy/counters.ts";
import { first } from "./sql.ts";

type Storage = { readonly sql: SqlStorage };
type Moment = Storage & { readonly now: number };
type Amount = Omit<PostedCharge, "keptBy">;

/**
 * Just below the largest of SQLite's integers: 9,000 of the largest amounts. A row that reaches it has lost count, so it
 * gives nothing back. Any less, and refunds could take it below what was spent.
 */
const SATURATED = "9000000000000000000";
const BILLION = 1_000_000_000n;

export function totalOf({ sql, now }: Moment, { series, windowMs }: Meter): bigint {
  // In parts, so that no sum overflows, and as text, because a JavaScript number would round them.
  const { billions, units, millionths } = sql
    .exec<Record<"billions" | "units" | "millionths", string | null>>(
      `SELECT CAST(sum(units / ${BILLION}) AS TEXT) AS billions, CAST(sum(units % ${BILLION}) AS TEXT) AS units,
         CAST(sum(millionths) AS TEXT) AS millionths
       FROM tallies WHERE series = ? AND last_at > ? AND units >= 0`,
      series,
      windowMs === undefined ? 0 : now - windowMs,
    )
    .one();
  return (BigInt(billions ?? 0) * BILLION + BigInt(units ?? 0)) * MILLION + BigInt(millionths ?? 0);
}

/** What one bucket holds, and the time from which its last charge counts. */
export function bucketTotalOf({ sql }: Storage, { series }: Meter, bucket: number): { amount: bigint; lastAt: number } {
  const row = first<{ units: string; millionths: string; last_at: number }>(
    sql,
    `SELECT CAST(units AS TEXT) AS units, CAST(millionths AS TEXT) AS millionths, last_at
     FROM tallies WHERE series = ? AND bucket = ?`,
    series,
    bucket,
  );
  return { amount: row ? BigInt(row.units) * MILLION + BigInt(row.millionths) : 0n, lastAt: row?.last_at ?? bucket };
}

/** Adds a charge, to count from `at` for a window's length. A row that version 1 left below zero counts as empty. */
export function addCharge({ sql }: Storage, charge: Amount, at: number): void {
  sql.exec(
    `INSERT INTO tallies (series, bucket, units, millionths, last_at, keep_until) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
     ON CONFLICT DO UPDATE SET units = min(max(units, 0) + CAST(?3 AS INTEGER), ${SATURATED}),
       millionths = millionths + CAST(?4 AS INTEGER), last_at = max(last_at, ?5)`,
    ...columnsOf(charge),
    at,
    bucketOf(charge.meter, at).keepUntil ?? null,
  );
}

/** If the row has gone, so has the amount. A row that is left empty goes, or unspent calls could pile them up. */
export function refundCharge({ sql }: Storage, charge: Amount): void {
  sql.exec(
    `UPDATE tallies SET units = max(units - CAST(?3 AS INTEGER), 0), millionths = max(millionths - CAST(?4 AS INTEGER), 0)
     WHERE series = ?1 AND bucket = ?2 AND units < ${SATURATED}`,
    ...columnsOf(charge),
  );
  const isEmpty = "series = ? AND bucket = ? AND units = 0 AND millionths = 0";
  sql.exec(`DELETE FROM tallies WHERE ${isEmpty}`, charge.meter.series, charge.bucket);
}

function columnsOf({ meter, bucket, amount }: Amount) {
  return [meter.series, bucket, Number(BigInt(amount) / MILLION), Number(BigInt(amount) % MILLION)];
}

export function deleteTalliesOf({ sql }: Storage, session: SessionID): void {
  sql.exec("DELETE FROM tallies WHERE series > ?1 AND series < ?1 || '~'", seriesOf(session));
}

export function deleteLapsedTallies({ sql, now }: Moment, most: number): void {
  sql.exec(
    "DELETE FROM tallies WHERE (series, bucket) IN (SELECT series, bucket FROM tallies WHERE keep_until <= ? LIMIT ?)",
    now,
    most,
  );
}
