import { DurableObject } from "cloudflare:workers";
import type { OutcomeReport } from "../../schemas/calls.ts";
import type { NewResponse } from "../../schemas/challenges.ts";
import type { ChallengeID, DelegationID, SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import type { NewInfluence } from "../../schemas/sessions.ts";
import { expiryOf, type Responder } from "../../src/core/approval/challenge.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import type { Meter } from "../../src/core/policy/counters.ts";
import type { Env, Home } from "../bindings.ts";
import { randomHex } from "../random.ts";
import { BLOBS_TABLE } from "../storage/blobs.ts";
import { JOURNAL_TABLES, Journal } from "../storage/journal.ts";
import { isCreated, migrate } from "../storage/sql.ts";
import { authorize, type CallOrders, type Ruling } from "./authorize.ts";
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
import { consume, type Executor, type Presented, reportOutcome, verify } from "./consume.ts";
import { DELEGATIONS_TABLE, delegate, revokeDelegation } from "./delegations.ts";
import { addInfluence, INFLUENCES_TABLE, influenceOn } from "./influences.ts";
import { CallRates } from "./rates.ts";
import { RESERVATIONS_TABLE, releaseExpired } from "./reservations.ts";
import { nextSweep, sweep } from "./retention.ts";
import {
  admitted,
  findSession,
  markClosed,
  openSession,
  type Renewal,
  readSession,
  renewIntent,
  SESSIONS_TABLE,
  type Session,
  type SessionOpening,
  type SessionPass,
} from "./sessions.ts";
import { TALLIES_TABLE, totalOf } from "./tallies.ts";
import type { Transaction } from "./transaction.ts";
import { Turns } from "./turns.ts";
import { Waiters } from "./waiters.ts";

const MIGRATIONS = [
  // 1
  `CREATE TABLE ledger (subject TEXT NOT NULL, address TEXT NOT NULL, revision INTEGER NOT NULL);
   ${SESSIONS_TABLE} ${INFLUENCES_TABLE} ${DELEGATIONS_TABLE} ${CALLS_TABLE} ${TALLIES_TABLE} ${RESERVATIONS_TABLE}
   ${CHALLENGES_TABLE} ${BLOBS_TABLE} ${JOURNAL_TABLES}`,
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

/** How many calls a minute are recorded for a session's tokens that have ended. */
const ENDED_CALLS_RECORDED = 64;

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

  renewIntent(visit: Visit, id: SessionID, renewal: Renewal) {
    return this.#transact(visit, (tx) => renewIntent(tx, id, renewal));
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

  delegate(visit: Visit, pass: SessionPass, expiresAt: number, scopeDigest: string) {
    return this.#forAgent(visit, pass, 1, (tx, session) =>
      session && !pass.orphaned
        ? delegate(tx, pass, expiresAt, scopeDigest)
        : refusal("session_ended", "This token can no longer delegate."),
    );
  }

  revokeDelegation(visit: Visit, id: DelegationID, by: SessionPass | undefined) {
    return this.#transact(visit, (tx) => revokeDelegation(tx, id, by));
  }

  authorize(visit: Visit, orders: CallOrders) {
    return this.#forAgent(visit, orders.pass, orders.calls.length, (tx, session) => {
      releaseExpired(tx);
      return authorize(tx, session, orders);
    });
  }

  /** Decides one call as `authorize` would, and keeps nothing. It also answers with the state that the call met. */
  evaluate(visit: Visit, orders: CallOrders, meters: readonly Meter[]) {
    const rehearse = (tx: Transaction) => {
      releaseExpired(tx);
      const found = findSession(tx, orders.pass.id);
      const labels = found ? influenceOn(tx, found).labels : [];
      const totals = new Map(meters.map((meter) => [meter.series, totalOf(tx, meter)]));
      const [ruling] = authorize(tx, admitted(tx, found, orders.pass), orders) as [Ruling];
      return { ruling: { outcome: ruling.outcome, reasons: ruling.reasons }, labels, totals };
    };
    return this.#transact(visit, rehearse, "roll back");
  }

  verify(visit: Visit, presented: Presented) {
    return this.#transact(visit, (tx) => this.#checkRoom() ?? verify(tx, presented));
  }

  /** An executor's key is the host's own. A session's token is the agent's, so each use of it counts as a call. */
  consume(visit: Visit, presented: Presented) {
    const { pass } = presented.executor;
    if (pass) return this.#forAgent(visit, pass, 1, (tx) => consume(tx, presented));
    return this.#inTurn(visit, (tx) => this.#checkRoom() ?? consume(tx, presented));
  }

  reportOutcome(visit: Visit, report: OutcomeReport, executor: Executor) {
    return this.#inTurn(visit, (tx) => reportOutcome(tx, report, executor));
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

  /**
   * Runs an operation that an agent can ask for, within its session's rate. `session` is absent if the pass has ended.
   * Such a pass is still answered, but only its first few refusals are recorded: it must not be able to fill the log.
   */
  #forAgent<T>(
    visit: Visit,
    pass: SessionPass,
    calls: number,
    operation: (tx: Transaction, session: Session | undefined) => T,
  ) {
    return this.#inTurn(visit, (tx) => {
      const found = findSession(tx, pass.id);
      const session = admitted(tx, found, pass);
      const refused = this.#checkRoom();
      if (refused) return refused;
      if (session && !pass.orphaned)
        return this.#rates.admit(pass.id, calls, session.callsPerMinute, tx.now) ?? operation(tx, session);

      const quiet = !found || this.#rates.admit(`ended ${pass.id}`, calls, ENDED_CALLS_RECORDED, tx.now);
      return operation({ ...tx, quiet: Boolean(quiet) }, session);
    });
  }

  #inTurn<T>(visit: Visit, operation: (tx: Transaction) => T) {
    return this.#turns.take(() => this.#transact(visit, operation));
  }

  /** Runs an operation as one transaction. `visit` is absent for the ledger's own work. */
  #transact<T>(
    visit: Visit | undefined,
    operation: (tx: Transaction) => T,
    end: "commit" | "roll back" = "commit",
  ): T | Refusal | StaleHead {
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

    return journal[end === "commit" ? "transact" : "rehearse"](now, (record) =>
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
