/**
 * A ledger's shares of tenant-wide counters. It tallies its own part as it does any counter's, and sees to it that each
 * counter's object never holds less than that: an amount is reserved there before it commits here, and is given back
 * there only after it was here.
 */

import { isRefusal, type Refusal } from "../../schemas/problems.ts";
import type { Meter } from "../../src/core/policy/counters.ts";
import { reportFailure, unanswered } from "../../src/platform/report.ts";
import type { CounterAnswer, CounterUpdate, Share } from "../contract.ts";
import { first, scalar, versionOf } from "../storage/sql.ts";
import { bucketTotalOf } from "../storage/tallies.ts";
import { HAS_SHARES } from "./migrations.ts";
import { type CounterRequest, RESERVATION_LEAD_MS, type Reading, TenantTotals } from "./tenant-totals.ts";
import type { Transaction } from "./transaction.ts";

const PART = "tenant-wide counter";
const NO_REQUEST: CounterRequest = { queries: [], reservations: [] };

/** A round is repeated only if other subjects moved a total past one of the policy's bounds during it. */
const MOST_ROUNDS = 16;

/** The counters of which the ledger has a share. `plainMeter` and `keyedMeter` name their series. */
export function countersOf(sql: SqlStorage): string[] {
  const rows = sql.exec<{ series: string }>(
    "SELECT DISTINCT series FROM tallies WHERE series > '*/' AND series < '*0'",
  );
  return [...new Set(Array.from(rows, ({ series }) => series.slice("*/".length, series.lastIndexOf("/"))))];
}

/** Notes that a counter's object may hold another amount for this bucket than the ledger does. */
export function markUnsent({ sql }: Transaction, { meter, bucket }: Pick<Share, "meter" | "bucket">): void {
  sql.exec(
    `INSERT OR REPLACE INTO unsent_shares (counter, series, bucket, version, meter)
     VALUES (?, ?, ?, (SELECT version FROM share_updates), ?)`,
    meter.counter,
    meter.series,
    bucket,
    JSON.stringify(meter),
  );
}

/** The next update of one counter. Its reservations are marked first, so a crash at any later point gives them back. */
function draftUpdate(tx: Transaction, counter: string, request: CounterRequest): CounterUpdate {
  const { sql, address: ledger } = tx;
  const version = scalar(sql, "UPDATE share_updates SET version = version + 1 RETURNING version");
  const unsent = sql.exec<{ meter: string; bucket: number }>(
    "SELECT meter, bucket FROM unsent_shares WHERE counter = ?",
    counter,
  );
  const shares = unsent.toArray().map(({ meter: text, bucket }) => {
    const meter: Meter = JSON.parse(text);
    return { meter, bucket, ...bucketTotalOf(tx, meter, bucket) };
  });
  for (const reservation of request.reservations) markUnsent(tx, reservation);
  return { ledger, version, shares, ...request };
}

/** Thrown to roll a transaction back. */
class NeedsCounters extends Error {}

export function expectCovered(totals: TenantTotals): void {
  if (!totals.mayCommit) throw new NeedsCounters();
}

interface Surroundings {
  readonly sql: SqlStorage;
  /** Runs a transaction on a ledger that has the tables, with its expired reservations ended and its alarm set. */
  transact<T>(operation: (tx: Transaction) => T): T;
  send(counter: string, update: CounterUpdate): Promise<CounterAnswer>;
}

/** Talks to the counters' objects, one exchange at a time: an update in between would undo a reservation. */
export class Shares {
  readonly #ledger: Surroundings;
  #queue: Promise<unknown> = Promise.resolve();
  #flushing: Promise<void> | undefined;

  constructor(ledger: Surroundings) {
    this.#ledger = ledger;
  }

  get hasUnsent(): boolean {
    const { sql } = this.#ledger;
    return versionOf(sql) >= HAS_SHARES && first(sql, "SELECT 1 FROM unsent_shares LIMIT 1") !== undefined;
  }

  /**
   * Runs a transaction that ends in `expectCovered`. One that touches no tenant-wide counter commits at once. Any other
   * is rolled back, and runs again on the real totals. Only what it would allow is reserved, so a call that is denied
   * or waits for a person never stands in another's way.
   */
  settle<T>(attempt: (totals: TenantTotals, isFirst: boolean) => T): T | Promise<T | Refusal> {
    let totals = new TenantTotals();
    try {
      return attempt(totals, true);
    } catch (error) {
      if (!(error instanceof NeedsCounters)) throw error;
    }

    const deadline = Date.now() + RESERVATION_LEAD_MS;
    return this.#inTurn(async () => {
      // One counter would hold an amount while another refused it, so several are read before any is asked to reserve.
      const firstToReserve = totals.requests().size > 1 ? 1 : 0;
      let isSpent = false;
      try {
        for (let round = 0; round < MOST_ROUNDS && Date.now() < deadline; round++) {
          const readings = await this.#exchange(totals.requests(round >= firstToReserve), deadline);
          if (isRefusal(readings)) return readings;
          totals = new TenantTotals(readings);
          try {
            const result = attempt(totals, false);
            isSpent = round <= firstToReserve && !totals.hasSurplus;
            return result;
          } catch (error) {
            if (!(error instanceof NeedsCounters)) throw error;
          }
        }
        return unanswered(PART);
      } finally {
        // A reservation that was spent equals its charge, so the next update or the alarm is soon enough.
        if (!isSpent) this.flush();
      }
    });
  }

  /** Tells each counter what has changed. If that fails, the alarm tries again. */
  flush(): void {
    this.#flushing ??= this.#inTurn(async () => {
      this.#flushing = undefined;
      if (!this.hasUnsent) return;
      const rows = this.#ledger.sql.exec<{ counter: string }>("SELECT DISTINCT counter FROM unsent_shares");
      const requests = new Map(Array.from(rows, ({ counter }) => [counter, NO_REQUEST]));
      await this.#exchange(requests, Date.now() + RESERVATION_LEAD_MS);
    }).catch((error) => reportFailure("alarm.failed", error, { part: "counter" }));
  }

  /** Runs `work` after the exchanges under way, unless they leave something unsent. Answers with whether it ran. */
  afterAll(work: () => Promise<unknown>): Promise<boolean> {
    return this.#inTurn(async () => !this.hasUnsent && work().then(() => true));
  }

  /** Answers with the readings by series, or with a refusal if a counter could not be reached. */
  async #exchange(requests: ReadonlyMap<string, CounterRequest>, deadline: number) {
    const { sql, transact, send } = this.#ledger;
    const updates = transact((tx) =>
      Array.from(requests, ([counter, request]) => ({ counter, update: draftUpdate(tx, counter, request) })),
    );
    const sending = Promise.all(updates.map(({ counter, update }) => send(counter, update)));
    const answers = await until(deadline, sending).catch((error) => {
      reportFailure("object.failed", error, { part: "counter" });
      return unanswered(PART, error);
    });
    if (isRefusal(answers)) return answers;

    const readings = new Map<string, Reading>();
    for (const [index, { counter, update }] of updates.entries()) {
      const answer = answers[index] as CounterAnswer;
      if (answer.type === "stale") {
        // The update arrived twice, or this ledger was restored.
        sql.exec("UPDATE share_updates SET version = max(version, ?)", answer.seen);
        continue;
      }
      sql.exec("DELETE FROM unsent_shares WHERE counter = ? AND version < ?", counter, update.version);
      const reserved = answer.isReserved ? update.reservations : [];
      for (const [at, { meter }] of update.queries.entries()) {
        const own = reserved.find((share) => share.meter.series === meter.series);
        readings.set(meter.series, { total: answer.totals[at] as bigint, reserved: own });
      }
    }
    return readings;
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }
}

class CounterTimeout extends Error {
  override readonly name = "CounterTimeout";
}

function until<T>(deadline: number, pending: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new CounterTimeout()), deadline - Date.now());
    pending.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
