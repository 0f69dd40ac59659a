import type { NewLabels } from "../../schemas/actions.ts";
import type { OutcomeReport } from "../../schemas/calls.ts";
import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID, DelegationID, GrantID, ReceiptID, SessionID } from "../../schemas/ids.ts";
import type { Refusal } from "../../schemas/problems.ts";
import { isRefusal, overLimit, refusal } from "../../schemas/problems.ts";
import type { NewInfluence } from "../../schemas/sessions.ts";
import type { GrantClaim } from "../../src/core/approval/grants.ts";
import type { Responder } from "../../src/core/approval/quorum.ts";
import type { ResponseClaim } from "../../src/core/approval/response.ts";
import { influenceOn } from "../../src/core/authority/influence.ts";
import { ENDED } from "../../src/core/authorization/validate.ts";
import type { Meter } from "../../src/core/policy/counters.ts";
import type { RecordOrder } from "../../src/core/records/record.ts";
import { settle, withoutLedger } from "../../src/core/settle.ts";
import type { Executor, Presented } from "../../src/core/state/consume.ts";
import { consume, verify, whyUnknown } from "../../src/core/state/consume.ts";
import { reportLabels, reportOutcome } from "../../src/core/state/report.ts";
import type { SessionPass } from "../../src/core/state/view.ts";
import { admitted } from "../../src/core/state/view.ts";
import type { Env } from "../../src/platform/env.ts";
import type {
  BacklogOrders,
  CallOrders,
  CaughtUp,
  GatewayNote,
  LedgerApi,
  Owner,
  RecordKey,
  Renewal,
  RequestContext,
  SessionOpening,
  Watch,
} from "../contract.ts";
import { enforceContract, expectContract } from "../contract.ts";
import { ObjectWithAlarm } from "../storage/alarm.ts";
import { isCreated } from "../storage/sql.ts";
import { totalOf } from "../storage/tallies.ts";
import { cancelChallenge, cancelChallengesOf, findChallenge, show } from "./challenges.ts";
import { applyOutcomes, decideAfter, leaseTerms } from "./deciding.ts";
import { delegate, endDelegations, listDelegations, revokeDelegation, sessionOfDelegation } from "./delegations.ts";
import { closeSession, voidAfterRestore } from "./ending.ts";
import { followPerson, putNote, readNotes } from "./gateway.ts";
import { createGrant, listGrants, revokeGrant } from "./grants.ts";
import { GroupCommit } from "./group-commit.ts";
import { addInfluence } from "./influences.ts";
import { HAS_NOTES, HAS_RECORDS } from "./migrations.ts";
import { NOTHING, type Target } from "./reach.ts";
import { readRecords } from "./records.ts";
import { respond } from "./responses.ts";
import { findSession, openSession, readSession, renewIntent } from "./sessions.ts";
import { expectCovered } from "./shares.ts";
import { LedgerStore } from "./store.ts";
import type { Transaction } from "./transaction.ts";
import { applied, SqlView, voidExpired, voidReservations } from "./view.ts";

const CANNOT_DELEGATE = refusal("session_ended", "This token can no longer delegate.");
const NO_BACKLOG: BacklogOrders = { reads: [], outcomes: [], executor: undefined, wantsLease: false };
const CROWDED = overLimit("too_many", "The number of those who wait on this subject", "waiters");

/**
 * All that can change about one subject. Because it is one object, a call's budget, approval, consumption and audit
 * events commit together, and racing calls take turns. Each method is one transaction.
 */
export class Ledger extends ObjectWithAlarm implements LedgerApi {
  static {
    enforceContract(Ledger);
  }

  readonly #group = new GroupCommit();
  /** Absent until the subject's first session or grant. */
  #store: LedgerStore | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (isCreated(ctx.storage.sql)) this.#store = new LedgerStore(ctx, env, this.schedule);
  }

  // Calls

  authorize(context: RequestContext, orders: CallOrders) {
    return this.authorizeAndRecord(context, orders, []);
  }

  async authorizeAndRecord(context: RequestContext, orders: CallOrders, records: readonly (RecordOrder | undefined)[]) {
    const answer = await this.authorizeAfter(context, NO_BACKLOG, orders, records);
    return isRefusal(answer) ? answer : answer.decisions;
  }

  authorizeTenantWide(context: RequestContext, orders: CallOrders, records: readonly (RecordOrder | undefined)[]) {
    return this.authorizeAndRecord(context, orders, records);
  }

  authorizeAfter(
    context: RequestContext,
    backlog: BacklogOrders,
    orders: CallOrders,
    records: readonly (RecordOrder | undefined)[],
  ) {
    const { pass, release, calls } = orders;
    if (records.some(Boolean) || backlog.reads.some(({ record }) => record)) this.#store?.prepare(HAS_RECORDS);
    return this.#grouped<CaughtUp | Refusal>(
      (store) => decideAfter(store, context, backlog, orders, records),
      () => ({ decisions: calls.map((call) => withoutLedger({ ...call, pass, release })), outcomes: [], disputes: [] }),
    );
  }

  readRecords(context: RequestContext, keys: readonly RecordKey[], room: number) {
    return this.#live?.transact(context, undefined, (tx) => readRecords(tx, keys, room)) ?? keys.map(() => undefined);
  }

  evaluate(context: RequestContext, { pass, release, calls: [call] }: CallOrders, meters: readonly Meter[]) {
    if (!call) return NOTHING;
    if (!this.#live) return { ruling: withoutLedger({ ...call, pass, release }), labels: [], totals: new Map() };
    return this.#live.shares.settle((tenantTotals) =>
      this.#transact(context, { type: "session", id: pass.id }, (tx) => {
        voidExpired(tx);
        const view = new SqlView(tx, tenantTotals);
        const session = view.session(pass.id);
        const { outcome, would, decision, reasons } = settle({ ...call, pass, release }, view, tx).decision;
        const totals = new Map(meters.map((meter) => [meter.series, view.total(meter)]));
        expectCovered(tenantTotals);
        const labels = session ? influenceOn(tx.boundary, session).labels : [];
        return { ruling: { outcome, would, decision, release, reasons }, labels, totals };
      }),
    );
  }

  evaluateTenantWide(context: RequestContext, orders: CallOrders, meters: readonly Meter[]) {
    return this.evaluate(context, orders, meters);
  }

  verify(context: RequestContext, presented: Presented) {
    return this.#grouped(
      (store) =>
        store.transact(
          context,
          { type: "session", id: presented.token.session },
          (tx) => store.checkRoom() ?? applied(tx, (view) => verify(presented, view, tx)),
        ),
      () => whyUnknown(presented.token, Date.now()),
    );
  }

  /** An executor's key is the host's own. A session's token is the agent's, so each use of it counts as a call. */
  consume(context: RequestContext, presented: Presented) {
    const { pass } = presented.executor;
    const spend = (tx: Transaction, view = new SqlView(tx), isLogged = true) => {
      const settled = consume(presented, view, tx);
      return ((isLogged && view.apply(settled)) || settled.decision) ?? NOTHING;
    };
    return this.#grouped(
      (store) =>
        pass
          ? store.forAgent(context, pass, 1, spend)
          : store.transact(
              context,
              { type: "session", id: presented.token.session },
              (tx) => store.checkRoom() ?? spend(tx),
            ),
      () => whyUnknown(presented.token, Date.now()),
    );
  }

  reportOutcome(context: RequestContext, report: OutcomeReport, executor: Executor) {
    return this.#grouped((store) =>
      store.transact(context, { type: "receipt", id: report.receipt }, (tx) => {
        // A call that was let in has room for its outcome, but not for thousands of actions.
        const full = report.actions && store.checkRoom();
        return full ?? applied(tx, (view) => reportOutcome(report, executor, view, tx));
      }),
    );
  }

  reportUnknownOutcome(context: RequestContext, report: OutcomeReport, executor: Executor) {
    return this.reportOutcome(context, report, executor);
  }

  reportOutcomes(context: RequestContext, reports: readonly OutcomeReport[], executor: Executor) {
    return this.#grouped((store) =>
      store.transact(context, { type: "several" }, (tx) => {
        const full = reports.some(({ actions }) => actions) ? store.checkRoom() : undefined;
        return full ?? applyOutcomes(tx, context, reports, executor);
      }),
    );
  }

  reportLabels(context: RequestContext, receipt: ReceiptID, labels: NewLabels, executor: Executor) {
    return this.#transact(context, { type: "receipt", id: receipt }, (tx) =>
      applied(tx, (view) => reportLabels(receipt, labels, executor, view, tx)),
    );
  }

  // Sessions

  openSession(context: RequestContext, owner: Owner, opening: SessionOpening) {
    const store = this.#created(owner);
    return store.transact(context, { type: "newSession" }, (tx) => {
      const session = store.checkRoom() ?? openSession(tx, opening);
      return opening.wantsLease && !isRefusal(session)
        ? { ...session, terms: leaseTerms(store, tx, session.id) }
        : session;
    });
  }

  readSession(context: RequestContext, id: SessionID) {
    return this.#transact(context, { type: "session", id }, (tx) => readSession(tx, id));
  }

  survey(context: RequestContext, id: SessionID, meters: readonly (Meter | undefined)[]) {
    return this.#transact(context, { type: "session", id }, (tx) => {
      const session = readSession(tx, id);
      if (isRefusal(session)) return session;
      voidExpired(tx);
      const totals = meters.map((meter) => meter && totalOf(tx, meter));
      const influence = [...influenceOn(tx.boundary, session).labels];
      return { session, influence, delegations: listDelegations(tx, id), totals };
    });
  }

  /** The session's own challenges stay, since its new token can go on with them. */
  renewIntent(context: RequestContext, id: SessionID, renewal: Renewal) {
    return this.#transact(context, { type: "session", id }, (tx) => {
      const renewed = renewIntent(tx, id, renewal);
      if (isRefusal(renewed)) return renewed;
      cancelChallengesOf(tx, id, endDelegations(tx, id));
      voidReservations(tx, ENDED, "session = ?", id);
      return renewed;
    });
  }

  addInfluence(context: RequestContext, id: SessionID, influence: NewInfluence) {
    return this.#transact(context, { type: "session", id }, (tx) => addInfluence(tx, id, influence));
  }

  closeSession(context: RequestContext, id: SessionID) {
    return this.#transact(context, { type: "session", id }, (tx) => {
      if (findSession(tx, id)?.status === "open") closeSession(tx, id);
      return readSession(tx, id);
    });
  }

  delegate(context: RequestContext, pass: SessionPass, expiresAt: number, scopeDigest: string) {
    return this.#grouped(
      (store) =>
        store.forAgent(context, pass, 1, (tx, view) =>
          admitted(view, pass) && !pass.orphaned ? delegate(tx, pass, expiresAt, scopeDigest) : CANNOT_DELEGATE,
        ),
      () => CANNOT_DELEGATE,
    );
  }

  revokeDelegation(context: RequestContext, id: DelegationID, by: SessionPass | undefined) {
    return this.#transact(context, { type: "delegation", id }, (tx) => {
      const revoked = revokeDelegation(tx, id, by);
      if (isRefusal(revoked)) return revoked;
      cancelChallengesOf(tx, sessionOfDelegation(id), revoked);
      for (const delegation of revoked) voidReservations(tx, ENDED, "delegation = ?", delegation);
      return { id };
    });
  }

  // The gateway

  followPerson(context: RequestContext, owner: Owner, opening: SessionOpening) {
    const store = this.#created(owner);
    return store.transact(context, undefined, (tx) => store.checkRoom() ?? followPerson(tx, opening));
  }

  admitRequest(context: RequestContext, pass: SessionPass, influence: NewInfluence) {
    return this.#grouped(
      (store) =>
        store.forAgent(context, pass, 1, (tx, view) => {
          const session = admitted(view, pass);
          if (session && influence.labels.some((label) => !session.labels.includes(label)))
            addInfluence(tx, session.id, influence);
          return { isLive: session !== undefined };
        }),
      () => ({ isLive: false }),
    );
  }

  putNote(context: RequestContext, key: string, note: GatewayNote, joins: boolean) {
    this.#store?.prepare(HAS_NOTES);
    return this.#transact(context, undefined, (tx) => {
      putNote(tx, key, note, joins);
      return {};
    });
  }

  readNotes(context: RequestContext, keys: readonly string[], spends: boolean) {
    return this.#transact(context, undefined, (tx) => readNotes(tx, keys, spends));
  }

  // Challenges

  async readChallenge(context: RequestContext, id: ChallengeID, by: SessionPass | undefined, waitMs: number) {
    const store = this.#store;
    const challenge = this.#transact(context, { type: "challenge", id }, (tx) => show(tx, findChallenge(tx, id, by)));
    if (!store || isRefusal(challenge) || challenge.status !== "pending" || waitMs === 0) return challenge;
    if (store.waiters.full) return CROWDED;
    await store.waiters.poll(id, Math.min(waitMs, Date.parse(challenge.expires_at) - Date.now()));
    return store.transactWithoutHeadCheck((tx) => show(tx, findChallenge(tx, id)));
  }

  override fetch(request: Request): Response {
    const watch: Watch = JSON.parse(new URL(request.url).searchParams.get("watch") ?? "");
    expectContract(watch);
    const { visit: context, id, reader } = watch;
    const challenge = this.#transact(context, { type: "challenge", id }, (tx) =>
      show(tx, findChallenge(tx, id, reader), { abridged: true }),
    );
    if (!this.#store || isRefusal(challenge)) return Response.json(challenge);
    if (this.#store.waiters.full) return Response.json(CROWDED);
    return new Response(null, { status: 101, webSocket: this.#store.waiters.connect(challenge) });
  }

  override webSocketMessage(socket: WebSocket): void {
    socket.close(1008, "This socket only listens.");
  }

  override webSocketClose(socket: WebSocket): void {
    socket.close(1000);
  }

  respond(context: RequestContext, id: ChallengeID, response: ResponseClaim, responder: Responder) {
    return this.#transact(context, undefined, (tx) => show(tx, respond(tx, id, response, responder)));
  }

  respondWithPasskey(context: RequestContext, id: ChallengeID, response: ResponseClaim, responder: Responder) {
    return this.respond(context, id, response, responder);
  }

  cancelChallenge(context: RequestContext, id: ChallengeID, by: SessionPass | undefined) {
    return this.#transact(context, { type: "challenge", id }, (tx) => show(tx, cancelChallenge(tx, id, by)));
  }

  // Grants

  createGrant(context: RequestContext, owner: Owner | undefined, claim: GrantClaim) {
    if (owner) this.#created(owner);
    return this.#transact(context, undefined, (tx) => createGrant(tx, claim));
  }

  listGrants(context: RequestContext, after: number, session: SessionID | undefined) {
    return (
      this.#live?.transact(context, undefined, (tx) => listGrants(tx, after, session)) ?? {
        grants: [],
        next: undefined,
      }
    );
  }

  revokeGrant(context: RequestContext, id: GrantID, by: Grant["created_by"]) {
    return this.#transact(context, undefined, (tx) => revokeGrant(tx, id, by));
  }

  // Giving up the storage

  erase(): number {
    const endAll = (tx: Transaction) => {
      for (const { id } of tx.sql.exec<{ id: SessionID }>("SELECT id FROM sessions WHERE NOT closed").toArray())
        closeSession(tx, id);
    };
    if (this.#store) this.schedule.setBy(Date.now());
    return this.#store?.erase(endAll) ?? Date.now();
  }

  isErasing(): boolean {
    return this.#store?.isErasing ?? false;
  }

  noteRetention(retention: string): void {
    this.#store?.noteRetention(retention);
    if (this.#store) this.schedule.setBy(Date.now());
  }

  async sendEvents(): Promise<void> {
    await this.#store?.sendEvents();
  }

  /** For `countersign restore`. Returns whether the log and the inbox have been told all. */
  restored(): boolean {
    // A ledger that is being erased answers nobody, and must record no more about its subject.
    if (!this.isErasing()) this.#store?.transactWithoutHeadCheck(voidAfterRestore);
    return this.#store?.isDrained ?? true;
  }

  override async alarm(): Promise<void> {
    const mayGo = await this.#store?.alarm();
    if (!mayGo?.()) return;
    this.#store = undefined;
    // If this fails, the runtime makes a new instance, which finds the ledger as it was.
    await this.ctx.blockConcurrencyWhile(() => this.ctx.storage.deleteAll());
    this.schedule.rang();
  }

  /** A ledger that is being erased counts as gone already, or it would fail each list that reads many ledgers. */
  get #live(): LedgerStore | undefined {
    return this.#store?.isErasing ? undefined : this.#store;
  }

  #created(owner: Owner): LedgerStore {
    this.#store ??= LedgerStore.create(this.ctx, this.env, this.schedule, owner);
    return this.#store;
  }

  #transact<T extends object>(context: RequestContext, target: Target | undefined, operation: (tx: Transaction) => T) {
    return this.#store?.transact(context, target, operation) ?? NOTHING;
  }

  /** A token can outlive its ledger, and then gets `otherwise`: what a ledger that has forgotten its session answers. */
  #grouped<T>(work: (store: LedgerStore) => T | Promise<T>, otherwise = (): NoInfer<T> | Refusal => NOTHING) {
    return this.#group.join<T | Refusal>(() => (this.#live ? work(this.#live) : otherwise()));
  }
}
