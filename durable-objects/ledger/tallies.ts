/** The totals of a subject's counters, exact to six decimals. */
import type { SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { bucketOf, type Charge, type Meter, MILLION, seriesOf } from "../../src/core/policy/counters.ts";
import type { Transaction } from "./transaction.ts";

/** A charge that was added, and where, so that it can be taken back from the same row. */
export type Posted = Charge & { readonly bucket: number };

export function totalOf({ sql, now }: Transaction, { series, windowMs }: Meter): bigint {
  // As text, because a JavaScript number would round them.
  const { units, millionths } = sql
    .exec<{ units: string | null; millionths: string | null }>(
      `SELECT CAST(sum(units) AS TEXT) AS units, CAST(sum(millionths) AS TEXT) AS millionths
       FROM tallies WHERE series = ? AND last_at > ?`,
      series,
      windowMs === undefined ? 0 : now - windowMs,
    )
    .one();
  return BigInt(units ?? 0) * MILLION + BigInt(millionths ?? 0);
}

/** Adds a charge, to count from `at` for a window's length. A row stops at a sum that no rule's bound can reach. */
export function post({ sql, now }: Transaction, charge: Charge, at = now): Posted {
  const { start, keepUntil } = bucketOf(charge.meter, at);
  sql.exec(
    `INSERT INTO tallies (series, bucket, units, millionths, last_at, keep_until) VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
     SET units = min(units + excluded.units, ${4 * LIMITS.counter_amount}), millionths = millionths + excluded.millionths,
       last_at = max(last_at, ?5)`,
    charge.meter.series,
    start,
    ...split(charge),
    at,
    keepUntil ?? null,
  );
  return { ...charge, bucket: start };
}

/** If the row has gone, so has the amount. A row that is left empty goes, or unspent calls could pile them up. */
export function refund({ sql }: Transaction, posted: Posted): void {
  sql.exec(
    `UPDATE tallies SET units = units - CAST(? AS INTEGER), millionths = millionths - CAST(? AS INTEGER)
     WHERE series = ? AND bucket = ?`,
    ...split(posted),
    posted.meter.series,
    posted.bucket,
  );
  sql.exec(
    "DELETE FROM tallies WHERE series = ? AND bucket = ? AND units = 0 AND millionths = 0",
    posted.meter.series,
    posted.bucket,
  );
}

function split({ amount }: Charge): [units: number, millionths: number] {
  return [Number(BigInt(amount) / MILLION), Number(BigInt(amount) % MILLION)];
}

export function deleteTalliesOf({ sql }: Transaction, session: SessionID): void {
  sql.exec("DELETE FROM tallies WHERE series > ?1 AND series < ?1 || '~'", seriesOf(session));
}

export function deleteLapsedTallies({ sql, now }: Transaction, most: number): void {
  sql.exec(
    "DELETE FROM tallies WHERE (series, bucket) IN (SELECT series, bucket FROM tallies WHERE keep_until <= ? LIMIT ?)",
    now,
    most,
  );
}
