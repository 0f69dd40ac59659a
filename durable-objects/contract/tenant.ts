import type { KeyHolder } from "../../schemas/activity.ts";
import type { Release } from "../../schemas/configuration.ts";
import type { Grant, Person } from "../../schemas/grants.ts";
import type { GrantID } from "../../schemas/ids.ts";
import { DEFAULTS } from "../../schemas/limits.ts";
import type { Passkey } from "../../schemas/passkeys.ts";
import type { IdentityProvider, SignIn, SignInPage } from "../../schemas/people.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import type { Server } from "../../schemas/servers.ts";
import type { Erasure } from "../../schemas/subjects.ts";
import type { Alerts, Key, NewKey, NewTenant, SettingsChange } from "../../schemas/tenants.ts";
import type { GrantClaim } from "../../src/core/approval/grants.ts";
import type { ReleaseDraft } from "../../src/core/release/release.ts";
import type { TenantSecret } from "../../src/platform/derived-keys.ts";
import type { Subscription } from "./feeds.ts";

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
  /** When the last head that was given out under a longer lease runs out. */
  readonly longerLeaseEndsAt?: number;
  readonly retention?: string | undefined;
  /** The thresholds that are not the defaults. */
  readonly alerts?: SettingsChange["alerts"];
  /** From its first webhook on, the inbox is told of the tenant's changes. */
  readonly hadWebhooks?: boolean;
  /** The revision that last added an identity provider. */
  readonly providersChangedIn?: number;
  readonly frozen: boolean;
  /** When the last freeze was lifted. */
  readonly unfrozenAt?: number;
  /** When its data folder was last restored. */
  readonly restoredAt?: number;
  /** Absent from a tenant that an earlier version made, until its log has shown which secret it is under. */
  readonly secret?: TenantSecret | undefined;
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
  /**
   * The keys with an expiry or a subject. They have a field of their own, so that a Worker which knows of neither takes
   * them for revoked.
   */
  readonly boundedKeys?: ReadonlyMap<string, Key>;
  readonly providers?: readonly ProviderRecord[];
  readonly servers?: readonly ServerRecord[];
  readonly grants: readonly Grant[];
  readonly webhooks: readonly WebhookRecord[];
}

/** When every head that was given out until `now` has run out. */
export function leasesEndAt({ leaseMs, longerLeaseEndsAt = 0 }: TenantState, now: number): number {
  return Math.max(now + leaseMs, longerLeaseEndsAt);
}

/** The number of the active release. Zero before the first. */
export function releaseNumberOf({ release }: Pick<TenantState, "release">): number {
  return release?.number ?? 0;
}

export function alertsOf({ alerts }: Pick<TenantState, "alerts">): Alerts {
  return {
    denials_per_minute: alerts?.denials_per_minute ?? DEFAULTS.denials_per_minute,
    budget_percent: alerts?.budget_percent ?? DEFAULTS.budget_percent,
  };
}

export function allKeys({ keys, boundedKeys }: Head): ReadonlyMap<string, Key> {
  return boundedKeys?.size ? new Map([...keys, ...boundedKeys]) : keys;
}

/** An expired key counts as revoked. */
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
export type WebhookClaim = Subscription & { readonly url: string; readonly baseUrl: string } & (
    | { readonly kind: "standard"; readonly groups?: string[] | undefined }
    | { readonly kind: "slack"; readonly approvers: Record<string, Person>; readonly sealed: string }
    // An earlier version sends challenges to any of kind `slack`, and to any with no `events`. So these always have `events`.
    | { readonly kind: "otlp" | "slack_alerts"; readonly sealed: string }
  );

/** `revision` is the one that made it. Its callback's address names that, so it works at once everywhere. */
export type WebhookRecord = WebhookClaim & {
  readonly id: string;
  readonly revision: number;
  readonly created_at: string;
};

/** What the inbox needs of the head. */
export type WebhookSettings = Pick<
  Head,
  "tenant" | "revision" | "approvalUrl" | "alerts" | "signing" | "secret" | "webhooks"
>;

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

/**
 * A Worker's statement that it knows of moves between master secrets. An earlier Worker would derive a moved tenant's
 * addresses afresh, and find empty ledgers there.
 */
export const KNOWS_MOVES = "knows moves";

/** Every sealed value of a tenant. A record of any kind keeps its own in `sealed`. */
export function sealedIn({ webhooks, providers = [], servers = [] }: Head): string[] {
  return [...webhooks, ...providers, ...servers].flatMap((record) => ("sealed" in record && record.sealed) || []);
}

/** A tenant's move to the current master secret, as the Worker prepared it from the head of `revision`. */
export interface SecretMove {
  readonly revision: number;
  /** Absent if the tenant is under that secret already, and only has values to seal again. */
  readonly secret: Required<TenantSecret> | undefined;
  /** Each sealed value that must change, and what takes its place. */
  readonly resealed: ReadonlyMap<string, string>;
}

/** An operation's result, with the head that it made. `by` is the id of the key that asks for it. */
export type Changed<Result = object> = (Result & { head: Head }) | Refusal;

export interface TenantApi {
  create(tenant: NewTenant & Pick<TenantState, "secret">): Changed<{ key: Key }>;
  head(caller: typeof KNOWS_MOVES): Head | undefined;
  /** Gives a tenant its first fingerprint. An existing fingerprint is never replaced. */
  noteSecret(fingerprint: string): void;
  /** For the root key. */
  moveSecret(move: SecretMove): Promise<Changed>;
  /** Logs that the credentials of a live key or of a webhook are given out again. With no `by`, the root key asks. */
  reissue(by: string | undefined, id: string): Changed;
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
  publish(by: string, draft: ReleaseDraft, expected: number | undefined): Changed<Published>;
  activate(by: string, release: number, expected: number | undefined): Changed<Activation>;
  configure(by: string, settings: SettingsChange): Promise<Changed>;
  eraseSubject(by: string, subject: string, address: string): Promise<Changed<{ erasure: Erasure }>>;
  erasures(): Erasure[];
  freeze(by: string, frozen: boolean): Changed;
}

export type Activation = { update: Partial<TenantState> & { release: ReleasePointer } };

/** `removed` names the tools that the release before had, and this one lacks. An earlier version does not say. */
export type Published = Activation & { removed?: string[] };
