import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, overLimit, type Refusal } from "../../schemas/problems.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { type Env, type Home, inboxOf } from "../bindings.ts";
import { randomSource } from "../random.ts";
import { reportFailure } from "../report.ts";
import { Journal, type Recorder } from "../storage/journal.ts";
import { migrate } from "../storage/sql.ts";
import { cancelApproved, findChallenge, show } from "./challenges.ts";
import { MIGRATIONS } from "./migrations.ts";
import { deleteNotices, oldestNotices } from "./notices.ts";
import { CallRates } from "./rates.ts";
import { releaseAll } from "./reservations.ts";
import { nextSweep, sweep } from "./retention.ts";
import { admitted, findSession, type Session, type SessionPass } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";
import { Waiters } from "./waiters.ts";

/** What comes with every request: the head under which the Worker acted, and the key that it acted for. */
export interface Visit {
  readonly revision: number;
  readonly leaseEndsAt: number;
  readonly key: string | undefined;
  /** The head's grants about the request's tools. */
  readonly grants?: readonly Grant[];
}

/** The answer to a head that is past its lease, or older than one that the ledger has seen. Nothing was done. */
export interface StaleHead {
  readonly staleBefore: number;
}

/** Whose ledger it is. */
export interface Owner extends Home {
  readonly subject: string;
  readonly address: string;
}

/** How many calls a minute are recorded for a session's tokens that have ended. */
const ENDED_CALLS_RECORDED = 64;

const NOTICE_RETRY_MS = 5000;

type Identity = { subject: string; address: string; revision: number };
type Operation<T> = (tx: Transaction) => T;

/** A ledger's storage, and what surrounds every operation on it: the head's check, the transaction, and the telling. */
export class Books {
  readonly waiters: Waiters;
  readonly #storage: DurableObjectStorage;
  readonly #env: Env;
  readonly #journal: Journal;
  readonly #identity: Identity;
  readonly #boundary = new HostCapabilityBoundary();
  readonly #random = randomSource();
  readonly #rates = new CallRates();
  /** The size of the database, which costs too much to ask for on every call. Every drain renews it. */
  #bytes: number;
  #announcing: Promise<void> | undefined;

  static create(state: DurableObjectState, env: Env, owner: Owner): Books {
    migrate(state.storage, MIGRATIONS);
    state.storage.sql.exec(
      "INSERT INTO ledger (subject, address, revision) VALUES (?, ?, 0)",
      owner.subject,
      owner.address,
    );
    Journal.create(state.storage.sql, owner.address, owner);
    return new Books(state, env);
  }

  constructor(state: DurableObjectState, env: Env) {
    const { storage } = state;
    migrate(storage, MIGRATIONS);
    this.waiters = new Waiters(state);
    this.#storage = storage;
    this.#env = env;
    this.#journal = new Journal(storage, env);
    this.#identity = storage.sql.exec<Identity>("SELECT subject, address, revision FROM ledger").one();
    this.#bytes = storage.sql.databaseSize;
  }

  /** Runs an operation as one transaction, and then tells whoever waits for a challenge that it changed. */
  transact<T>(visit: Visit, operation: Operation<T>): T | StaleHead {
    return this.#checkHead(visit) ?? this.own(operation, visit);
  }

  /** Runs an operation as `transact` would, and keeps nothing. */
  rehearse<T>(visit: Visit, operation: Operation<T>): T | StaleHead {
    const now = Date.now();
    return (
      this.#checkHead(visit) ?? this.#journal.rehearse(now, (record) => operation(this.#begin(now, record, visit)))
    );
  }

  /** A transaction that needs no head: the ledger's own work, or the end of a wait that a head began. */
  own<T>(operation: Operation<T>, visit?: Visit): T {
    const now = Date.now();
    const { result, changed } = this.#journal.transact(now, (record) => {
      const tx = this.#begin(now, record, visit);
      return { result: operation(tx), changed: this.#read(tx, [...tx.changed]) };
    });
    for (const challenge of changed) this.waiters.tell(challenge);
    // If this fails, the alarm that the transaction set tries again and reports it.
    if (changed.length > 0) this.#announce().catch(() => {});
    return result;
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
   * Runs an operation that an agent can ask for, within its session's rate. `session` is absent if the pass has ended.
   * Such a pass is still answered, but only its first few refusals are recorded: it must not be able to fill the log.
   */
  forAgent<T>(
    visit: Visit,
    pass: SessionPass,
    calls: number,
    operation: (tx: Transaction, session: Session | undefined) => T,
  ) {
    return this.transact(visit, (tx) => {
      const found = findSession(tx, pass.id);
      const session = admitted(tx, found, pass);
      if (session && !pass.orphaned) {
        return (
          this.checkRoom() ??
          this.#rates.admit(pass.id, calls, session.callsPerMinute, tx.now) ??
          operation(tx, session)
        );
      }
      const quiet = !found || this.#rates.admit(`ended ${pass.id}`, calls, ENDED_CALLS_RECORDED, tx.now) !== undefined;
      return this.checkRoom() ?? operation({ ...tx, quiet }, session);
    });
  }

  async alarm(): Promise<void> {
    const { sql } = this.#storage;
    await this.#journal.alarm({
      run: () => {
        this.own(sweep);
        // Not awaited, so that an inbox that is down or slow does not hold up the audit log.
        this.#announce().catch((error) => reportFailure("alarm.failed", error, { part: "notices" }));
      },
      recover: () =>
        this.own((tx) => {
          releaseAll(tx);
          cancelApproved(tx);
        }),
      nextDue: () => (oldestNotices(sql) ? Date.now() + NOTICE_RETRY_MS : nextSweep(sql)),
    });
    this.#bytes = this.#storage.sql.databaseSize;
  }

  #checkHead({ revision, leaseEndsAt }: Visit): StaleHead | undefined {
    const seen = this.#identity.revision;
    if (revision < seen || Date.now() >= leaseEndsAt) return { staleBefore: seen };
    if (revision > seen) this.#storage.sql.exec("UPDATE ledger SET revision = ?", revision);
    this.#identity.revision = revision;
    return undefined;
  }

  #begin(now: number, record: Recorder, visit: Visit | undefined): Transaction {
    const { subject, address, revision } = this.#identity;
    return {
      sql: this.#storage.sql,
      boundary: this.#boundary,
      tenant: this.#journal.home.tenant,
      tenantGrants: visit?.grants ?? [],
      subject,
      address,
      revision,
      chain: this.#journal.chain,
      now,
      random: this.#random,
      record: (event) => record({ ...event, subject, key: visit?.key }),
      changed: new Set(),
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
          await inboxOf(this.#env, this.#journal.home).notify(this.own((tx) => this.#read(tx, ids)));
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
