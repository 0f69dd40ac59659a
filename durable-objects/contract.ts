/**
 * All that the Worker and the objects say to each other. Old and new code meet here during every deploy and rollback.
 * A field may be added if the other side can safely ignore it. Any other change raises `CONTRACT_VERSION`.
 */

import type { NewLabels } from "../schemas/actions.ts";
import type { KeyHolder } from "../schemas/activity.ts";
import type { EventQuery, LoggedEvent } from "../schemas/audit.ts";
import type { OutcomeReport, Receipt, RecordedOutcome, Verification } from "../schemas/calls.ts";
import type { Challenge, ChallengePage } from "../schemas/challenges.ts";
import type { Release } from "../schemas/configuration.ts";
import type { Grant, Person } from "../schemas/grants.ts";
import type { ChallengeID, DelegationID, GrantID, ReceiptID, SessionID } from "../schemas/ids.ts";
import type { Log, Proof, ProofQuery } from "../schemas/logs.ts";
import type { SessionOverview } from "../schemas/oversight.ts";
import type { Passkey } from "../schemas/passkeys.ts";
import type { IdentityProvider, SignIn, SignInPage } from "../schemas/people.ts";
import { type Refusal, refusal } from "../schemas/problems.ts";
import type { Answer } from "../schemas/records.ts";
import type { Server } from "../schemas/servers.ts";
import type { Intent, NewInfluence, NewSession, RecordedInfluence } from "../schemas/sessions.ts";
import type { Key, NewKey, NewTenant } from "../schemas/tenants.ts";
import type { InfluenceLabel, Outcome } from "../schemas/vocabulary.ts";
import type { DeliveryPage, WebhookEvent } from "../schemas/webhooks.ts";
import type { GrantClaim } from "../src/core/approval/grants.ts";
import type { Responder } from "../src/core/approval/quorum.ts";
import type { ResponseClaim } from "../src/core/approval/response.ts";
import type { CallTrail } from "../src/core/audit/calls.ts";
import type { ChainTail } from "../src/core/audit/chain.ts";
import { type LogPlace, logId } from "../src/core/audit/logs.ts";
import type { Meter } from "../src/core/policy/counters.ts";
import type { RecordOrder } from "../src/core/records/record.ts";
import type { ReleaseDraft } from "../src/core/release/release.ts";
import type { CallDecision, CallOrder } from "../src/core/settle.ts";
import type { Executor, Presented } from "../src/core/state/consume.ts";
import type { Session, SessionPass } from "../src/core/state/view.ts";
import type { Env } from "../src/platform/env.ts";

/** Every call ends with `{contract}`, after its own arguments. One that does not is of version 1. */
export const CONTRACT_VERSION = 1;

/** Whose data an object holds, where that must stay, and over how many shards its events are spread. None ever changes. */
export interface Home {
  readonly tenant: string;
  readonly jurisdiction?: NewTenant["jurisdiction"];
  readonly shards: number;
}

/** A home alone, out of anything that holds one. */
export function homeOf({ tenant, jurisdiction, shards }: Home): Home {
  return { tenant, jurisdiction, shards };
}

// Tenant

export type SnapshotKind = "registry" | "policy";

/** A snapshot's version, and the digest of its text, against which any copy is checked. */
export interface SnapshotPointer {
  readonly version: number;
  readonly digest: string;
}

export interface ReleasePointer {
  readonly number: number;
  readonly registry: SnapshotPointer;
  readonly policy: SnapshotPointer;
}

/** The tenant's one row of state. */
export interface TenantState {
  readonly v: 1;
  readonly tenant: string;
  /** Rises with every change, so that anyone who has seen a later head can refuse an earlier one. */
  readonly revision: number;
  readonly leaseMs: number;
  readonly jurisdiction?: NewTenant["jurisdiction"];
  readonly shards: number;
  readonly approvalUrl?: string | undefined;
  /** From its first webhook on, the inbox is told of the tenant's changes. */
  readonly hadWebhooks?: boolean;
  /** The revision that last added an identity provider. */
  readonly providersChangedIn?: number;
  readonly frozen: boolean;
  /** When the last freeze was lifted. */
  readonly unfrozenAt?: number;
  readonly signing: {
    readonly generation: number;
    /** Earlier keys, each good until the last token that it can have signed has expired. */
    readonly retired: readonly { readonly generation: number; readonly until: number }[];
  };
  readonly release?: ReleasePointer | undefined;
  /** The highest numbers given out, which are never used again. */
  readonly latest: { readonly release: number; readonly registry: number; readonly policy: number };
}

/** All that a Worker needs to know about a tenant to decide its calls. A Worker keeps it for `leaseMs` at most. */
export interface Head extends TenantState {
  /** The keys that are not revoked, by id. A Worker's own copy has `boundedKeys` among them. */
  readonly keys: ReadonlyMap<string, Key>;
  /** Those with an end or a subject. They travel apart, so that a Worker which knows of neither takes them for revoked. */
  readonly boundedKeys?: ReadonlyMap<string, Key>;
  readonly providers?: readonly ProviderRecord[];
  readonly servers?: readonly ServerRecord[];
  readonly grants: readonly Grant[];
  readonly webhooks: readonly WebhookRecord[];
}

export function allKeys({ keys, boundedKeys }: Head): ReadonlyMap<string, Key> {
  return boundedKeys?.size ? new Map([...keys, ...boundedKeys]) : keys;
}

/** A key that has expired is as one that is revoked. */
export function hasLapsed({ expires_at: end }: Key, now: number): boolean {
  return end !== undefined && Date.parse(end) <= now;
}

/** The generations whose signatures count at `now`, the newest first. */
export function liveGenerations({ signing }: TenantState, now: number): number[] {
  return [
    signing.generation,
    ...signing.retired.filter(({ until }) => now < until).map(({ generation }) => generation),
  ];
}

/** A webhook with no secret in the clear. `baseUrl` is the service's own, as the request that made the webhook had it. */
export type WebhookClaim = { readonly url: string; readonly baseUrl: string } & (
  | { readonly kind: "standard"; readonly groups?: string[] | undefined; readonly events?: WebhookEvent[] | undefined }
  | { readonly kind: "slack"; readonly approvers: Record<string, Person>; readonly sealed: string }
);

/** `revision` is the one that made it. Its callback's address names that, so it works at once everywhere. */
export type WebhookRecord = WebhookClaim & {
  readonly id: string;
  readonly revision: number;
  readonly created_at: string;
};

/** What the inbox needs of the head. */
export type WebhookSettings = Pick<Head, "tenant" | "revision" | "approvalUrl" | "signing" | "webhooks">;

export const NO_WEBHOOK = refusal("not_found", "No webhook has this id.");

/** An identity provider, with its client's secret sealed. */
export type ProviderRecord = Omit<IdentityProvider, "redirect_uri"> & { readonly sealed?: string | undefined };
export type ProviderClaim = Omit<ProviderRecord, "id" | "created_at">;

export const NO_PROVIDER = refusal("not_found", "No identity provider has this id.");

/** A person whom a provider has proved. `revision` is that of the head by which their claims were read. */
export type SignInClaim = Omit<SignIn, "id" | "created_at" | "expires_at"> & {
  readonly lifetimeMs: number;
  readonly revision: number;
};

export type SignInSelection = { readonly id: string } | { readonly subject: string };

/** A remote MCP server, with its URL and headers sealed. */
export type ServerRecord = Omit<Server, "gateway_url"> & { readonly sealed: string };
export type ServerClaim = Omit<ServerRecord, "created_at">;

export const NO_TENANT = refusal("not_found", "No tenant has this id.");
export const NO_SERVER = refusal("not_found", "No server has this name.");

export type PasskeyClaim = Omit<Passkey, "id" | "created_at">;

/** An operation's result, with the head that it made. `by` is the id of the key that asks for it. */
export type Changed<Result = object> = (Result & { head: Head }) | Refusal;

export interface TenantApi {
  create(tenant: NewTenant): Changed<{ key: Key }>;
  head(): Head | undefined;
  snapshot(kind: SnapshotKind, version: number): string | undefined;
  /** Whether the caller is the one to copy a snapshot to KV, which takes one write a second to a key. */
  claimCopy(kind: SnapshotKind, version: number): boolean;
  /** For the root key. */
  createAdminKey(): Changed<{ key: Key }>;
  releases(): Release[];
  releaseDocuments(number: number): string | undefined;
  keyHolders(ids: readonly string[]): KeyHolder[];
  spendSignIn(nonce: string, expiresAt: number): boolean;
  isSignInSpent(nonce: string, expiresAt: number): boolean;
  createKey(by: string, key: NewKey): Changed<{ key: Key }>;
  /** A method of its own, since a tenant that lacks it would make a key with no bounds. */
  createBoundedKey(by: string, key: NewKey): Changed<{ key: Key }>;
  revokeKey(by: string, id: string): Changed;
  createProvider(by: string, claim: ProviderClaim): Changed<{ provider: ProviderRecord }>;
  deleteProvider(by: string, id: string): Changed;
  startSignIn(claim: SignInClaim): SignIn | Refusal;
  /** The sign-in if it is live, and the revision at which that is so. */
  findSignIn(id: string): { signIn: SignIn | undefined; revision: number };
  listSignIns(subject: string | undefined, before: number, limit: number): SignInPage;
  endSignIns(by: string, which: SignInSelection): Changed<{ ended: number }>;
  createServer(by: string, claim: ServerClaim): Changed<{ server: ServerRecord }>;
  deleteServer(by: string, name: string): Changed;
  enrolPasskey(by: string, claim: PasskeyClaim): Changed<{ passkey: Passkey }>;
  listPasskeys(subject: string): Passkey[];
  removePasskey(by: string, id: string, owner: string | undefined): Changed<{ passkey: Passkey }>;
  createGrant(by: string, claim: GrantClaim): Changed<{ grant: Grant }>;
  revokeGrant(by: string, id: GrantID): Changed;
  createWebhook(by: string, claim: WebhookClaim): Promise<Changed<{ webhook: WebhookRecord }>>;
  deleteWebhook(by: string, id: string): Promise<Changed>;
  rotateSigningKey(by: string): Changed;
  publish(by: string, draft: ReleaseDraft, expected: number | undefined): Changed<Activation>;
  activate(by: string, release: number, expected: number | undefined): Changed<Activation>;
  freeze(by: string, frozen: boolean): Changed;
}

export type Activation = { update: Partial<TenantState> & { release: ReleasePointer } };

// Ledger

/** What comes with every request: the head under which the Worker acted, and the key that it acted for. */
export interface RequestContext {
  readonly revision: number;
  readonly leaseEndsAt: number;
  readonly key: string | undefined;
  /** The head's grants about the request's tools. */
  readonly grants: readonly Grant[];
  readonly unfrozenAt?: number | undefined;
  /** The key is a person's sign-in as a host, which reaches only the sessions that a sign-in opened. */
  readonly isLogin?: true | undefined;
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
  openSession(owner: Owner, opening: SessionOpening): FullSession;
  /** The gateway's session for a person, whose `key` is their provider's id. */
  followPerson(owner: Owner, opening: SessionOpening): FullSession;
  /** For what the gateway passes on that is no call: counts it toward the session's rate, and adds any new labels. */
  admitRequest(pass: SessionPass, influence: NewInfluence): { isLive: boolean };
  /** It takes the place of those under the same key, unless it `joins` them. */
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
  evaluateTenantWide(orders: CallOrders, meters: readonly Meter[]): DryRun;
  /** Those under the first keys, until they fill `room` characters. One that is not kept is absent. */
  readRecords(keys: readonly RecordKey[], room: number): (StoredRecord | undefined)[];
  evaluate(orders: CallOrders, meters: readonly Meter[]): DryRun;
  verify(presented: Presented): Verification;
  consume(presented: Presented): Receipt;
  reportOutcome(report: OutcomeReport, executor: Executor): RecordedOutcome;
  /** A method of its own, since a ledger that lacks it would take the status for a failure, and give a budget back. */
  reportUnknownOutcome(report: OutcomeReport, executor: Executor): RecordedOutcome;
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
} & { fetch(request: Request): Response };

/** A WebSocket cannot cross RPC, so the Worker asks for one by `fetch`, with this as JSON in the query's `watch`. */
export interface Watch {
  readonly contract?: number;
  /** Version 1 gave the field this name. */
  readonly visit: RequestContext;
  readonly id: ChallengeID;
  readonly reader: SessionPass | undefined;
}

// Counter

/** One ledger's part of one bucket of a tenant-wide total, in millionths. It counts from `lastAt`. */
export interface Share {
  readonly meter: Meter;
  readonly bucket: number;
  readonly amount: bigint;
  readonly lastAt: number;
}

/** Asks for a total, and gives the range in which the ledger expects it. */
export interface TotalQuery {
  readonly meter: Meter;
  readonly least: bigint | undefined;
  readonly most: bigint | undefined;
}

/** Replaces some of a ledger's shares, reads totals, and adds the reservations if every total is in its range. */
export interface CounterUpdate {
  readonly ledger: string;
  /** Rises with each update. One that is no higher than the last is stale, and changes nothing. */
  readonly version: number;
  readonly shares: readonly Share[];
  readonly queries: readonly TotalQuery[];
  readonly reservations: readonly Share[];
}

/** `totals` has one for each query, before the reservations. */
export type CounterAnswer =
  | { readonly type: "taken"; readonly totals: readonly bigint[]; readonly isReserved: boolean }
  | { readonly type: "stale"; readonly seen: number };

export interface Ranking {
  readonly totals: readonly { readonly key: string | undefined; readonly total: bigint }[];
  /** The counter has more rows than were read. */
  readonly isPartial: boolean;
}

export interface CounterApi {
  update(update: CounterUpdate): CounterAnswer;
  total(meter: Meter): bigint;
  /** The largest totals under any key of a meter. */
  largest(plain: Meter): Ranking;
}

// AuditLog

/** The event of a chain that arrived last. A chain that has forked stays marked, so that a lost answer hides nothing. */
export interface KnownChain extends ChainTail {
  readonly forked: boolean;
}

/** Which log is meant. It comes with every request, since the first one opens the log. */
export interface LogName {
  readonly home: Home;
  readonly place: LogPlace;
}

/** Events of one chain, a line each. `before` is where the chain stands in the sealed log that turned them away. */
export interface EventBatch {
  readonly chain: string;
  readonly lines: string;
  readonly before?: KnownChain | undefined;
}

/** `left` is how many of the batch's last events the log does not hold, because it is sealed. */
export interface Acknowledgement {
  readonly known: KnownChain;
  readonly left: number;
}

export interface Search extends Omit<EventQuery, "cursor" | "log"> {
  readonly limit: number;
  /** The events from this index on or, in descending order, those before it. */
  readonly from: number;
  /** How many characters of entries it may read. It then ends early. */
  readonly room: number;
}

export interface Found {
  readonly items: readonly LoggedEvent[];
  /** The `from` of the search that goes on from this one. */
  readonly next: number;
  /** Nothing else in this log, as it stands, can match. */
  readonly done: boolean;
}

/** Asks for a call's events from the index `from` on. */
export interface Following {
  readonly session: string;
  readonly tool: string;
  readonly trail: CallTrail;
  readonly from: number;
}

export interface Followed extends Found {
  readonly trail: CallTrail;
}

export interface Counted {
  /** For each step, in order. */
  readonly outcomes: Record<Outcome, number>[];
  readonly rules: ReadonlyMap<string, number>;
  /** The release in which each rule last decided. Version 1 did not keep it. */
  readonly releases?: ReadonlyMap<string, number>;
  /** By `deny` or `confirm`, and by `<would> rule <id>` or `<would> reason <code>`. Version 1 did not keep it. */
  readonly would?: ReadonlyMap<string, number>;
}

/** A proof, with the state of the log that is yet to be signed as its checkpoint. */
export type UnsignedProof = Omit<Proof, "log" | "checkpoint"> & { readonly against: Log };

export interface AuditLogApi {
  append(name: LogName, batch: EventBatch): Promise<Acknowledgement | Refusal>;
  state(name: LogName): Promise<Log | Refusal>;
  search(name: LogName, search: Search): Promise<(Found & { sealed: boolean }) | Refusal>;
  follow(name: LogName, following: Following): Promise<(Followed & { sealed: boolean }) | Refusal>;
  prove(name: LogName, query: ProofQuery): Promise<UnsignedProof | Refusal>;
  countDecisions(since: number, stepMs: number, steps: number): Counted;
  export(start: number, end: number): { text: string; next: number };
  /** For the next part to name in its first entry. Asking opens nothing. */
  finalState(): Log | undefined;
}

// Inbox

/** Who reads the inbox: a person, or a relay for all whom it may vouch for, in which case there is no `id`. */
export type Reader = Omit<Responder, "id"> & { readonly id: string | undefined };

export interface InboxApi {
  notify(challenges: readonly Challenge[]): void;
  passOnCheckpoints(logs: readonly Log[]): Promise<void>;
  list(reader: Reader, after: number, limit: number): ChallengePage;
  noteHolder(address: string): void;
  holders(from: string, limit: number): string[];
  forgetHolders(empty: readonly string[]): void;
  adopt(settings: WebhookSettings): void;
  disabledWebhooks(): string[];
  deliveries(webhook: string, before: number, limit: number): DeliveryPage;
}

// Calling an object

/** An object's methods, called over RPC. The runtime's own stub type cannot follow recursive JSON. */
export type Remote<T> = {
  [Method in keyof T]: T[Method] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** A tenant's object is found before its jurisdiction is known, so it has none. Of subjects it holds only ids and groups. */
export function tenantOf(env: Env, tenant: string): Remote<TenantApi> {
  return stub(env.TENANT, {}, tenant);
}

export function ledgerOf(env: Env, home: Home, address: string): Remote<LedgerApi> {
  return stub(env.LEDGER, home, `${home.tenant}/${address}`);
}

export function logOf(env: Env, home: Home, place: LogPlace): Remote<AuditLogApi> {
  return stub(env.AUDIT_LOG, home, `${home.tenant}/${logId(place)}`);
}

export function counterOf(env: Env, home: Home, counter: string): Remote<CounterApi> {
  if (!env.COUNTER) throw new Error("The binding COUNTER is missing.");
  return stub(env.COUNTER, home, `${home.tenant}/${counter}`);
}

export function inboxOf(env: Env, home: Home): Remote<InboxApi> {
  return stub(env.INBOX, home, home.tenant);
}

export type Methods = Record<string, (...args: unknown[]) => unknown>;

/** An object whose every method is `call`. */
export function forwarding<Api>(call: (method: string, args: unknown[]) => unknown): Api {
  const get =
    (_: object, method: string) =>
    (...args: unknown[]) =>
      call(method, args);
  return new Proxy({}, { get }) as Api;
}

/** A stub that has thrown is broken, so each call makes its own. */
function stub<Api>(namespace: DurableObjectNamespace, { jurisdiction }: Partial<Home>, name: string): Api {
  return forwarding((method, args) => {
    const object = (jurisdiction ? namespace.jurisdiction(jurisdiction) : namespace).getByName(name);
    return (object as unknown as Methods)[method]?.(...args, { contract: CONTRACT_VERSION });
  });
}

class UnknownContract extends Error {
  override readonly name = "UnknownContract";
}

/** Throws for a caller of a later version, which answers 503 and is tried again once this side has been deployed too. */
export function expectContract(stamp: unknown): void {
  if (Object(stamp).contract > CONTRACT_VERSION) throw new UnknownContract();
}

/** Has every method of an object's class check its caller's version first, so that none can forget to. */
export function enforceContract({ prototype }: { prototype: object }): void {
  const methods = prototype as Methods;
  for (const name of Object.getOwnPropertyNames(methods).filter((each) => each !== "constructor")) {
    const method = methods[name];
    methods[name] = function (this: object, ...args) {
      expectContract(args.at(-1));
      return method?.apply(this, args);
    };
  }
}
