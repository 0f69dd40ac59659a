import type { EventBody } from "../../schemas/audit.ts";
import type { ChainLink } from "../../schemas/calls.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { type ChainTail, extendChain } from "../../src/core/audit/chain.ts";
import { type Env, type Home, homeOf, logOf } from "../bindings.ts";
import { reportFailure } from "../report.ts";
import { packRows } from "./lines.ts";
import { first } from "./sql.ts";

/** `outbox` has a row for each transaction, not each event, since rows written are most of the bill. */
export const JOURNAL_TABLES = `
  CREATE TABLE chain (id TEXT NOT NULL, home TEXT NOT NULL, logged_seq INTEGER NOT NULL, logged_hash TEXT);
  CREATE TABLE outbox (last_seq INTEGER PRIMARY KEY, last_hash TEXT NOT NULL, lines TEXT NOT NULL);`;

/** Long enough to gather a batch. Draining every 100 ms would halve an object's throughput. */
const DRAIN_DELAY_MS = 2000;
/** A backlog of this many events is worth draining at once. */
const DRAIN_BACKLOG = 3000;
/** An object that drained this many will have more soon. A drain costs several commits, so it then drains less often. */
const BUSY_BACKLOG = 30;
const BUSY_DRAIN_DELAY_MS = 5000;
const BATCH_ROWS = 1000;
const BATCH_CHARACTERS = 1024 * 1024;
const LONGEST_RETRY_MS = 60_000;

/** Joins an event to the chain, in the transaction at hand. */
export type Recorder = (event: EventBody) => ChainLink;

/** An object's hash chain, the events that the audit log has yet to acknowledge, and the alarm that sends them. */
export class Journal {
  readonly home: Home;
  readonly #storage: DurableObjectStorage;
  readonly #env: Env;
  #tail: ChainTail;
  #loggedSeq: number;
  /** When the next drain is due, if this instance has asked for one. */
  #drainAt: number | undefined;
  #failures = 0;

  static create(sql: SqlStorage, chain: string, home: Home): void {
    sql.exec("INSERT INTO chain VALUES (?, ?, 0, NULL)", chain, JSON.stringify(homeOf(home)));
  }

  constructor(storage: DurableObjectStorage, env: Env) {
    const chain = storage.sql
      .exec<{ id: string; home: string; seq: number; hash: string | null }>(
        "SELECT id, home, logged_seq AS seq, logged_hash AS hash FROM chain",
      )
      .one();
    const { seq, hash } =
      first<{ seq: number; hash: string }>(
        storage.sql,
        "SELECT last_seq AS seq, last_hash AS hash FROM outbox ORDER BY last_seq DESC LIMIT 1",
      ) ?? chain;
    this.home = JSON.parse(chain.home);
    this.#storage = storage;
    this.#env = env;
    this.#tail = { chain: chain.id, seq, hash };
    this.#loggedSeq = chain.seq;
  }

  /** The number of events that the log has not acknowledged. */
  get backlog(): number {
    return this.#tail.seq - this.#loggedSeq;
  }

  /**
   * Runs `work` and stores its events in one transaction. A throw or a crash leaves neither. The runtime holds back
   * every answer until the commit is durable, so whatever a caller learns has been recorded.
   */
  transact<T>(now: number, work: (record: Recorder) => T): T {
    const time = timestamp(now);
    const events: { link: ChainLink; line: string }[] = [];
    const tail = () => events.at(-1)?.link ?? this.#tail;

    const result = this.#storage.transactionSync(() => {
      const value = work((body) => {
        const event = extendChain(tail(), body, time);
        events.push(event);
        return event.link;
      });
      for (const { last, lines } of packRows(events)) {
        this.#storage.sql.exec("INSERT INTO outbox VALUES (?, ?, ?)", last.link.seq, last.link.hash, lines);
      }
      return value;
    });

    this.#tail = tail();
    if (events.length > 0) this.#requestDrain(now);
    return result;
  }

  /** Runs `work` as `transact` would, and then undoes it all. */
  rehearse<T>(now: number, work: (record: Recorder) => T): T {
    const undo: { result?: T } = {};
    try {
      this.transact(now, (record) => {
        undo.result = work(record);
        throw undo;
      });
    } catch (thrown) {
      if (thrown !== undo) throw thrown;
    }
    return undo.result as T;
  }

  /** Sets the alarm once for many calls. Setting it on each would put it off for ever. */
  #requestDrain(now: number, delayMs = DRAIN_DELAY_MS): void {
    const urgent = this.backlog >= DRAIN_BACKLOG && this.#failures === 0;
    if (this.#drainAt !== undefined && (!urgent || this.#drainAt <= now)) return;
    const due = urgent ? now : now + delayMs;
    this.#drainAt = due;
    // With no await since the transaction, this commits with it: no event is ever left without an alarm.
    void this.#storage.setAlarm(due);
  }

  /**
   * The object's alarm: runs its `chores`, drains, and sets the alarm for whatever is due next. It never throws,
   * because the runtime gives up on an alarm for good after six failures.
   */
  async alarm(chores?: { run(): void; nextDue(): number | undefined }): Promise<void> {
    // Until this run ends, it answers for the next alarm.
    this.#drainAt = 0;
    const busy = this.backlog > BUSY_BACKLOG;
    const attempts = await Promise.allSettled([(async () => chores?.run())(), this.#drain()]);
    const failures = attempts.filter((attempt) => attempt.status === "rejected");
    for (const { reason } of failures) reportFailure("alarm.failed", reason, { chain: this.#tail.chain });
    this.#failures = failures.length > 0 ? this.#failures + 1 : 0;

    this.#drainAt = undefined;
    const now = Date.now();
    if (this.#failures > 0) {
      this.#drainAt = now + Math.min(1000 * 2 ** this.#failures, LONGEST_RETRY_MS);
      return this.#storage.setAlarm(this.#drainAt);
    }
    if (busy || this.backlog > 0) return this.#requestDrain(now, busy ? BUSY_DRAIN_DELAY_MS : DRAIN_DELAY_MS);
    const chore = chores?.nextDue();
    if (chore !== undefined) await this.#storage.setAlarm(Math.max(chore, now + 1));
  }

  /** Sends the oldest events. A crash before the answer is stored sends them again, and the log drops the repeats. */
  async #drain(): Promise<void> {
    const { sql } = this.#storage;
    const sizes = sql.exec<{ size: number }>(
      "SELECT length(lines) AS size FROM outbox ORDER BY last_seq LIMIT ?",
      BATCH_ROWS,
    );
    let room = BATCH_CHARACTERS;
    const rows = sizes.toArray().filter(({ size }) => {
      room -= size;
      return room + size > 0;
    }).length;
    const oldest = sql.exec<{ lines: string }>("SELECT lines FROM outbox ORDER BY last_seq LIMIT ?", rows);
    const batch = Array.from(oldest, ({ lines }) => lines);
    if (batch.length === 0) return;

    const logged = await logOf(this.#env, this.home).append(this.#tail.chain, batch.join("\n"));
    if (!first(sql, "SELECT 1 FROM outbox WHERE last_seq = ? AND last_hash = ?", logged.seq, logged.hash)) {
      throw new ChainForked();
    }
    sql.exec("DELETE FROM outbox WHERE last_seq <= ?", logged.seq);
    sql.exec("UPDATE chain SET logged_seq = ?, logged_hash = ?", logged.seq, logged.hash);
    this.#loggedSeq = logged.seq;
  }
}

/** The log's copy of the chain ends in an event that this object does not have. One of the two was restored. */
class ChainForked extends Error {
  override readonly name = "ChainForked";
}
