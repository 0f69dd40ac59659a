/**
 * The tenant's part in forgetting. Its alarm takes each erasure to every object that may know the subject, and has the
 * logs drop what is past the retention. Every step can be repeated, so a crash or an outage only delays them.
 */

import { LIMITS } from "../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../schemas/primitives.ts";
import { isRefusal, overLimit, type Refusal } from "../../schemas/problems.ts";
import type { Erasure } from "../../schemas/subjects.ts";
import { logId } from "../../src/core/audit/logs.ts";
import type { Env } from "../../src/platform/env.ts";
import { randomHex } from "../../src/platform/random.ts";
import { reportFailure } from "../../src/platform/report.ts";
import type { AuditLogApi, Head, LogName, Progress, Remote } from "../contract.ts";
import { allKeys, homeOf, inboxOf, leasesEndAt, ledgerOf, logOf } from "../contract.ts";
import { type Journal, LONGEST_RETRY_MS } from "../storage/journal.ts";
import { deleteBlob, replaceBlob } from "../storage/rows.ts";
import { storedRecords } from "../storage/sql.ts";
import type { Change } from "./changes.ts";
import { forgetKeysOf } from "./keys.ts";
import { removePasskeysOf } from "./passkeys.ts";
import { forgetSignIns } from "./people.ts";

/** The prefix of the jobs' blobs. A table would keep an earlier version from opening the tenant. */
const ERASURES = "erasure/";
const ERASURES_AT_ONCE = 16;
const POLL_MS = 1000;
const RETRY_MS = 10_000;
/** Longer than a ledger waits before it sends an event to the log. */
const DRAINED_AFTER_MS = 6000;
/** How many requests one alarm sends to each shard for one job. It then comes back for the rest. */
const REQUESTS = 16;
const LONGEST_ROUND_MS = 3_600_000;

interface Job {
  readonly id: string;
  readonly subject: string;
  readonly address: string;
  readonly createdAt: number;
  /** Until then, the subject's revoked credentials may still answer others' challenges. */
  readonly effectiveAt: number;
  /**
   * A revoked credential can also open a session until then, and so a new ledger. The job waits, and closes that too.
   */
  readonly mayReopen: boolean;
  /** Of the tenant's events, none after this many names the subject. */
  recorded?: number;
  /** The time of the ledger's last event, once it takes no more. */
  closedAt?: number;
  /** When the ledger was found gone. The log has recorded any fork of its chain by then. */
  goneAt?: number;
  /** When others' ledgers will have sent the log all that names the subject. Unknown while anything is failing. */
  drainedAt?: number | undefined;
  /** By log, how far it has been searched. */
  readonly searched: Record<string, number>;
  dueAt: number;
}

function readJobs(sql: SqlStorage): Job[] {
  const query = `SELECT CAST(bytes AS TEXT) AS record FROM blobs WHERE name GLOB '${ERASURES}*'`;
  return storedRecords(sql, query);
}

function storeJob(sql: SqlStorage, job: Job): void {
  replaceBlob(sql, ERASURES + job.id, JSON.stringify(job));
}

/** What has held the job up may have held up others' ledgers too, and those are slower to try again. */
function drainedAt({ effectiveAt }: Job, now: number): number {
  const usual = effectiveAt + DRAINED_AFTER_MS;
  return now <= usual ? usual : now + LONGEST_RETRY_MS + DRAINED_AFTER_MS;
}

function shown({ id, createdAt }: Job): Erasure {
  return { id, created_at: timestamp(createdAt) };
}

export class Forgetting {
  readonly #sql: SqlStorage;
  readonly #env: Env;
  readonly #journal: Journal;
  /** A round that comes early does nothing, so a new instance need not know when the last one was. */
  #nextRoundAt = 0;

  constructor(sql: SqlStorage, env: Env, journal: Journal) {
    this.#sql = sql;
    this.#env = env;
    this.#journal = journal;
  }

  get erasures(): Erasure[] {
    return readJobs(this.#sql)
      .sort((a, b) => a.createdAt - b.createdAt)
      .map(shown);
  }

  /** Forgets the subject here, and leaves the rest to the alarm. */
  startErasure(change: Change, subject: string, address: string): { job: Job } | Refusal {
    const { sql, now, head } = change;
    if (readJobs(sql).length >= LIMITS.erasures)
      return overLimit("too_many", "The number of erasures under way", "erasures");
    const refused = forgetKeysOf(change, subject);
    if (refused) return refused;
    const wasSignedIn = forgetSignIns(change, subject);
    removePasskeysOf(change, subject);

    const [id, effectiveAt] = [`era_${randomHex(20)}`, leasesEndAt(head, now)];
    const mayReopen = wasSignedIn || [...allKeys(head).values()].some((key) => key.subject === subject);
    const dueAt = mayReopen ? effectiveAt : now + POLL_MS;
    const job: Job = { id, subject, address, createdAt: now, effectiveAt, mayReopen, searched: {}, dueAt };
    storeJob(sql, job);
    change.record({ type: "erasure.started", target: id });
    return { job };
  }

  /** Ends the subject's sessions before the admin is answered. If that fails, the alarm makes up for it. */
  async closeLedger(head: Head, job: Job): Promise<Erasure> {
    try {
      const closedAt = await ledgerOf(this.#env, head, job.address).erase();
      // The alarm may have taken the job further meanwhile, or to its end.
      const current = readJobs(this.#sql).find(({ id }) => id === job.id);
      if (current && !job.mayReopen) storeJob(this.#sql, { closedAt, ...current });
    } catch (error) {
      reportFailure("object.failed", error, { part: "ledger" });
    }
    return shown(job);
  }

  noteNewRetention(): void {
    this.#nextRoundAt = 0;
  }

  nextDue(head: Head): number | undefined {
    const next = Math.min(
      ...readJobs(this.#sql).map(({ dueAt }) => dueAt),
      head.retention ? this.#nextRoundAt : Infinity,
    );
    return next === Infinity ? undefined : next;
  }

  async run(head: Head): Promise<void> {
    const due = readJobs(this.#sql).filter(({ dueAt }) => dueAt <= Date.now());
    const erasing = due.sort((a, b) => a.dueAt - b.dueAt).slice(0, ERASURES_AT_ONCE);
    await Promise.all([...erasing.map((job) => this.#advance(head, job)), this.#applyRetention(head)]);
  }

  async #advance(head: Head, job: Job): Promise<void> {
    const waitMs = await this.#erase(head, job).catch((error) => {
      reportFailure("alarm.failed", error, { part: "erasure" });
      job.drainedAt = undefined;
      return RETRY_MS;
    });
    this.#journal.transact(Date.now(), (record) => {
      if (waitMs !== undefined) return storeJob(this.#sql, { ...job, dueAt: Date.now() + waitMs });
      deleteBlob(this.#sql, ERASURES + job.id);
      record({ type: "erasure.finished", target: job.id });
    });
  }

  /** Goes as far as it can. Answers with how long to wait before going on, unless it is finished. */
  async #erase(head: Head, job: Job): Promise<number | undefined> {
    const { subject, address } = job;
    const ledger = ledgerOf(this.#env, head, address);
    job.recorded ??= this.#journal.recorded;
    job.closedAt ??= await ledger.erase();
    if (job.goneAt === undefined) {
      // The ledger deletes itself only once the log and the inbox have all that it had for them.
      if (await ledger.isErasing()) return POLL_MS;
      await inboxOf(this.#env, head).eraseSubject(subject, address, job.closedAt);
      job.goneAt = Date.now();
    }

    const isLastPass = Date.now() >= (job.drainedAt ?? Infinity);
    const until = { ledger: job.closedAt, tenant: job.createdAt, others: Math.max(job.effectiveAt, job.goneAt) };
    const isSearched = await this.#inEachLog(head, async (log, name) => {
      const id = logId(name.place);
      const progress = await log.erase(name, { subject, address, until }, job.searched[id] ?? 0);
      if (!isRefusal(progress)) job.searched[id] = progress.next;
      return progress;
    });
    if (!isSearched) return 0;
    if (isLastPass) return undefined;
    if (this.#journal.logged >= job.recorded) job.drainedAt ??= drainedAt(job, Date.now());
    return 2 * POLL_MS;
  }

  async #applyRetention(head: Head): Promise<void> {
    const { retention } = head;
    if (!retention || Date.now() < this.#nextRoundAt) return;
    const roundMs = Math.min(Math.max(milliseconds(retention) / 20, POLL_MS), LONGEST_ROUND_MS);
    this.#nextRoundAt = Date.now() + roundMs;
    try {
      const isDone = await this.#inEachLog(head, (log, name) => log.expire(name, retention, roundMs / 2));
      if (!isDone) this.#nextRoundAt = 0;
    } catch (error) {
      reportFailure("alarm.failed", error, { part: "retention" });
      this.#nextRoundAt = Math.min(this.#nextRoundAt, Date.now() + RETRY_MS);
    }
  }

  /** Repeats a step in each part of each shard until it is done there. Answers with whether it is done in all. */
  async #inEachLog(
    head: Head,
    step: (log: Remote<AuditLogApi>, name: LogName) => Promise<Progress | Refusal>,
  ): Promise<boolean> {
    const inShard = async (shard: number) => {
      for (let [part, left] = [0, REQUESTS]; left > 0; ) {
        const place = { shard, part };
        const progress = await step(logOf(this.#env, head, place), { home: homeOf(head), place });
        if (isRefusal(progress)) throw new LogRefused();
        if (!progress.isDone) left--;
        else if (progress.sealed) part++;
        else return true;
      }
      return false;
    };
    // None may still be running when the next alarm starts the same step.
    const shards = await Promise.allSettled(Array.from({ length: head.shards }, (_, shard) => inShard(shard)));
    for (const each of shards) if (each.status === "rejected") throw each.reason;
    return shards.every((each) => each.status === "fulfilled" && each.value);
  }
}

/** The part after a sealed log is missing, so one of the two was restored. */
class LogRefused extends Error {
  override readonly name = "LogRefused";
}
