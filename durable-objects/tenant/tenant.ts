import type { KeyHolder } from "../../schemas/activity.ts";
import type { Release } from "../../schemas/configuration.ts";
import { type GrantID, isSignInID } from "../../schemas/ids.ts";
import { DEFAULTS } from "../../schemas/limits.ts";
import type { SignIn } from "../../schemas/people.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import type { Restore } from "../../schemas/restore.ts";
import type { Erasure } from "../../schemas/subjects.ts";
import type { NewKey, NewTenant, SettingsChange } from "../../schemas/tenants.ts";
import type { GrantClaim } from "../../src/core/approval/grants.ts";
import type { ReleaseDraft } from "../../src/core/release/release.ts";
import type { Env } from "../../src/platform/env.ts";
import { reportFailure } from "../../src/platform/report.ts";
import type {
  Changed,
  Head,
  PasskeyClaim,
  ProviderClaim,
  SecretMove,
  ServerClaim,
  SignInClaim,
  SignInSelection,
  SnapshotKind,
  TenantApi,
  TenantState,
  WebhookClaim,
} from "../contract.ts";
import { enforceContract, hasLapsed, inboxOf, KNOWS_MOVES, NO_PROVIDER, NO_TENANT } from "../contract.ts";
import { ObjectWithAlarm } from "../storage/alarm.ts";
import { Journal } from "../storage/journal.ts";
import { isCreated, migrate, scalar } from "../storage/sql.ts";
import type { Change } from "./changes.ts";
import {
  configure,
  createGrant,
  createWebhook,
  deleteWebhook,
  isSignInSpent,
  readGrants,
  readWebhooks,
  revokeGrant,
  rotateSigningKey,
  spendSignIn,
} from "./changes.ts";
import { Forgetting } from "./forgetting.ts";
import { createKey, findKey, findKeyHolder, readKeys, revokeKey } from "./keys.ts";
import { ALWAYS_NEEDED, HAS_MOVED, HAS_PEOPLE, HAS_RECORDED_RELEASES, HAS_SERVERS, MIGRATIONS } from "./migrations.ts";
import { enrolPasskey, listPasskeys, removePasskey } from "./passkeys.ts";
import {
  createProvider,
  deleteProvider,
  endSignIns,
  findSignIn,
  findSurplus,
  holderOf,
  listSignIns,
  readProviders,
  startSignIn,
} from "./people.ts";
import { activate, listReleases, publish, readDocuments, readSnapshot } from "./releases.ts";
import { isCookieVoid, isLinkVoid, recordRestore } from "./restore.ts";
import { moveSecret, reissue } from "./secret.ts";
import { createServer, deleteServer, readServers } from "./servers.ts";

/** KV may take this long to show a write everywhere, so until then a miss needs no second write. */
const COPY_MS = 60_000;

function headOf(sql: SqlStorage, state: TenantState): Head {
  return {
    ...state,
    ...readKeys(sql),
    grants: readGrants(sql),
    webhooks: readWebhooks(sql),
    providers: readProviders(sql),
    servers: readServers(sql),
  };
}

function stateOf({ keys, boundedKeys, grants, webhooks, providers, servers, ...state }: Head): TenantState {
  return state;
}

/** One tenant's keys, people, grants, webhooks, releases and freeze switch: the source of truth for the head. It is off the path of a call. */
export class Tenant extends ObjectWithAlarm implements TenantApi {
  static {
    enforceContract(Tenant);
  }

  #journal: Journal | undefined;
  #forgetting: Forgetting | undefined;
  #head: Head | undefined;
  readonly #copying = new Map<string, number>();

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (isCreated(ctx.storage.sql)) this.#open();
  }

  #open(): void {
    migrate(this.ctx.storage, MIGRATIONS, ALWAYS_NEEDED);
    this.#journal = new Journal(this.ctx.storage, this.env, this.schedule);
    const state: TenantState = JSON.parse(scalar<string>(this.ctx.storage.sql, "SELECT state FROM tenant"));
    this.#head = headOf(this.ctx.storage.sql, state);
    this.#forgetting = new Forgetting(this.ctx.storage.sql, this.env, this.#journal);
    if (this.#forgetting.nextDue(this.#head) !== undefined) void this.schedule.resume(true);
  }

  create({
    id: tenant,
    lease = DEFAULTS.lease,
    jurisdiction,
    audit_shards: shards = 1,
    approval_url: approvalUrl,
    secret,
  }: NewTenant & Pick<TenantState, "secret">) {
    if (this.#head) return refusal("tenant_exists", "A tenant with this id exists.");
    const state: TenantState = {
      v: 1,
      tenant,
      revision: 0,
      leaseMs: milliseconds(lease),
      jurisdiction,
      shards,
      approvalUrl,
      frozen: false,
      secret,
      signing: { generation: 1, retired: [] },
      latest: { release: 0, registry: 0, policy: 0 },
    };
    // Nothing here awaits, so it all commits together: a crash leaves no tenant, never one without its key.
    migrate(this.ctx.storage, MIGRATIONS, ALWAYS_NEEDED);
    this.ctx.storage.sql.exec("INSERT INTO tenant (state) VALUES (?)", JSON.stringify(state));
    Journal.create(this.ctx.storage.sql, "tenant", state);
    this.#open();
    return this.#change(undefined, (change) => {
      change.record({ type: "tenant.created" });
      return createKey(change, { name: "admin", roles: ["admin"] });
    });
  }

  createAdminKey() {
    if (!this.#head) return NO_TENANT;
    return this.#change(undefined, (change) =>
      createKey(change, { name: "admin, from the root key", roles: ["admin"] }),
    );
  }

  noteSecret(fingerprint: string): void {
    if (!this.#head || this.#head.secret) return;
    const head = { ...this.#head, secret: { fingerprint } };
    this.ctx.storage.sql.exec("UPDATE tenant SET state = ?", JSON.stringify(stateOf(head)));
    this.#head = head;
  }

  moveSecret(move: SecretMove) {
    const moved = this.#change(undefined, (change) => moveSecret(change, move));
    // Nothing awaits in between, so the two commit together.
    if (this.#head?.secret?.moved) migrate(this.ctx.storage, MIGRATIONS, HAS_MOVED);
    return this.#toldToInbox(moved);
  }

  reissue(by: string | undefined, id: string) {
    return this.#change(by, (change) => reissue(change, id));
  }

  head(caller: typeof KNOWS_MOVES): Head | undefined {
    if (this.#head?.secret?.moved && caller !== KNOWS_MOVES) throw new Error("This tenant needs a later Worker.");
    this.#journal?.checkAlarm(Date.now());
    return this.#head;
  }

  snapshot(kind: SnapshotKind, version: number): string | undefined {
    return this.#head && readSnapshot(this.ctx.storage.sql, kind, version);
  }

  claimCopy(kind: SnapshotKind, version: number): boolean {
    const [key, now] = [`${kind}/${version}`, Date.now()];
    for (const [each, until] of this.#copying) if (until <= now) this.#copying.delete(each);
    if (this.#copying.has(key)) return false;
    this.#copying.set(key, now + COPY_MS);
    return true;
  }

  releaseDocuments(number: number): string | undefined {
    return this.#head && readDocuments(this.ctx.storage.sql, number);
  }

  releases(): Release[] {
    return this.#head ? listReleases(this.ctx.storage.sql, this.#head) : [];
  }

  keyHolders(ids: readonly string[]): KeyHolder[] {
    const [head, { sql }, now] = [this.#head, this.ctx.storage, Date.now()];
    if (!head) return [];
    return ids.flatMap((id) => {
      const signIn = isSignInID(id) && findSignIn(sql, id, now);
      return signIn ? holderOf(signIn) : (findKeyHolder(sql, head, id, now) ?? []);
    });
  }

  spendSignIn(nonce: string, expiresAt: number): boolean {
    if (!this.#head || isLinkVoid(this.#head, nonce, expiresAt)) return false;
    return spendSignIn(this.ctx.storage.sql, nonce, expiresAt, Date.now());
  }

  isSignInSpent(nonce: string, expiresAt: number): boolean {
    return !this.#head || isCookieVoid(this.#head, expiresAt) || isSignInSpent(this.ctx.storage.sql, nonce, expiresAt);
  }

  createBoundedKey(by: string, key: NewKey) {
    return this.createKey(by, key);
  }

  createKey(by: string, key: NewKey) {
    return this.#change(by, (change) => createKey(change, key));
  }

  revokeKey(by: string, id: string) {
    return this.#change(by, (change) => revokeKey(change, id));
  }

  createProvider(by: string, claim: ProviderClaim) {
    if (this.#isLive(by)) migrate(this.ctx.storage, MIGRATIONS, HAS_PEOPLE);
    return this.#change(by, (change) => createProvider(change, claim));
  }

  deleteProvider(by: string, id: string) {
    return this.#change(by, (change) => deleteProvider(change, id));
  }

  /** A new sign-in is no part of the head, and so leaves the revision as it is. */
  startSignIn(claim: SignInClaim): SignIn | Refusal {
    const [{ sql }, now] = [this.ctx.storage, Date.now()];
    const surplus = this.#head && findSurplus(sql, claim, now);
    if (surplus) this.#change(undefined, (change) => endSignIns(change, { id: surplus }));
    const head = this.#head;
    if (!head || !this.#journal) return NO_PROVIDER;
    return this.#journal.transact(now, (record) => startSignIn({ sql, now, head, record }, claim));
  }

  findSignIn(id: string) {
    const head = this.#head;
    return { signIn: head && findSignIn(this.ctx.storage.sql, id, Date.now()), revision: head?.revision ?? 0 };
  }

  listSignIns(subject: string | undefined, before: number, limit: number) {
    return this.#head ? listSignIns(this.ctx.storage.sql, { subject, before, limit }, Date.now()) : { items: [] };
  }

  endSignIns(by: string, which: SignInSelection) {
    return this.#change(by, (change) => endSignIns(change, which));
  }

  createServer(by: string, claim: ServerClaim) {
    if (this.#isLive(by)) migrate(this.ctx.storage, MIGRATIONS, HAS_SERVERS);
    return this.#change(by, (change) => createServer(change, claim));
  }

  deleteServer(by: string, name: string) {
    return this.#change(by, (change) => deleteServer(change, name));
  }

  enrolPasskey(by: string, claim: PasskeyClaim) {
    return this.#change(by, (change) => enrolPasskey(change, claim));
  }

  listPasskeys(subject: string) {
    return this.#head ? listPasskeys(this.ctx.storage.sql, subject) : [];
  }

  removePasskey(by: string, id: string, owner: string | undefined) {
    return this.#change(by, (change) => removePasskey(change, id, owner));
  }

  createGrant(by: string, claim: GrantClaim) {
    return this.#change(by, (change) => createGrant(change, claim));
  }

  revokeGrant(by: string, id: GrantID) {
    return this.#change(by, (change) => revokeGrant(change, id));
  }

  createWebhook(by: string, claim: WebhookClaim) {
    return this.#toldToInbox(this.#change(by, (change) => createWebhook(change, claim)));
  }

  deleteWebhook(by: string, id: string) {
    return this.#toldToInbox(this.#change(by, (change) => deleteWebhook(change, id)));
  }

  rotateSigningKey(by: string) {
    return this.#change(by, rotateSigningKey);
  }

  publish(by: string, draft: ReleaseDraft, expected: number | undefined) {
    if (this.#isLive(by) && draft.policy.record) migrate(this.ctx.storage, MIGRATIONS, HAS_RECORDED_RELEASES);
    return this.#change(by, (change) => publish(change, draft, expected));
  }

  activate(by: string, release: number, expected: number | undefined) {
    return this.#change(by, (change) => activate(change, release, expected));
  }

  configure(by: string, settings: SettingsChange) {
    this.#forgetting?.noteNewRetention();
    return this.#toldToInbox(this.#change(by, (change) => configure(change, settings)));
  }

  async eraseSubject(by: string, subject: string, address: string) {
    const forgetting = this.#forgetting;
    if (!forgetting) return NO_TENANT;
    const changed = this.#change(by, (change) => forgetting.startErasure(change, subject, address));
    if (isRefusal(changed)) return changed;
    return { head: changed.head, erasure: await forgetting.closeLedger(changed.head, changed.job) };
  }

  erasures(): Erasure[] {
    return this.#forgetting?.erasures ?? [];
  }

  freeze(by: string, frozen: boolean) {
    return this.#change(by, ({ record, head, now }) => {
      record({ type: frozen ? "tenant.frozen" : "tenant.unfrozen" });
      return { update: head.frozen && !frozen ? { frozen, unfrozenAt: now } : { frozen } };
    });
  }

  /** For `countersign restore`. Returns whether the log has been told. */
  restored(restore: Restore): boolean {
    if (this.#head?.restoredAt !== restore.at) this.#change(undefined, (change) => recordRestore(change, restore));
    return !this.#journal?.backlog;
  }

  override async alarm(): Promise<void> {
    await this.#journal?.alarm({
      run: async () => {
        await this.#tellInbox();
        if (this.#head) await this.#forgetting?.run(this.#head);
      },
      nextDue: () => this.#head && this.#forgetting?.nextDue(this.#head),
      // After a restore the highest revision that a ledger has seen is unknown. The clock exceeds them all, so jump to it.
      recover: () => this.#change(undefined, ({ now }) => ({ update: { revision: now } })),
    });
  }

  /**
   * Makes a change of webhooks take effect in the inbox at once. If that fails, the alarm that the change set makes up
   * for it.
   */
  async #toldToInbox<T>(changed: T): Promise<T> {
    await this.#tellInbox().catch((error) => reportFailure("object.failed", error, { part: "inbox" }));
    return changed;
  }

  async #tellInbox(): Promise<void> {
    if (!this.#head?.hadWebhooks) return;
    const { tenant, revision, approvalUrl, alerts, signing, secret, webhooks } = this.#head;
    await inboxOf(this.env, this.#head).adopt({ tenant, revision, approvalUrl, alerts, signing, secret, webhooks });
  }

  /** Whether this key or sign-in is live at this moment. */
  #isLive(id: string): boolean {
    const head = this.#head;
    if (head && isSignInID(id)) return findSignIn(this.ctx.storage.sql, id, Date.now()) !== undefined;
    const key = head && findKey(head, id);
    return key !== undefined && !hasLapsed(key, Date.now());
  }

  /** Runs an operation for the key or sign-in `by`, and raises the revision. An `update` in its result changes the state. */
  #change<T extends object>(by: string | undefined, operation: (change: Change) => T | Refusal): Changed<T> {
    const { sql } = this.ctx.storage;
    const head = this.#head;
    // The Worker's copy of the head may be a lease old. A key that is revoked changes nothing from that moment on.
    if (!this.#journal || !head || (by !== undefined && !this.#isLive(by))) {
      return refusal("unauthenticated", "This key or sign-in has expired or been revoked.");
    }

    const now = Date.now();
    const changed = this.#journal.transact(now, (record) => {
      const result = operation({ sql, now, head, record: (event) => record({ ...event, key: by }) });
      if (isRefusal(result)) return result;
      const { update }: { update?: Partial<TenantState> } = result;
      const state: TenantState = {
        ...stateOf(head),
        ...update,
        revision: Math.max(head.revision + 1, update?.revision ?? 0),
      };
      sql.exec("UPDATE tenant SET state = ?", JSON.stringify(state));
      return { ...result, head: headOf(sql, state) };
    });
    if (!isRefusal(changed)) this.#head = changed.head;
    return changed;
  }
}
