import { DurableObject } from "cloudflare:workers";
import type { NewLabels } from "../../schemas/actions.ts";
import type { OutcomeReport } from "../../schemas/calls.ts";
import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID, DelegationID, GrantID, ReceiptID, SessionID } from "../../schemas/ids.ts";
import { isRefusal, overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import type { NewInfluence } from "../../schemas/sessions.ts";
import type { GrantClaim } from "../../src/core/approval/grants.ts";
import type { Responder } from "../../src/core/approval/quorum.ts";
import type { ResponseClaim } from "../../src/core/approval/response.ts";
import type { Meter } from "../../src/core/policy/counters.ts";
import type { Env } from "../bindings.ts";
import { isCreated } from "../storage/sql.ts";
import { authorize, type CallOrders, type Ruling } from "./authorize.ts";
import { Books, type Owner, type Visit } from "./books.ts";
import { type ChallengeReader, cancelChallenge, cancelChallengesOf, findChallenge, show } from "./challenges.ts";
import { consume, type Executor, type Presented, verify } from "./consume.ts";
import { delegate, listDelegations, revokeDelegation } from "./delegations.ts";
import { createGrant, listGrants, revokeGrant } from "./grants.ts";
import { addInfluence, influenceOn } from "./influences.ts";
import { reportLabels, reportOutcome } from "./outcomes.ts";
import { releaseExpired } from "./reservations.ts";
import { respond } from "./responses.ts";
import {
  admitted,
  findSession,
  markClosed,
  openSession,
  type Renewal,
  readSession,
  renewIntent,
  type SessionOpening,
  type SessionPass,
} from "./sessions.ts";
import { totalOf } from "./tallies.ts";
import type { Transaction } from "./transaction.ts";
import { Turns } from "./turns.ts";

/** A WebSocket cannot cross RPC, so the Worker asks for one by `fetch`, with this as JSON in the query's `watch`. */
export interface Watch {
  readonly visit: Visit;
  readonly id: ChallengeID;
  readonly reader: ChallengeReader;
}

const NOTHING = refusal("not_found", "Nothing has this id.");
const CROWDED = overLimit("too_many", "The number of those who wait on this subject", "waiters");

/**
 * All that can change about one subject. Because it is one object, a call's budget, approval, consumption and audit
 * events commit together, and racing calls take turns. Each method is one transaction.
 */
export class Ledger extends DurableObject<Env> {
  readonly #turns = new Turns();
  /** Absent until the subject's first session or grant. */
  #books: Books | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (isCreated(ctx.storage.sql)) this.#books = new Books(ctx, env);
  }

  // Sessions

  openSession(visit: Visit, owner: Owner, opening: SessionOpening) {
    const books = this.#created(owner);
    return books.transact(visit, (tx) => books.checkRoom() ?? openSession(tx, opening));
  }

  readSession(visit: Visit, id: SessionID) {
    return this.#transact(visit, (tx) => readSession(tx, id));
  }

  /** A session with its delegations, and the total of each of `meters` that there is. */
  survey(visit: Visit, id: SessionID, meters: readonly (Meter | undefined)[]) {
    return this.#transact(visit, (tx) => {
      const session = readSession(tx, id);
      if (isRefusal(session)) return session;
      const totals = meters.map((meter) => meter && totalOf(tx, meter));
      return { session, influence: [...influenceOn(tx, session).labels], delegations: listDelegations(tx, id), totals };
    });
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
    return this.#inTurn((books) =>
      books.forAgent(visit, pass, 1, (tx, session) =>
        session && !pass.orphaned
          ? delegate(tx, pass, expiresAt, scopeDigest)
          : refusal("session_ended", "This token can no longer delegate."),
      ),
    );
  }

  revokeDelegation(visit: Visit, id: DelegationID, by: SessionPass | undefined) {
    return this.#transact(visit, (tx) => revokeDelegation(tx, id, by));
  }

  // Calls

  authorize(visit: Visit, orders: CallOrders) {
    return this.#inTurn((books) =>
      books.forAgent(visit, orders.pass, orders.calls.length, (tx, session) => {
        releaseExpired(tx);
        return authorize(tx, session, orders);
      }),
    );
  }

  /** Decides one call as `authorize` would, and keeps nothing. It also answers with the state that the call met. */
  evaluate(visit: Visit, orders: CallOrders, meters: readonly Meter[]) {
    const rehearsed = this.#books?.rehearse(visit, (tx) => {
      releaseExpired(tx);
      const found = findSession(tx, orders.pass.id);
      const labels = found ? influenceOn(tx, found).labels : [];
      const totals = new Map(meters.map((meter) => [meter.series, totalOf(tx, meter)]));
      const [{ outcome, reasons }] = authorize(tx, admitted(tx, found, orders.pass), orders) as [Ruling];
      return { ruling: { outcome, reasons }, labels, totals };
    });
    return rehearsed ?? NOTHING;
  }

  verify(visit: Visit, presented: Presented) {
    return this.#inTurn((books) => books.transact(visit, (tx) => books.checkRoom() ?? verify(tx, presented)));
  }

  /** An executor's key is the host's own. A session's token is the agent's, so each use of it counts as a call. */
  consume(visit: Visit, presented: Presented) {
    const { pass } = presented.executor;
    return this.#inTurn((books) =>
      pass
        ? books.forAgent(visit, pass, 1, (tx) => consume(tx, presented))
        : books.transact(visit, (tx) => books.checkRoom() ?? consume(tx, presented)),
    );
  }

  reportOutcome(visit: Visit, report: OutcomeReport, executor: Executor) {
    return this.#inTurn((books) =>
      // A call that was let in has room for its outcome, but not for thousands of actions.
      books.transact(visit, (tx) => (report.actions && books.checkRoom()) ?? reportOutcome(tx, report, executor)),
    );
  }

  reportLabels(visit: Visit, receipt: ReceiptID, labels: NewLabels, executor: Executor) {
    return this.#transact(visit, (tx) => reportLabels(tx, receipt, labels, executor));
  }

  // Challenges

  /** Answers once the challenge is no longer pending, or after `waitMs`. */
  async readChallenge(visit: Visit, id: ChallengeID, reader: ChallengeReader, waitMs: number) {
    const books = this.#books;
    const challenge = this.#transact(visit, (tx) => show(tx, findChallenge(tx, id, reader)));
    if (!books || !("status" in challenge) || challenge.status !== "pending" || waitMs === 0) return challenge;
    if (books.waiters.full) return CROWDED;
    await books.waiters.poll(id, Math.min(waitMs, Date.parse(challenge.expires_at) - Date.now()));
    return books.own((tx) => show(tx, findChallenge(tx, id)));
  }

  override fetch(request: Request): Response {
    const { visit, id, reader }: Watch = JSON.parse(new URL(request.url).searchParams.get("watch") ?? "");
    const challenge = this.#transact(visit, (tx) => show(tx, findChallenge(tx, id, reader), { abridged: true }));
    if (!this.#books || !("status" in challenge)) return Response.json(challenge);
    if (this.#books.waiters.full) return Response.json(CROWDED);
    return new Response(null, { status: 101, webSocket: this.#books.waiters.connect(challenge) });
  }

  override webSocketMessage(socket: WebSocket): void {
    socket.close(1008, "This socket only listens.");
  }

  override webSocketClose(socket: WebSocket): void {
    socket.close(1000);
  }

  respond(visit: Visit, id: ChallengeID, response: ResponseClaim, responder: Responder) {
    return this.#transact(visit, (tx) => show(tx, respond(tx, id, response, responder)));
  }

  cancelChallenge(visit: Visit, id: ChallengeID, reader: ChallengeReader) {
    return this.#transact(visit, (tx) => show(tx, cancelChallenge(tx, id, reader)));
  }

  // Grants

  /** `owner` is absent where the grant names only a session, whose ledger must then exist. */
  createGrant(visit: Visit, owner: Owner | undefined, claim: GrantClaim) {
    if (owner) this.#created(owner);
    return this.#transact(visit, (tx) => createGrant(tx, claim));
  }

  listGrants(visit: Visit, after: number, session: SessionID | undefined) {
    return this.#books?.transact(visit, (tx) => listGrants(tx, after, session)) ?? { grants: [], next: undefined };
  }

  revokeGrant(visit: Visit, id: GrantID, by: Grant["created_by"]) {
    return this.#transact(visit, (tx) => revokeGrant(tx, id, by));
  }

  override async alarm(): Promise<void> {
    await this.#books?.alarm();
  }

  #created(owner: Owner): Books {
    this.#books ??= Books.create(this.ctx, this.env, owner);
    return this.#books;
  }

  #transact<T extends object>(visit: Visit, operation: (tx: Transaction) => T) {
    return this.#books?.transact(visit, operation) ?? NOTHING;
  }

  #inTurn<T>(work: (books: Books) => T): Promise<T | Refusal> {
    return this.#turns.take(() => (this.#books ? work(this.#books) : NOTHING));
  }
}
