import { DurableObject } from "cloudflare:workers";
import type { OutcomeReport } from "../../schemas/calls.ts";
import type { NewResponse } from "../../schemas/challenges.ts";
import type { ChallengeID, SessionID } from "../../schemas/ids.ts";
import { DEFAULTS, LIMITS } from "../../schemas/limits.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import type { Intent, NewInfluence } from "../../schemas/sessions.ts";
import { expiryOf, type Responder } from "../../src/core/approval/challenge.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import type { Env, Home } from "../bindings.ts";
import { randomHex } from "../random.ts";
import { BLOBS_TABLE } from "../storage/blobs.ts";
import { JOURNAL_TABLES, Journal } from "../storage/journal.ts";
import { isCreated, migrate } from "../storage/sql.ts";
import { authorize, type CallOrders } from "./authorize.ts";
import { CALLS_TABLE } from "./calls.ts";
import {
  CHALLENGES_TABLE,
  type ChallengeReader,
  cancelChallenge,
  cancelChallengesOf,
  findChallenge,
  respond,
  show,
} from "./challenges.ts";
import { consume, type Presented, type Reporter, reportOutcome, verify } from "./consume.ts";
import { addInfluence, INFLUENCES_TABLE } from "./influences.ts";
import { CallRates } from "./rates.ts";
import { nextSweep, sweep } from "./retention.ts";
import {
  findSession,
  markClosed,
  openSession,
  readSession,
  renewIntent,
  SESSIONS_TABLE,
  type Session,
  type SessionOpening,
} from "./sessions.ts";
import type { Transaction } from "./transaction.ts";
import { Turns } from "./turns.ts";
import { Waiters } from "./waiters.ts";

const MIGRATIONS = [
  // 1
  `CREATE TABLE ledger (subject TEXT NOT NULL, address TEXT NOT NULL, revision INTEGER NOT NULL);
   ${SESSIONS_TABLE} ${INFLUENCES_TABLE} ${CALLS_TABLE} ${CHALLENGES_TABLE} ${BLOBS_TABLE} ${JOURNAL_TABLES}`,
];

/** What comes with every request: the head under which the Worker acted, and the key that it acted for. */
export interface Visit {
  readonly revision: number;
  readonly leaseEndsAt: number;
  readonly key: string | undefined;
}

/** The answer to a head that is past its lease, or older than one that the ledger has seen. Nothing was done. */
export interface StaleHead {
  readonly staleBefore: number;
}

type Identity = { subject: string; address: string; revision: number };

/**
 * All that can change about one subject. Because it is one object, a call's approval, consumption and audit events
 * commit together, and racing calls take turns.
 */
export class Ledger extends DurableObject<Env> {
  readonly #boundary = new HostCapabilityBoundary();
  readonly #rates = new CallRates();
  readonly #turns = new Turns();
  readonly #waiters = new Waiters();
  /** The size of the database, which costs too much to ask for on every call. Every drain renews it. */
  #bytes = 0;
  /** Absent until the subject's first session. */
  #books: { readonly journal: Journal; readonly identity: Identity } | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (isCreated(ctx.storage.sql)) this.#open();
  }

  #open(): void {
    migrate(this.ctx.storage, MIGRATIONS);
    const identity = this.ctx.storage.sql.exec<Identity>("SELECT * FROM ledger").one();
    this.#bytes = this.ctx.storage.sql.databaseSize;
    this.#books = { journal: new Journal(this.ctx.storage, this.env), identity };
  }

  openSession(visit: Visit, home: Home, address: string, opening: SessionOpening) {
    if (!this.#books) {
      const { sql } = this.ctx.storage;
      migrate(this.ctx.storage, MIGRATIONS);
      sql.exec("INSERT INTO ledger VALUES (?, ?, ?)", opening.request.subject.id, address, visit.revision);
      Journal.create(sql, `${address}-${randomHex(8)}`, home);
      this.#open();
    }
    return this.#transact(visit, (tx) => this.#checkRoom() ?? openSession(tx, opening));
  }

  readSession(visit: Visit, id: SessionID) {
    return this.#transact(visit, (tx) => readSession(tx, id));
  }

  renewIntent(visit: Visit, id: SessionID, intent: Intent, pins: readonly string[]) {
    return this.#transact(visit, (tx) => renewIntent(tx, id, intent, pins));
  }

  addInfluence(visit: Visit, id: SessionID, influence: NewInfluence) {
    return this.#transact(visit, (tx) => addInfluence(tx, id, influence));
  }

  closeSession(visit: Visit, id: SessionID) {
    return this.#transact(visit, (tx) => {
      if (findSession(tx, id)?.status === "open") {
        cancelChallengesOf(tx, id);
        markClosed(tx, id);
      }
      return readSession(tx, id);
    });
  }

  authorize(visit: Visit, orders: CallOrders) {
    return this.#inTurn(visit, (tx) => {
      const session = findSession(tx, orders.pass.id);
      return this.#admit(tx, orders.pass.id, session, orders.calls.length) ?? authorize(tx, session, orders);
    });
  }

  verify(visit: Visit, presented: Presented) {
    return this.#transact(visit, (tx) => this.#admitExecutor(tx, presented) ?? verify(tx, presented));
  }

  consume(visit: Visit, presented: Presented) {
    return this.#inTurn(visit, (tx) => this.#admitExecutor(tx, presented) ?? consume(tx, presented));
  }

  reportOutcome(visit: Visit, report: OutcomeReport, reporter: Reporter) {
    return this.#inTurn(visit, (tx) => reportOutcome(tx, report, reporter));
  }

  /** Answers once the challenge is no longer pending, or after `waitMs`. */
  async readChallenge(visit: Visit, id: ChallengeID, reader: ChallengeReader, waitMs: number) {
    const challenge = this.#transact(visit, (tx) => findChallenge(tx, id, reader));
    if (!("status" in challenge)) return challenge;
    if (challenge.status === "pending" && waitMs > 0) {
      if (this.#waiters.full) return overLimit("too_many", "The number of long polls on this subject", "waiters");
      await this.#waiters.wait(id, Math.min(waitMs, expiryOf(challenge) - Date.now()));
    }
    return this.#transact(undefined, (tx) => show(tx, findChallenge(tx, id)));
  }

  respond(visit: Visit, id: ChallengeID, response: Omit<NewResponse, "approver">, responder: Responder) {
    return this.#transact(visit, (tx) => show(tx, respond(tx, id, response, responder)));
  }

  cancelChallenge(visit: Visit, id: ChallengeID, reader: ChallengeReader) {
    return this.#transact(visit, (tx) => show(tx, cancelChallenge(tx, id, reader)));
  }

  override async alarm(): Promise<void> {
    await this.#books?.journal.alarm({
      run: () => this.#transact(undefined, sweep),
      nextDue: () => nextSweep(this.ctx.storage.sql),
    });
    this.#bytes = this.ctx.storage.sql.databaseSize;
  }

  /** A ledger that cannot keep its records takes on nothing new. What ends or narrows authority never asks this. */
  #checkRoom(): Refusal | undefined {
    if ((this.#books?.journal.backlog ?? 0) >= LIMITS.audit_backlog) {
      return overLimit("unavailable", "The number of events that wait for the audit log", "audit_backlog");
    }
    if (this.#bytes >= LIMITS.ledger_bytes) {
      return overLimit("unavailable", "The size of this subject's ledger", "ledger_bytes");
    }
    return undefined;
  }

  #admit(tx: Transaction, id: SessionID, session: Session | undefined, calls: number): Refusal | undefined {
    const perMinute = session?.callsPerMinute ?? DEFAULTS.calls_per_minute;
    return this.#checkRoom() ?? this.#rates.admit(id, calls, perMinute, tx.now);
  }

  /** An executor's key is the host's own. A session's token is the agent's, so each use of it counts as a call. */
  #admitExecutor(tx: Transaction, { pass }: Presented): Refusal | undefined {
    return pass ? this.#admit(tx, pass.id, findSession(tx, pass.id), 1) : this.#checkRoom();
  }

  #inTurn<T>(visit: Visit, operation: (tx: Transaction) => T) {
    return this.#turns.take(() => this.#transact(visit, operation));
  }

  /** Runs an operation as one transaction. `visit` is absent for the ledger's own work. */
  #transact<T>(visit: Visit | undefined, operation: (tx: Transaction) => T): T | Refusal | StaleHead {
    if (!this.#books) return refusal("not_found", "Nothing has this id.");
    const { journal, identity } = this.#books;
    const { sql } = this.ctx.storage;
    const { subject, address } = identity;
    const now = Date.now();

    if (visit && (visit.revision < identity.revision || now >= visit.leaseEndsAt))
      return { staleBefore: identity.revision };
    if (visit && visit.revision > identity.revision) {
      sql.exec("UPDATE ledger SET revision = ?", visit.revision);
      identity.revision = visit.revision;
    }

    return journal.transact(now, (record) =>
      operation({
        sql,
        boundary: this.#boundary,
        tenant: journal.home.tenant,
        subject,
        address,
        revision: identity.revision,
        now,
        random: randomHex,
        record: (event) => record({ ...event, subject, key: visit?.key }),
        wake: (challenge) => this.#waiters.wake(challenge),
      }),
    );
  }
}
