import type { NewLabels } from "../../schemas/actions.ts";
import type { OutcomeReport, Receipt, RecordedOutcome, Verification } from "../../schemas/calls.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID, DelegationID, GrantID, ReceiptID, SessionID } from "../../schemas/ids.ts";
import type { SessionOverview } from "../../schemas/oversight.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import type { Answer } from "../../schemas/records.ts";
import type { Intent, NewInfluence, NewSession, RecordedInfluence } from "../../schemas/sessions.ts";
import type { InfluenceLabel } from "../../schemas/vocabulary.ts";
import type { GrantClaim } from "../../src/core/approval/grants.ts";
import type { Responder } from "../../src/core/approval/quorum.ts";
import type { ResponseClaim } from "../../src/core/approval/response.ts";
import type { ReadTerms } from "../../src/core/local.ts";
import type { Meter } from "../../src/core/policy/counters.ts";
import type { RecordOrder } from "../../src/core/records/record.ts";
import type { CallDecision, CallOrder } from "../../src/core/settle.ts";
import type { Executor, Presented } from "../../src/core/state/consume.ts";
import type { Session, SessionPass } from "../../src/core/state/view.ts";
import type { Home } from "./home.ts";

/** What comes with every request: the head under which the Worker acted, and the key that it acted for. */
export interface RequestContext {
  readonly revision: number;
  readonly leaseEndsAt: number;
  readonly key: string | undefined;
  /** The head's grants about the request's tools. */
  readonly grants: readonly Grant[];
  readonly unfrozenAt?: number | undefined;
  /** Under a retention, a ledger that has nothing to keep gives up its storage. */
  readonly retention?: string | undefined;
  /** The key is a person's sign-in as a host, which reaches only the sessions that a sign-in opened. */
  readonly isLogin?: true | undefined;
  /** Present if a webhook wants alerts: the share of its bound at which a counter raises an alert. */
  readonly budgetPercent?: number | undefined;
}

export const NOT_OWN_SESSION = refusal(
  "forbidden",
  "No sign-in opened this session, so a person's sign-in cannot use it.",
);

/** With `staleBefore`, the head was past its lease or older than one that the ledger has seen, and nothing was done. */
export type LedgerRefusal = Refusal & { readonly staleBefore?: number };

/** Whose ledger it is. */
export interface Owner extends Home {
  readonly subject: string;
  readonly address: string;
}

/** What the host attested about a session. The Worker puts it into the session's token. */
export interface SessionRecord {
  readonly v: 1;
  readonly claims: Omit<NewSession, "ttl">;
  /** The key that opened the session, and the one that gave its intent. It ends with either, and both ceilings hold. */
  readonly keys: readonly [opener: string, ...renewer: string[]];
  readonly pins: readonly string[];
  /** The tenant's revision when the intent was given. No Worker may judge the session by an older head. */
  readonly revision: number;
  readonly createdAt: number;
  readonly intentIssuedAt: number;
  /** If the host gave no `ttl`: until when a long challenge may keep the session open. */
  readonly extendsUntil?: number | undefined;
  readonly verifiedBy?: string | undefined;
}

export type FullSession = Session & { readonly record: SessionRecord };

export interface SessionOpening {
  readonly request: NewSession;
  /** The provider that proved the subject. A ledger that does not know this logs the subject as only attested. */
  readonly verifiedBy?: string | undefined;
  readonly key: string;
  readonly pins: readonly string[];
  readonly wantsLease?: boolean | undefined;
}

export interface Renewal {
  readonly intent: Intent;
  readonly key: string;
  readonly pins: readonly string[];
}

/** The calls of one request, in order. */
export interface CallOrders extends Pick<CallOrder, "pass" | "release"> {
  readonly calls: readonly Omit<CallOrder, "pass" | "release">[];
}

/** A local read, as far as `assess` could take it. */
export interface ReportedRead {
  readonly call: CallOrders["calls"][number];
  readonly record: RecordOrder | undefined;
  readonly terms: ReadTerms;
}

/** What a host has kept back. It takes effect before the calls that it rides on, in their transaction. */
export interface BacklogOrders {
  readonly reads: readonly ReportedRead[];
  readonly outcomes: readonly OutcomeReport[];
  /** Present with outcomes. */
  readonly executor: Executor | undefined;
  readonly wantsLease: boolean;
}

/** The ledger's part of a lease on local reads. */
export interface LeaseTerms {
  readonly labels: readonly InfluenceLabel[];
  readonly deniedTools: readonly string[];
  /** Of the session's `calls_per_minute`. */
  readonly callsLeft: number;
}

/** Each list has an item for each call, outcome or read that was sent, in the same order. */
export interface CaughtUp {
  readonly decisions: CallDecision[];
  readonly outcomes: readonly (RecordedOutcome | Refusal)[];
  readonly disputes: readonly (CallDecision | undefined)[];
  /** Absent once the session has ended. */
  readonly terms?: LeaseTerms | undefined;
}

/** A record is found by the time and the id of its decision's event. */
export interface RecordKey {
  readonly time: number;
  readonly decision: string;
}

/** A record's text, and the answer to the challenge that its decision opened. */
export interface StoredRecord {
  readonly text: string;
  readonly answer: Answer | undefined;
  readonly answeredAt: number | undefined;
}

/** A session with its delegations, and the total of each meter that was asked for. */
interface Survey extends Pick<SessionOverview, "influence" | "delegations"> {
  readonly session: FullSession;
  readonly totals: (bigint | undefined)[];
}

/** A decision that was not applied, with the state that it met. The totals are by series. */
interface DryRun {
  /** The decision. Version 1 gave the field this name. */
  readonly ruling: CallDecision;
  readonly labels: readonly InfluenceLabel[];
  readonly totals: ReadonlyMap<string, bigint>;
}

/** What one request to the gateway leaves for another, until `until`. It holds none of a call's values. */
export interface GatewayNote {
  readonly until: number;
  readonly receipt?: string | undefined;
  readonly isCancelled?: boolean;
  readonly said?: string;
  readonly at?: number;
}

/** A ledger's operations. `by` is a session's token, which reaches only its own. A key needs none. */
export interface LedgerOperations {
  openSession(owner: Owner, opening: SessionOpening): FullSession & { terms?: LeaseTerms | undefined };
  /** The gateway's session for a person, whose `key` is their provider's id. */
  followPerson(owner: Owner, opening: SessionOpening): FullSession;
  /** For what the gateway passes on that is no call: counts it toward the session's rate, and adds any new labels. */
  admitRequest(pass: SessionPass, influence: NewInfluence): { isLive: boolean };
  /** The note replaces any others under the same key, unless it `joins` them. */
  putNote(key: string, note: GatewayNote, joins: boolean): object;
  readNotes(keys: readonly string[], spends: boolean): (GatewayNote | undefined)[];
  readSession(id: SessionID): FullSession;
  survey(id: SessionID, meters: readonly (Meter | undefined)[]): Survey;
  renewIntent(id: SessionID, renewal: Renewal): FullSession;
  addInfluence(id: SessionID, influence: NewInfluence): RecordedInfluence;
  closeSession(id: SessionID): FullSession;
  delegate(pass: SessionPass, expiresAt: number, scopeDigest: string): { id: DelegationID };
  revokeDelegation(id: DelegationID, by: SessionPass | undefined): { id: DelegationID };
  authorize(orders: CallOrders): CallDecision[];
  /** With each call's record, if it has one. A method of its own, so that a ledger which cannot record decides nothing. */
  authorizeAndRecord(orders: CallOrders, records: readonly (RecordOrder | undefined)[]): CallDecision[];
  /** Under a policy with a tenant-wide counter, which a ledger that lacks these two would take for its subject's own. */
  authorizeTenantWide(orders: CallOrders, records: readonly (RecordOrder | undefined)[]): CallDecision[];
  /** A method of its own, so that no ledger decides a call without the outcomes that came before it. */
  authorizeAfter(backlog: BacklogOrders, orders: CallOrders, records: readonly (RecordOrder | undefined)[]): CaughtUp;
  evaluateTenantWide(orders: CallOrders, meters: readonly Meter[]): DryRun;
  /** The records under the first keys, until they fill `room` characters. A record that is not kept is absent. */
  readRecords(keys: readonly RecordKey[], room: number): (StoredRecord | undefined)[];
  evaluate(orders: CallOrders, meters: readonly Meter[]): DryRun;
  verify(presented: Presented): Verification;
  consume(presented: Presented): Receipt;
  reportOutcome(report: OutcomeReport, executor: Executor): RecordedOutcome;
  /** A method of its own, since a ledger that lacks it would take the status for a failure, and give a budget back. */
  reportUnknownOutcome(report: OutcomeReport, executor: Executor): RecordedOutcome;
  reportOutcomes(reports: readonly OutcomeReport[], executor: Executor): (RecordedOutcome | Refusal)[];
  reportLabels(receipt: ReceiptID, labels: NewLabels, executor: Executor): NewLabels;
  /** Answers once the challenge is no longer pending, or after `waitMs`. */
  readChallenge(id: ChallengeID, by: SessionPass | undefined, waitMs: number): Challenge;
  respond(id: ChallengeID, response: ResponseClaim, responder: Responder): Challenge;
  /** A ledger that lacks this would log the signature without its envelope, and nobody could verify it. */
  respondWithPasskey(id: ChallengeID, response: ResponseClaim, responder: Responder): Challenge;
  cancelChallenge(id: ChallengeID, by: SessionPass | undefined): Challenge;
  /** `owner` is absent where the grant names only a session, whose ledger must then exist. */
  createGrant(owner: Owner | undefined, claim: GrantClaim): Grant;
  listGrants(after: number, session: SessionID | undefined): { grants: Grant[]; next: number | undefined };
  revokeGrant(id: GrantID, by: Grant["created_by"]): Grant;
}

/** Each operation takes the request's context first, and may refuse. */
export type LedgerApi = {
  [Name in keyof LedgerOperations]: LedgerOperations[Name] extends (...args: infer Args) => infer Result
    ? (context: RequestContext, ...args: Args) => Result | LedgerRefusal | Promise<Result | LedgerRefusal>
    : never;
} & LedgerUpkeep & { fetch(request: Request): Response };

/** What the other objects ask of a ledger. */
interface LedgerUpkeep {
  /**
   * Ends all that the subject has, and answers with the time of that. The ledger deletes its storage once the log, the
   * inbox and its counters are up to date.
   */
  erase(): number;
  isErasing(): boolean;
  noteRetention(retention: string): void;
  /** Answers once the log has all that the ledger had recorded. */
  sendEvents(): Promise<void>;
}

/** A WebSocket cannot cross RPC, so the Worker asks for one by `fetch`, with this as JSON in the query's `watch`. */
export interface Watch {
  readonly contract?: number;
  /** Version 1 gave the field this name. */
  readonly visit: RequestContext;
  readonly id: ChallengeID;
  readonly reader: SessionPass | undefined;
}
