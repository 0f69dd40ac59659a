import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import type { SessionPass } from "../../src/core/state/view.ts";
import { admitted } from "../../src/core/state/view.ts";
import type { Env } from "../../src/platform/env.ts";
import { randomSource } from "../../src/platform/random.ts";
import { reportFailure } from "../../src/platform/report.ts";
import type { LedgerRefusal, Owner, RequestContext } from "../contract.ts";
import { counterOf, inboxOf } from "../contract.ts";
import type { Alarm } from "../storage/alarm.ts";
import type { AlertSender } from "../storage/alerts.ts";
import { Journal, type Recorder } from "../storage/journal.ts";
import { migrate } from "../storage/sql.ts";
import { deleteNotices, findChallenge, oldestNotices, show } from "./challenges.ts";
import { type Emptying, idleLimitOf, readEmptying, storeEmptying } from "./emptying.ts";
import { voidUnspent } from "./ending.ts";
import { ALWAYS_NEEDED, HAS_SHARES, MIGRATIONS } from "./migrations.ts";
import { CallRates } from "./rates.ts";
import { checkLoginReaches, type Target } from "./reach.ts";
import { isSweepDue, nextSweep, sweep } from "./retention.ts";
import { countersOf, Shares } from "./shares.ts";
import type { TenantTotals } from "./tenant-totals.ts";
import type { Transaction } from "./transaction.ts";
import { SqlView, voidExpired } from "./view.ts";
import { Waiters } from "./waiters.ts";

/** How many calls a minute are recorded for a session's tokens that have ended. */
const ENDED_CALLS_RECORDED = 64;

/** For notices to the inbox, and shares of tenant-wide counters. */
const RESEND_MS = 5000;
const ERASING_RETRY_MS = 1000;

const ERASING = refusal("unavailable", "This subject is being erased. Try again.", { retry_after: 1 });

type Identity = { subject: string; address: string; revision: number };
type Operation<T> = (tx: Transaction) => T;

/** A ledger's storage, and what surrounds every operation on it: the head's check, the transaction, and the notices. */
export class LedgerStore {
  readonly waiters: Waiters;
  readonly shares: Shares;
  readonly rates = new CallRates();
  readonly #storage: DurableObjectStorage;
  readonly #env: Env;
  readonly #journal: Journal;
  readonly #identity: Identity;
  readonly #boundary = new HostCapabilityBoundary();
  readonly #random = randomSource();
  /** The size of the database, which costs too much to ask for on every call. Every drain renews it. */
  #bytes: number;
  #announcing: Promise<void> | undefined;
  #migrated = ALWAYS_NEEDED;
  #emptying: Emptying;

  static create(state: DurableObjectState, env: Env, alarm: Alarm, owner: Owner): LedgerStore {
    migrate(state.storage, MIGRATIONS, ALWAYS_NEEDED);
    state.storage.sql.exec(
      "INSERT INTO ledger (subject, address, revision) VALUES (?, ?, 0)",
      owner.subject,
      owner.address,
    );
    Journal.create(state.storage.sql, owner.address, owner);
    return new LedgerStore(state, env, alarm);
  }

  constructor(state: DurableObjectState, env: Env, alarm: Alarm) {
    const { storage } = state;
    migrate(storage, MIGRATIONS, ALWAYS_NEEDED);
    this.waiters = new Waiters(state);
    this.#storage = storage;
    this.#env = env;
    this.#journal = new Journal(storage, env, alarm);
    this.#identity = storage.sql.exec<Identity>("SELECT subject, address, revision FROM ledger").one();
    this.#bytes = storage.sql.databaseSize;
    this.#emptying = readEmptying(storage.sql);
    if (this.isErasing) void alarm.resume(true);
    this.shares = new Shares({
      sql: storage.sql,
      transact: (operation) => {
        this.prepare(HAS_SHARES);
        alarm.setBy(Date.now() + RESEND_MS);
        return this.transactWithoutHeadCheck((tx) => {
          voidExpired(tx);
          return operation(tx);
        });
      },
      send: async (counter, update) => counterOf(env, this.#journal.home, counter).update(update),
    });
  }

  get alerts(): AlertSender {
    return this.#journal.alerts;
  }

  /** Runs an operation as one transaction, and then tells whoever waits for a challenge that it changed. */
  transact<T>(context: RequestContext, target: Target | undefined, operation: Operation<T>): T | LedgerRefusal {
    if (this.isErasing) return ERASING;
    const guarded = (tx: Transaction) => (context.isLogin && checkLoginReaches(tx, target)) || operation(tx);
    return this.#checkHead(context) ?? this.transactWithoutHeadCheck(guarded, context);
  }

  /** A transaction that needs no head: the ledger's own work, or the end of a wait that a head began. */
  transactWithoutHeadCheck<T>(operation: Operation<T>, context?: RequestContext): T {
    const now = Date.now();
    const { result, changed, released } = this.#journal.transact(now, (record) => {
      const tx = this.#begin(now, record, context);
      return { result: operation(tx), changed: this.#read(tx, [...tx.changed]), released: tx.released };
    });
    for (const challenge of changed) this.waiters.tell(challenge);
    // If this fails, the alarm that the transaction set tries again and reports it.
    if (changed.length > 0) this.#announce().catch(() => {});
    if (released.size > 0) this.shares.flush();
    return result;
  }

  get isDrained(): boolean {
    return this.#journal.backlog === 0 && !oldestNotices(this.#storage.sql);
  }

  /** Applies the migrations up to one that waits for its first use. */
  prepare(migration: number): void {
    if (this.#migrated >= migration) return;
    migrate(this.#storage, MIGRATIONS, migration);
    this.#migrated = migration;
  }

  /** A ledger that cannot keep its records takes on nothing new. What ends or narrows authority never asks this. */
  checkRoom(): Refusal | undefined {
    if (this.#journal.backlog >= LIMITS.audit_backlog) {
      return overLimit("unavailable", "The number of events that wait for the audit log", "audit_backlog");
    }
    return this.#bytes < LIMITS.ledger_bytes
      ? undefined
      : overLimit("unavailable", "The size of this subject's ledger", "ledger_bytes");
  }

  /**
   * Runs an operation that an agent can ask for, within its session's rate. A pass that has ended is still answered,
   * but `isLogged` only for its first few refusals: it must not be able to fill the log.
   */
  forAgent<T>(
    context: RequestContext,
    pass: SessionPass,
    calls: number,
    operation: (tx: Transaction, view: SqlView, isLogged: boolean) => T,
    totals?: TenantTotals,
  ) {
    return this.transact(context, { type: "session", id: pass.id }, (tx) => {
      const view = new SqlView(tx, totals);
      const session = view.session(pass.id);
      const full = this.checkRoom();
      if (full) return full;
      if (session && !pass.orphaned && admitted(view, pass))
        return this.rates.admit(pass.id, calls, session.callsPerMinute, tx.now) ?? operation(tx, view, true);
      const isLogged =
        session !== undefined && !this.rates.admit(`ended ${pass.id}`, calls, ENDED_CALLS_RECORDED, tx.now);
      return operation(tx, view, isLogged);
    });
  }

  get isErasing(): boolean {
    return this.#emptying.closedAt !== undefined;
  }

  /** Runs the ledger's last transaction, unless it has had that, and answers with its time. */
  erase(endAll: Operation<void>): number {
    const { closedAt } = this.#emptying;
    if (closedAt !== undefined) return closedAt;
    const now = this.transactWithoutHeadCheck((tx) => {
      endAll(tx);
      tx.record({ type: "ledger.emptied" });
      storeEmptying(tx.sql, { closedAt: tx.now });
      return tx.now;
    });
    this.#emptying = { closedAt: now };
    return now;
  }

  noteRetention(retention: string | undefined): void {
    if (retention === this.#emptying.retention || this.isErasing) return;
    this.#emptying = storeEmptying(this.#storage.sql, { retention });
  }

  /**
   * Answers with a function that says whether the storage may be deleted. The caller must not await between calling it
   * and deleting.
   */
  async alarm(): Promise<() => boolean> {
    const { sql } = this.#storage;
    /** How many events there were, with the one that says that the ledger goes. */
    let emptiedAt: number | undefined;

    await this.#journal.alarm({
      run: () => {
        // A ledger becomes empty in an alarm, or with an event. So an alarm that finds it empty already is the one that
        // was set to delete it.
        if (this.#journal.backlog === 0 && idleLimitOf(sql, this.#emptying) !== undefined) {
          this.transactWithoutHeadCheck((tx) => tx.record({ type: "ledger.emptied" }));
          emptiedAt = this.#journal.recorded;
        }
        if (!this.isErasing && isSweepDue(sql, Date.now())) this.transactWithoutHeadCheck(sweep);
        // Not awaited, so that an inbox that is down or slow does not hold up the audit log.
        this.#announce().catch((error) => reportFailure("alarm.failed", error, { part: "notices" }));
        if (this.shares.hasUnsent) this.shares.flush();
      },
      recover: () => this.#recover(),
      nextDue: () => this.#nextDue(),
    });
    this.#bytes = sql.databaseSize;

    const isDisowned = this.isErasing && (await this.#leaveCounters());
    const isUnchanged = () => this.#journal.recorded === emptiedAt && idleLimitOf(sql, this.#emptying) !== undefined;
    return () =>
      (isDisowned || isUnchanged()) && this.#journal.backlog === 0 && !oldestNotices(sql) && !this.#announcing;
  }

  /**
   * An empty ledger is not drained here. Its events are sent promptly anyway, and its next alarm must find them, or
   * that alarm would delete the storage too soon.
   */
  async sendEvents(): Promise<void> {
    if (this.#journal.backlog > 0 && idleLimitOf(this.#storage.sql, this.#emptying) === undefined)
      await this.#journal.drain(() => this.#recover());
  }

  #recover(): void {
    this.transactWithoutHeadCheck(voidUnspent);
  }

  #nextDue(): number | undefined {
    const { sql } = this.#storage;
    if (this.isErasing) return Date.now() + ERASING_RETRY_MS;
    if (oldestNotices(sql) || this.shares.hasUnsent) return Date.now() + RESEND_MS;
    const idleMs = idleLimitOf(sql, this.#emptying);
    return idleMs === undefined ? nextSweep(sql) : Date.now() + idleMs;
  }

  async #leaveCounters(): Promise<boolean> {
    const [{ address, subject }, { home }] = [this.#identity, this.#journal];
    const disown = (counter: string) => counterOf(this.#env, home, counter).disown(address, subject);
    return this.shares
      .afterAll(async () => Promise.all(countersOf(this.#storage.sql).map(disown)))
      .catch((error) => {
        reportFailure("alarm.failed", error, { part: "counter" });
        return false;
      });
  }

  #checkHead({ revision, leaseEndsAt, retention }: RequestContext): LedgerRefusal | undefined {
    const seen = this.#identity.revision;
    if (revision < seen || Date.now() >= leaseEndsAt)
      return { ...refusal("unavailable", "The head is out of date."), staleBefore: seen };
    if (revision > seen) this.#storage.sql.exec("UPDATE ledger SET revision = ?", revision);
    this.#identity.revision = revision;
    this.noteRetention(retention);
    return undefined;
  }

  #begin(now: number, record: Recorder, context: RequestContext | undefined): Transaction {
    const { subject, address, revision } = this.#identity;
    return {
      sql: this.#storage.sql,
      boundary: this.#boundary,
      tenant: this.#journal.home.tenant,
      tenantGrants: context?.grants ?? [],
      subject,
      address,
      revision,
      chain: this.#journal.chain,
      unfrozenAt: context?.unfrozenAt ?? 0,
      now,
      random: this.#random,
      record: (event) => record({ key: context?.key, ...event, subject }),
      changed: new Set(),
      released: new Set(),
    };
  }

  #read(tx: Transaction, ids: readonly ChallengeID[]) {
    return ids
      .map((id) => show(tx, findChallenge(tx, id), { abridged: true }))
      .flatMap((challenge) => (isRefusal(challenge) ? [] : challenge));
  }

  /** Sends the notices in order, one batch at a time. A crash sends a batch again, and the inbox drops the repeats. */
  #announce(): Promise<void> {
    const { sql } = this.#storage;
    const send = async () => {
      // Lets the transaction at hand finish first.
      await Promise.resolve();
      try {
        for (let batch = oldestNotices(sql); batch; batch = oldestNotices(sql)) {
          const { ids } = batch;
          await inboxOf(this.#env, this.#journal.home).notify(
            this.transactWithoutHeadCheck((tx) => this.#read(tx, ids)),
          );
          deleteNotices(sql, batch.through);
        }
      } finally {
        this.#announcing = undefined;
      }
    };
    this.#announcing ??= send();
    return this.#announcing;
  }
}
