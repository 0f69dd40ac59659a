import type {
  CallHistory,
  CallQuery,
  KeyHolder,
  ListedSession,
  LoggedCall,
  SessionQuery,
} from "../../schemas/activity.ts";
import type { EventPage, EventQuery } from "../../schemas/audit.ts";
import type {
  ActiveRelease,
  Configuration,
  PolicyDocument,
  Publication,
  RegistryDocument,
  Release,
} from "../../schemas/configuration.ts";
import type { CounterPage, CounterQuery } from "../../schemas/counters.ts";
import type { Evaluation, EvaluationRequest } from "../../schemas/evaluation.ts";
import type { AuditKey, Log, Proof, ProofQuery } from "../../schemas/logs.ts";
import { JSON_LINES, NOTE } from "../../schemas/media-types.ts";
import type { SessionOverview, SignInLink, Span, Summary } from "../../schemas/oversight.ts";
import type { NewPasskey, Passkey, PasskeyPage, PasskeyQuery } from "../../schemas/passkeys.ts";
import type {
  CreatedIdentityProvider,
  DeletedIdentityProvider,
  EndedSignIns,
  IdentityProvider,
  NewIdentityProvider,
  SignIn,
  SignInQuery,
} from "../../schemas/people.ts";
import type { RecordLine, RecordPage, RecordTextPage } from "../../schemas/records.ts";
import { removalText, removedTools } from "../../schemas/removed-tools.ts";
import type { DeletedServer, NewServer, Server, ServerDrift, ServerPage } from "../../schemas/servers.ts";
import type { Erasure } from "../../schemas/subjects.ts";
import type {
  ChangedSettings,
  CreatedKey,
  CreatedTenant,
  FreezeState,
  Key,
  MovedTenant,
  NewKey,
  NewTenant,
  PublicJwk,
  ReissuedWebhook,
  RevokedKey,
  Rotation,
  SecretStatus,
  Settings,
  SettingsChange,
  Tenant,
} from "../../schemas/tenants.ts";
import type { CreatedWebhook, DeletedWebhook, Delivery, NewWebhook, Webhook } from "../../schemas/webhooks.ts";
import type { Connection, RequestOptions, Sent } from "./connection.ts";
import { CountersignError } from "./errors.ts";

/** Part of a list. While `cursor` is present more may follow: pass it to the method that gave this page. */
export interface Page<Item> {
  items: Item[];
  cursor?: string | undefined;
}

type Query = Record<string, string | number | undefined>;

export function withQuery(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, `${value}`);
  return `${search}` ? `${path}?${search}` : path;
}

export function listPage<Item>(connection: Connection, path: string, query: Query): Promise<Page<Item>> {
  return connection.send("GET", withQuery(path, query), { expect: ({ items }) => Array.isArray(items) });
}

/**
 * Walks a list through all of its pages.
 *
 * @example
 * for await (const key of paginate((cursor) => countersign.listKeys(cursor))) console.log(key.name);
 */
export async function* paginate<Item>(list: (cursor?: string) => Promise<Page<Item>>): AsyncGenerator<Item> {
  let cursor: string | undefined;
  do {
    const page = await list(cursor);
    yield* page.items;
    cursor = page.cursor;
  } while (cursor !== undefined);
}

export interface ExportOptions extends Pick<RequestOptions, "signal"> {
  /** A log's id. Every log, if absent. */
  log?: string | undefined;
  /** With `log`, to go on with an export that was cut: its checkpoint's size, and the first index that it lacks. */
  size?: number | undefined;
  from?: number | undefined;
}

interface ReleaseCondition {
  /** Only if this release is the active one: 0 before the first. */
  ifRelease?: number | undefined;
}

interface PublishOptions extends ReleaseCondition {
  /** Throw `tools_removed`, and publish nothing, if the configuration lacks a tool of the active release. */
  keepTools?: boolean | undefined;
}

function ifMatch({ ifRelease }: ReleaseCondition): Record<string, string> | undefined {
  return ifRelease === undefined ? undefined : { "if-match": `"${ifRelease}"` };
}

/** The half of `Countersign` that sets tenants up and looks over them. No call of an agent passes through it. */
export class Administration {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  // Admins

  /**
   * Publishes a configuration, whole or not at all, in place of the active release. A refusal's `problem.errors` lists
   * every fault. Tools that the configuration lacks are removed, and named in `removed_tools` and in a warning.
   *
   * @example
   * await countersign.publish({ tools, policy }, { keepTools: true }); // throws rather than remove a tool
   */
  async publish(configuration: Sent<Configuration>, options: PublishOptions = {}): Promise<Publication> {
    const ifRelease = options.keepTools ? await this.#expectToolsKept(configuration, options) : options.ifRelease;
    const body = configuration?.invariants ? { ...configuration, invariants: undefined } : configuration;
    return this.#connection.send("POST", "/v1/releases", { body, headers: ifMatch({ ifRelease }) });
  }

  /** Returns the release that the publication must replace for the comparison to hold. */
  async #expectToolsKept({ tools }: Sent<Configuration>, { ifRelease }: ReleaseCondition): Promise<number> {
    const active = (await this.listReleases()).items.find(({ active }) => active);
    // The service refuses a list that is missing, and says why.
    if (active && Array.isArray(tools)) {
      const removed = removedTools((await this.getRegistry(active.registry_version)).tools, tools);
      if (removed.length > 0)
        throw new CountersignError("tools_removed", `Nothing was published. ${removalText(removed)}`);
    }
    return ifRelease ?? active?.release ?? 0;
  }

  /** Lists releases, newest first. An auditor's key may too. */
  listReleases(cursor?: string): Promise<Page<Release>> {
    return listPage(this.#connection, "/v1/releases", { cursor });
  }

  /** Makes an earlier release the active one. */
  activateRelease(release: number, condition: ReleaseCondition = {}): Promise<Publication> {
    return this.#connection.send("POST", `/v1/releases/${release}/activate`, { headers: ifMatch(condition) });
  }

  /** The tools of a registry version. Refused with `not_found` before the first release. */
  getRegistry(version: number | "current" = "current"): Promise<RegistryDocument> {
    return this.#connection.send("GET", `/v1/registry/${version}`);
  }

  /** The rules of a policy version. Refused with `not_found` before the first release. */
  getPolicy(version: number | "current" = "current"): Promise<PolicyDocument> {
    return this.#connection.send("GET", `/v1/policies/${version}`);
  }

  /** Makes an API key. The answer is the only time that its credential is shown. */
  createKey(key: Sent<NewKey>): Promise<CreatedKey> {
    return this.#connection.send("POST", "/v1/keys", { body: key });
  }

  /** Lists the live keys, without their credentials. */
  listKeys(cursor?: string): Promise<Page<Key>> {
    return listPage(this.#connection, "/v1/keys", { cursor });
  }

  /** Revokes a key, everywhere from `effective_at`. */
  revokeKey(id: string): Promise<RevokedKey> {
    return this.#connection.send("DELETE", `/v1/keys/${encodeURIComponent(id)}`);
  }

  /** A live key's credential under the new master secret. A `tenant` is named with the root key. */
  reissueKey(id: string, tenant?: string): Promise<CreatedKey> {
    const within = tenant === undefined ? "" : `/tenants/${encodeURIComponent(tenant)}`;
    return this.#connection.send("POST", `/v1${within}/keys/${encodeURIComponent(id)}/reissue`, { repeatable: true });
  }

  /** A webhook's secret and callback's address under the new master secret. */
  reissueWebhook(id: string): Promise<ReissuedWebhook> {
    return this.#connection.send("POST", `/v1/webhooks/${encodeURIComponent(id)}/reissue`, { repeatable: true });
  }

  /** Trusts an OpenID provider. Register the answer's `redirect_uri` with it. */
  createIdentityProvider(provider: Sent<NewIdentityProvider>): Promise<CreatedIdentityProvider> {
    return this.#connection.send("POST", "/v1/identity-providers", { body: provider });
  }

  /** Lists the identity providers, all in one page, without their secrets. */
  listIdentityProviders(): Promise<Page<IdentityProvider>> {
    return listPage(this.#connection, "/v1/identity-providers", {});
  }

  /** Stops trusting a provider, and ends its people's sign-ins. */
  deleteIdentityProvider(id: string): Promise<DeletedIdentityProvider> {
    return this.#connection.send("DELETE", `/v1/identity-providers/${encodeURIComponent(id)}`);
  }

  /** Lists people's live sign-ins, the newest first. */
  listSignIns(query: SignInQuery = {}): Promise<Page<SignIn>> {
    return listPage(this.#connection, "/v1/sign-ins", query);
  }

  /** Ends one sign-in, and the sessions that it opened. */
  endSignIn(id: string): Promise<EndedSignIns> {
    return this.#connection.send("DELETE", `/v1/sign-ins/${encodeURIComponent(id)}`);
  }

  /** Ends all of a person's sign-ins. Only their provider can keep them from signing in again. */
  endSignIns(subject: string): Promise<EndedSignIns> {
    return this.#connection.send("DELETE", withQuery("/v1/sign-ins", { subject }));
  }

  /** Has challenges sent to a URL or to Slack. The answer is the only time that its secret is shown. */
  createWebhook(webhook: Sent<NewWebhook>): Promise<CreatedWebhook> {
    return this.#connection.send("POST", "/v1/webhooks", { body: webhook });
  }

  /** Lists the webhooks, all in one page, without their secrets. */
  listWebhooks(): Promise<Page<Webhook>> {
    return listPage(this.#connection, "/v1/webhooks", {});
  }

  /** Deletes a webhook, with its queue and its log. */
  deleteWebhook(id: string): Promise<DeletedWebhook> {
    return this.#connection.send("DELETE", `/v1/webhooks/${encodeURIComponent(id)}`);
  }

  /** What became of a webhook's messages, newest first. */
  listDeliveries(webhook: string, cursor?: string): Promise<Page<Delivery>> {
    return listPage(this.#connection, `/v1/webhooks/${encodeURIComponent(webhook)}/deliveries`, { cursor });
  }

  getSettings(): Promise<Settings> {
    return this.#connection.send("GET", "/v1/settings");
  }

  /** Changes the settings that are given. Null puts a default back. */
  changeSettings(change: SettingsChange): Promise<ChangedSettings> {
    return this.#connection.send("PATCH", "/v1/settings", { body: change, repeatable: true });
  }

  /** Starts to erase a subject, which cannot be undone. It is finished once `listErasures` no longer has it. */
  eraseSubject(id: string): Promise<Erasure> {
    return this.#connection.send("DELETE", `/v1/subjects/${encodeURIComponent(id)}`, { repeatable: true });
  }

  listErasures(): Promise<Page<Erasure>> {
    return listPage(this.#connection, "/v1/erasures", {});
  }

  /** Stops every call of the tenant, or lets calls through again. */
  setFrozen(frozen: boolean): Promise<FreezeState> {
    return this.#connection.send("PUT", "/v1/freeze", { body: { frozen }, repeatable: true });
  }

  /** Starts to sign authorizations with a new key. */
  rotateSigningKey(): Promise<Rotation> {
    return this.#connection.send("POST", "/v1/signing-keys/rotate");
  }

  /** Tries a call in an imagined session, and gives each rule's and leaf's value. A host's key may too. */
  evaluate(call: Sent<EvaluationRequest>): Promise<Evaluation> {
    return this.#connection.send("POST", "/v1/evaluate", { body: call, repeatable: true });
  }

  /** Closes a session, whichever host opened it. */
  stopSession(id: string): Promise<SessionOverview> {
    return this.#connection.send("POST", `/v1/sessions/${encodeURIComponent(id)}/close`, { repeatable: true });
  }

  // Admins and auditors

  /** Lists sessions, the newest first. One is listed within 30 s of its opening, or 5 s by subject or id. */
  listSessions(query: SessionQuery = {}): Promise<Page<ListedSession>> {
    return listPage(this.#connection, "/v1/sessions", query);
  }

  /** A session's state, delegations and budgets, without its token. */
  getSessionOverview(id: string): Promise<SessionOverview> {
    return this.#connection.send("GET", `/v1/sessions/${encodeURIComponent(id)}/overview`);
  }

  /** The number of the active release, at most a lease old. A host's key may ask too. */
  getActiveRelease(): Promise<ActiveRelease> {
    return this.#connection.send("GET", "/v1/releases/current");
  }

  /** Puts a remote MCP server behind the gateway. */
  createServer(body: Sent<NewServer>): Promise<Server> {
    return this.#connection.send("POST", "/v1/servers", { body });
  }

  listServers(): Promise<ServerPage> {
    return this.#connection.send("GET", "/v1/servers");
  }

  /** Asks the server for its tools, and says how each differs from the active release. */
  getServerDrift(name: string): Promise<ServerDrift> {
    return this.#connection.send("GET", `/v1/servers/${encodeURIComponent(name)}/drift`);
  }

  deleteServer(name: string): Promise<DeletedServer> {
    return this.#connection.send("DELETE", `/v1/servers/${encodeURIComponent(name)}`);
  }

  /** Enrols a passkey for the person whose fresh sign-in this is. */
  enrolPasskey(body: Sent<NewPasskey>): Promise<Passkey> {
    return this.#connection.send("POST", "/v1/passkeys", { body });
  }

  /** A signed-in person's own or, for an admin, those of `subject`. */
  listPasskeys(query: PasskeyQuery = {}): Promise<PasskeyPage> {
    return this.#connection.send("GET", withQuery("/v1/passkeys", query));
  }

  removePasskey(id: string): Promise<Passkey> {
    return this.#connection.send("DELETE", `/v1/passkeys/${encodeURIComponent(id)}`);
  }

  /** What is used of each tenant-wide counter. An auditor's key may too. */
  listCounters(query: CounterQuery = {}): Promise<CounterPage> {
    return this.#connection.send("GET", withQuery("/v1/counters", query));
  }

  /** A link that signs one browser in to the console as this key. An approver's key may too. */
  createSignInLink(): Promise<SignInLink> {
    return this.#connection.send("POST", "/v1/sign-in-links", { repeatable: true });
  }

  // Auditors

  /** How many calls got each outcome over time, and the rules that decided most. */
  getSummary(span?: Span): Promise<Summary> {
    return this.#connection.send("GET", withQuery("/v1/audit/summary", { span }));
  }

  /** Lists audit events, oldest first unless told otherwise. They can be 30 s behind, or 5 s by subject or session. */
  listEvents(query: EventQuery = {}): Promise<EventPage> {
    return listPage(this.#connection, "/v1/audit/events", query);
  }

  /** Lists calls, the newest first, each with who answered it and how it ended. */
  listCalls(query: CallQuery = {}): Promise<Page<LoggedCall>> {
    return listPage(this.#connection, "/v1/audit/calls", query);
  }

  /** A call with its events. */
  getCall(id: string): Promise<CallHistory> {
    return this.#connection.send("GET", `/v1/audit/calls/${encodeURIComponent(id)}`);
  }

  /** The names of the keys with these ids, revoked ones too. */
  listKeyHolders(ids: readonly string[]): Promise<Page<KeyHolder>> {
    return listPage(this.#connection, "/v1/audit/key-holders", { ids: ids.join(",") });
  }

  /** Lists the tenant's logs, all in one page. */
  listLogs(): Promise<Page<Log>> {
    return listPage(this.#connection, "/v1/audit/logs", {});
  }

  /** The key that verifies the tenant's checkpoints. Keep it apart from the service. */
  getAuditKey(): Promise<AuditKey> {
    return this.#connection.send("GET", "/v1/audit/key", { expect: ({ key }) => typeof key === "string" });
  }

  /** A log's latest checkpoint, as a signed note. With no id, that of the first shard's open log. */
  async getCheckpoint(log?: string): Promise<string> {
    return (await this.#download("/v1/audit/checkpoint", NOTE, { log })).text();
  }

  /**
   * A proof that a log holds an event, or that it has only grown. `countersign/audit` checks it.
   *
   * @example
   * const proof = await countersign.getProof(receipt.audit);
   */
  getProof(query: ProofQuery): Promise<Proof> {
    return this.#connection.send("GET", withQuery("/v1/audit/proof", query), {
      expect: ({ hashes }) => Array.isArray(hashes),
    });
  }

  /** The bytes of an export: every log, or one. The timeout covers only its start. */
  async exportLog({ signal, ...query }: ExportOptions = {}): Promise<ReadableStream<Uint8Array>> {
    const { body } = await this.#download("/v1/audit/export", JSON_LINES, { ...query, signal });
    return (body as ReadableStream<Uint8Array>).pipeThrough(new TransformStream(), { signal });
  }

  /** A release's registry and policy, as the line that an export with records has for it. */
  async getReleaseDocuments(release: number): Promise<string> {
    return (await this.#download(`/v1/audit/releases/${release}`, "application/json", {})).text();
  }

  // Keys with the role `records`

  /** Lists the recorded calls with their arguments, filtered as events are. A page may be empty, and have a cursor. */
  listRecords({ repeats, ...query }: EventQuery & { repeats?: boolean | undefined } = {}): Promise<RecordPage> {
    return listPage(this.#connection, "/v1/audit/records", { ...query, repeats: repeats ? "true" : undefined });
  }

  /** The record of the decision at a place in the log, such as `0.0-12`. */
  getRecord(event: string): Promise<RecordLine> {
    return this.#connection.send("GET", `/v1/audit/records/${encodeURIComponent(event)}`);
  }

  /** Lists the records as they were hashed, for a verifier. */
  listRecordTexts(query: EventQuery = {}): Promise<RecordTextPage> {
    return listPage(this.#connection, "/v1/audit/record-texts", query);
  }

  // The root key

  /** Makes a tenant. The answer is the only time that its first admin key is shown. */
  createTenant(tenant: NewTenant): Promise<CreatedTenant> {
    return this.#connection.send("POST", "/v1/tenants", { body: tenant });
  }

  /** Makes another admin key, for a tenant that has lost its own. The tenant's log shows it. */
  createAdminKey(tenant: string): Promise<CreatedKey> {
    return this.#connection.send("POST", `/v1/tenants/${encodeURIComponent(tenant)}/admin-keys`);
  }

  /** Which master secret a tenant is under. */
  getSecretStatus(tenant: string): Promise<SecretStatus> {
    return this.#connection.send("GET", `/v1/tenants/${encodeURIComponent(tenant)}/secret`);
  }

  /** Moves a tenant from the previous master secret to the current one. */
  moveTenant(tenant: string): Promise<MovedTenant> {
    return this.#connection.send("POST", `/v1/tenants/${encodeURIComponent(tenant)}/secret/move`, { repeatable: true });
  }

  /** Lists the service's tenants. */
  listTenants(cursor?: string): Promise<Page<Tenant>> {
    return listPage(this.#connection, "/v1/tenants", { cursor });
  }

  // A person's sign-in

  /** Ends the sign-in whose credential this client holds. */
  signOut(): Promise<EndedSignIns> {
    return this.#connection.send("POST", "/v1/sign-out");
  }

  // Any key

  /** The public keys that verify a tenant's authorization tokens. */
  getJwks(tenant: string): Promise<{ keys: PublicJwk[] }> {
    return this.#connection.send("GET", `/v1/tenants/${encodeURIComponent(tenant)}/jwks.json`);
  }

  #download(path: string, mediaType: string, { log, size, from, signal }: ExportOptions): Promise<Response> {
    const isRaw = ({ ok, headers }: Response) => ok && headers.get("content-type") === mediaType;
    return this.#connection.send("GET", withQuery(path, { log, size, from }), { isRaw, signal, expect: () => false });
  }
}
