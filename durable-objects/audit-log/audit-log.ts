import type { IndexRange } from "../../schemas/audit.ts";
import type { Log, ProofQuery } from "../../schemas/logs.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import type { Env } from "../../src/platform/env.ts";
import { reportFailure } from "../../src/platform/report.ts";
import type { AuditLogApi, DropEvent, EventBatch, Following, LogName, Search, SubjectQuery } from "../contract.ts";
import { enforceContract, homeOf, inboxOf, ledgerOf, logOf } from "../contract.ts";
import { ObjectWithAlarm } from "../storage/alarm.ts";
import { isCreated, migrate } from "../storage/sql.ts";
import { deleteCountsBefore, readDecisions } from "./counts.ts";
import {
  dropOlder,
  dropRanges,
  endOfOlder,
  findIdle,
  findSubject,
  hasOthersEvents,
  noteCovered,
  readRetention,
} from "./dropping.ts";
import { followCall } from "./follow.ts";
import { HAS_DROPPED, MIGRATIONS } from "./migrations.ts";
import { findEvents } from "./search.ts";
import { exportSegments } from "./segments.ts";
import { Sequencer } from "./sequencer.ts";
import { Subscriber } from "./subscriber.ts";
import { prove } from "./tree.ts";

const NO_LOG = refusal("not_found", "No log has this id.", { path: "/log" });

/** A log that grows offers its checkpoint to the tenant's webhooks this often. */
const CHECKPOINT_MS = 60_000;

/** One part of one shard of a tenant's events, in the order in which they arrived. It is off the path of a call. */
export class AuditLog extends ObjectWithAlarm implements AuditLogApi {
  static {
    enforceContract(AuditLog);
  }

  #log: Sequencer | undefined;
  readonly #subscriber = new Subscriber(this.ctx.storage.sql, this.env);

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (isCreated(ctx.storage.sql)) this.#log = new Sequencer(ctx.storage);
    void this.schedule.resume(false);
  }

  append(name: LogName, batch: EventBatch) {
    return this.#opened(name, (log) => {
      const { size } = log;
      const answer = log.append(batch);
      if (log.size > size) this.#offerCheckpoint();
      if (log.size > size) this.#subscriber.tell(log);
      return answer;
    });
  }

  state(name: LogName) {
    return this.#opened(name, (log) => log.state);
  }

  subscribe(name: LogName) {
    return this.#opened(name, (log) => this.#subscriber.add(log));
  }

  search(name: LogName, search: Search) {
    return this.#opened(name, ({ state }) => ({
      ...findEvents(this.ctx.storage.sql, state, search),
      sealed: state.sealed,
    }));
  }

  follow(name: LogName, following: Following) {
    return this.#opened(name, ({ state }) => ({
      ...followCall(this.ctx.storage.sql, state, following),
      sealed: state.sealed,
    }));
  }

  prove(name: LogName, query: ProofQuery) {
    return this.#opened(name, (log) => prove(this.ctx.storage.sql, log.state, query));
  }

  countDecisions(since: number, stepMs: number, steps: number) {
    return readDecisions(this.ctx.storage.sql, since, stepMs, steps);
  }

  export(start: number, end: number) {
    return exportSegments(this.ctx.storage.sql, start, end);
  }

  erase(name: LogName, query: SubjectQuery, from: number) {
    return this.#opened(name, async ({ state: { id, size, sealed } }) => {
      const { ranges, next } = findSubject(this.ctx.storage.sql, size, query, from);
      if (ranges.length > 0) {
        // The event commits first, so a crash can leave an entry that is covered and whole, and never the reverse.
        const refused = await this.cover(name, { type: "log.dropped", target: id, reasons: ["erasure"], ranges });
        if (refused) return refused;
        this.#dropping((sql) => dropRanges(sql, ranges));
      }
      return { next, isDone: next === size, sealed };
    });
  }

  /** It drops only what an earlier round has covered, so that an export which began in between still verifies. */
  expire(name: LogName, retention: string, noticeMs: number) {
    return this.#opened(name, async ({ state: { id, size, sealed } }) => {
      const [{ sql }, now] = [this.ctx.storage, Date.now()];
      const before = now - milliseconds(retention);
      const { end, covered, coveredAt } = readRetention(sql);
      const due = endOfOlder(sql, before, size, covered);
      if (end < due) {
        if (now < coveredAt + noticeMs) return { isDone: true, sealed };
        // A ledger that has been idle since before the retention was set has not heard of it. Once its events are
        // dropped nothing leads to it, so it is told first.
        const idle = findIdle(sql, end, due);
        await Promise.all(idle.addresses.map((each) => ledgerOf(this.env, name.home, each).noteRetention(retention)));
        this.#dropping(() => dropOlder(sql, id, idle.end, now));
        return { isDone: false, sealed };
      }

      deleteCountsBefore(sql, before);
      const undelivered = await inboxOf(this.env, name.home).undelivered(id);
      const next = endOfOlder(sql, before, size, undelivered ?? size);
      if (hasOthersEvents(sql, covered, next)) {
        const ranges: IndexRange[] = [[0, next]];
        const refused = await this.cover(name, { type: "log.dropped", target: id, reasons: ["retention"], ranges });
        if (refused) return refused;
        this.#dropping(() => noteCovered(sql, next, Date.now()));
      }
      return { isDone: true, sealed };
    });
  }

  cover(name: LogName, event: DropEvent): Promise<undefined | Refusal> {
    return this.#opened(name, (log) => {
      const next = { ...name, place: { ...name.place, part: name.place.part + 1 } };
      if (log.state.sealed) return logOf(this.env, next.home, next.place).cover(next, event);
      log.record(event);
      this.#offerCheckpoint();
      this.#subscriber.tell(log);
      return undefined;
    });
  }

  #dropping<T>(work: (sql: SqlStorage) => T): T {
    const { storage } = this.ctx;
    migrate(storage, MIGRATIONS, HAS_DROPPED);
    return storage.transactionSync(() => work(storage.sql));
  }

  finalState(): Log | undefined {
    const state = this.#log?.state;
    return state?.sealed ? state : undefined;
  }

  override async alarm(): Promise<void> {
    this.schedule.rang();
    try {
      if (this.#log) await inboxOf(this.env, this.#log.name.home).passOnCheckpoints([this.#log.state]);
    } catch (error) {
      reportFailure("alarm.failed", error, { part: "checkpoint" });
      this.#offerCheckpoint();
    }
  }

  /** It aims at the next whole minute, so an instance that has forgotten the alarm sets it again for the same time. */
  #offerCheckpoint(): void {
    const now = Date.now();
    this.schedule.setBy(now - (now % CHECKPOINT_MS) + CHECKPOINT_MS);
  }

  /** A log opens on first use, if its turn has come: it is in one of the tenant's shards, and any part before it is sealed. */
  async #opened<T>({ home, place }: LogName, work: (log: Sequencer) => T | Promise<T>): Promise<T | Refusal> {
    if (this.#log) return work(this.#log);
    if (place.shard >= home.shards) return NO_LOG;
    const before =
      place.part > 0 ? await logOf(this.env, home, { ...place, part: place.part - 1 }).finalState() : undefined;
    if (place.part > 0 && !before) return NO_LOG;
    // Another request may have opened it during the wait.
    this.#log ??= Sequencer.create(this.ctx.storage, { home: homeOf(home), place }, before);
    return work(this.#log);
  }
}
