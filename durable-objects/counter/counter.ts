import { LIMITS } from "../../schemas/limits.ts";
import { bucketOf, type Meter } from "../../src/core/policy/counters.ts";
import type { Env } from "../../src/platform/env.ts";
import { randomHex } from "../../src/platform/random.ts";
import type { CounterAnswer, CounterApi, CounterUpdate, Ranking, Share } from "../contract.ts";
import { enforceContract } from "../contract.ts";
import { ObjectWithAlarm } from "../storage/alarm.ts";
import { first, isCreated, migrate, scalar } from "../storage/sql.ts";
import { addCharge, deleteLapsedTallies, refundCharge, totalOf } from "../storage/tallies.ts";
import { MIGRATIONS } from "./migrations.ts";

/** Lapsed rows count for nothing, so they wait to be deleted together. */
const SWEEP_DELAY_MS = 60_000;
const SWEEP_ROWS = 2000;

/**
 * One tenant-wide counter: the sum of each ledger's share. A ledger says what its share is, and never what to add to
 * it, so an update that is lost or repeated cannot make the total too low.
 */
export class Counter extends ObjectWithAlarm implements CounterApi {
  static {
    enforceContract(Counter);
  }

  /** Its tables are made by the first update. */
  #isCreated = isCreated(this.ctx.storage.sql);

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (this.#isCreated) migrate(ctx.storage, MIGRATIONS);
    void this.schedule.resume(false);
  }

  update({ ledger, version, shares, queries, reservations }: CounterUpdate): CounterAnswer {
    const { storage } = this.ctx;
    if (!this.#isCreated) migrate(storage, MIGRATIONS);
    this.#isCreated = true;
    const tx = { sql: storage.sql, now: Date.now() };

    return storage.transactionSync(() => {
      // A second copy must change nothing: the ledger may have spent what the first one reserved.
      const seen = first<{ version: number }>(tx.sql, "SELECT version FROM ledgers WHERE address = ?", ledger)?.version;
      if (seen !== undefined && version <= seen) return { type: "stale", seen };
      tx.sql.exec("INSERT OR REPLACE INTO ledgers (address, version) VALUES (?, ?)", ledger, version);

      for (const share of shares) this.#changeShare(ledger, share, () => share.amount);
      const totals = queries.map(({ meter }) => totalOf(tx, meter));
      const isReserved = queries.every(({ least, most }, index) => {
        const total = totals[index] as bigint;
        return total >= (least ?? total) && total <= (most ?? total);
      });
      for (const share of isReserved ? reservations : [])
        this.#changeShare(ledger, share, (before) => before + share.amount);
      return { type: "taken", totals, isReserved };
    });
  }

  disown(ledger: string, subject: string): void {
    if (!this.#isCreated) return;
    // The subject's next ledger has the same address, and would otherwise state its shares in the place of these.
    this.ctx.storage.sql.exec(
      "UPDATE shares SET key = NULL, ledger = iif(ledger = ?1, ?3, ledger) WHERE ledger = ?1 OR key = ?2",
      ledger,
      subject,
      `erased-${randomHex(16)}`,
    );
  }

  total(meter: Meter): bigint {
    return this.#isCreated ? totalOf({ sql: this.ctx.storage.sql, now: Date.now() }, meter) : 0n;
  }

  largest(plain: Meter): Ranking {
    if (!this.#isCreated) return { totals: [], isPartial: false };
    const { sql } = this.ctx.storage;
    const tx = { sql, now: Date.now() };
    const read = ({ series }: { series: string }) => ({
      key: first<{ key: string }>(sql, "SELECT key FROM shares WHERE series = ? AND key NOT NULL LIMIT 1", series)?.key,
      total: totalOf(tx, { ...plain, series }),
    });
    const largest = sql.exec<{ series: string }>(
      `SELECT series FROM (SELECT series, units, millionths, last_at FROM tallies WHERE series > ? LIMIT ?)
       WHERE last_at > ? GROUP BY series ORDER BY total(units + millionths / 1e6) DESC LIMIT ?`,
      plain.series,
      LIMITS.counter_rows_listed,
      tx.now - (plain.windowMs ?? tx.now),
      LIMITS.counter_keys_listed,
    );
    const isPartial = first(sql, "SELECT 1 FROM tallies LIMIT 1 OFFSET ?", LIMITS.counter_rows_listed) !== undefined;
    return { totals: largest.toArray().map(read), isPartial };
  }

  override async alarm(): Promise<void> {
    this.schedule.rang();
    const tx = { sql: this.ctx.storage.sql, now: Date.now() };
    deleteLapsedTallies(tx, SWEEP_ROWS);
    tx.sql.exec(
      `DELETE FROM shares WHERE (series, bucket, ledger) IN (
         SELECT series, bucket, ledger FROM shares WHERE keep_until <= ? LIMIT ?)`,
      tx.now,
      SWEEP_ROWS,
    );
    const next = scalar<number | null>(
      tx.sql,
      `SELECT min(due) FROM (SELECT min(keep_until) AS due FROM shares WHERE keep_until IS NOT NULL
         UNION ALL SELECT min(keep_until) FROM tallies WHERE keep_until IS NOT NULL)`,
    );
    if (next !== null) this.schedule.setBy(next <= tx.now ? tx.now : next + SWEEP_DELAY_MS);
  }

  #changeShare(ledger: string, { meter, bucket, lastAt }: Share, change: (before: bigint) => bigint): void {
    const { sql } = this.ctx.storage;
    const row = [meter.series, bucket, ledger];
    const isThisRow = "series = ? AND bucket = ? AND ledger = ?";
    const before = first<{ amount: string }>(sql, `SELECT amount FROM shares WHERE ${isThisRow}`, ...row)?.amount;
    const amount = String(change(BigInt(before ?? 0)));

    if (before !== undefined) refundCharge({ sql }, { meter, bucket, amount: before });
    if (amount === "0") return void sql.exec(`DELETE FROM shares WHERE ${isThisRow}`, ...row);
    addCharge({ sql }, { meter, bucket, amount }, lastAt);
    const { keepUntil } = bucketOf(meter, lastAt);
    sql.exec(
      `INSERT INTO shares (series, bucket, ledger, amount, key, keep_until) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
       ON CONFLICT DO UPDATE SET amount = ?4`,
      ...row,
      amount,
      meter.key ?? null,
      keepUntil ?? null,
    );
    if (keepUntil !== undefined) this.schedule.setBy(keepUntil + SWEEP_DELAY_MS);
  }
}
