/** Who calls a gateway, and in which session. Their token is read here, and goes no further. */
import { homeOf, NO_SERVER, type ServerRecord } from "../../../durable-objects/contract.ts";
import { addressOf } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { refusal } from "../../../schemas/problems.ts";
import { EVERYTHING } from "../../../schemas/scope.ts";
import { checkClaimsSize } from "../../core/authority/claims.ts";
import { coversName } from "../../core/authority/scope.ts";
import type { SessionCredential } from "../credentials/bearer.ts";
import { admit, areLive, bearerOf, type Caller, ceilingsOf } from "../credentials/caller.ts";
import { Refused, unauthenticated } from "../http/problem.ts";
import { ledgerAt, withCurrentHead } from "../objects.ts";
import type { Service } from "../service.ts";
import { gatewayPath, headWith, serverIn } from "./servers.ts";

/** A key that a provider withdraws is then noticed soon, however long its tokens were to last. */
const TOKEN_CHECK_MS = 60_000;

const NO_PROVIDER =
  "This tenant has no identity provider to sign in with. Add one, or send a token from POST /v1/sessions as `Authorization: Bearer <token>`.";

export class Access {
  readonly tenant: string;
  readonly name: string;
  /** When the caller's token ends. */
  endsAt = 0;
  readonly #service: Service;
  readonly #bearer: string;
  /** The caller's own session token, if that is what they sent. */
  readonly #token: SessionCredential | undefined;
  #session!: SessionCredential;
  #server!: ServerRecord;

  private constructor(service: Service, tenant: string, name: string, bearer: string) {
    const credential = service.credential(bearer);
    if (credential && (credential.kind !== "session" || credential.tenant !== tenant))
      throw unauthenticated("The gateway takes one of this tenant's session tokens, or an access token, and no key.");
    [this.#service, this.tenant, this.name, this.#bearer, this.#token] = [service, tenant, name, bearer, credential];
  }

  static async of(service: Service, tenant: string, name: string, request: Request): Promise<Access> {
    const head = await headWith(service, tenant, name);
    const server = head && serverIn(head, name);
    if (!server) throw new Refused(NO_SERVER);
    if (!head.providers?.length && !request.headers.has("Authorization")) throw unauthenticated(NO_PROVIDER);
    const access = new Access(service, tenant, name, bearerOf(request));
    access.#server = server;
    await access.#identify(false);
    if (Date.now() >= access.endsAt) throw unauthenticated("The token has expired.");
    return access;
  }

  get server(): ServerRecord {
    return this.#server;
  }

  get session(): SessionCredential {
    return this.#session;
  }

  /** The origins whose pages may use the token. A provider's token names none. */
  get origins(): readonly string[] {
    return this.#token?.claims.origins ?? [];
  }

  /**
   * What a connection or a note belongs to. For a person that is their ledger, which outlives each of their sessions.
   */
  get owner(): string {
    return this.#token?.id ?? addressOf(this.#session.id);
  }

  /** The caller under the tenant's head as it is now. It throws once the credential or the server has gone. */
  async caller(): Promise<Caller> {
    const caller = await admit(this.#service, this.#session, ["session"]);
    if (serverIn(caller.head, this.name)?.created_at !== this.#server.created_at) throw new Refused(NO_SERVER);
    if (!areLive(caller, this.#session.keys))
      throw unauthenticated("What this token came from has expired or been revoked.");
    return caller;
  }

  /**
   * Runs an operation on the session. If the session `hasEnded` and is a person's, the operation runs again on their
   * next session.
   */
  async run<T>(operation: (caller: Caller) => Promise<T>, hasEnded: (result: T) => boolean = () => false): Promise<T> {
    const service = this.#service;
    const attempt = () =>
      withCurrentHead(
        async () => operation(await this.caller()),
        () => service.heads.fetch(service, this.tenant),
      );
    const result = await attempt();
    if (this.#token || !hasEnded(result)) return result;
    await this.#identify(true);
    return attempt();
  }

  /** Whether the session's intent, its delegations and its keys' ceilings all take in a tool's name. */
  reaches(caller: Caller, tool: string): boolean {
    const { claims, delegations = [], keys } = this.#session;
    const ceilings = ceilingsOf(caller, keys);
    return [claims.intent, ...delegations.map(({ scope }) => scope), ...ceilings].every(({ tools }) =>
      coversName(tools, tool),
    );
  }

  async #identify(isFresh: boolean): Promise<void> {
    const { people } = this.#service.gateway;
    const url = this.#service.baseUrl() + gatewayPath(this.tenant, this.name);
    const key = `${url} ${this.#server.created_at} ${this.#bearer}`;
    const known = isFresh || this.#token ? undefined : people.get(key);
    const { session, endsAt } = this.#token
      ? { session: this.#token, endsAt: this.#token.expiresAt }
      : known && Date.now() < known.until
        ? known
        : await this.#prove(url).then((proved) => people.set(key, proved, 2 * key.length));
    [this.#session, this.endsAt] = [session, endsAt];
  }

  async #prove(url: string) {
    const [service, tenant] = [this.#service, this.tenant];
    const leased = async () => {
      const lease = await service.heads.get(service, tenant);
      if (!lease) throw new Refused(NO_SERVER);
      return lease;
    };
    const { provenBy } = await import("../people/tokens.ts");
    const audiences = [url, ...(this.#server.audience ? [this.#server.audience] : [])];
    const { provider, subject, groups, expiresAt } = await provenBy(
      service,
      (await leased()).head,
      this.#bearer,
      audiences,
    );

    const request = {
      subject: { id: subject, groups: groups.toSorted() },
      intent: EVERYTHING,
      ttl: `${LIMITS.session_seconds}s`,
    };
    const oversized = checkClaimsSize(request);
    if (oversized) throw new Refused(refusal("forbidden", oversized.detail));
    const follow = async () => {
      const lease = await leased();
      const keyring = await service.keyring(lease.head);
      const owner = { ...homeOf(lease.head), subject, address: keyring.addressOf(subject) };
      return ledgerAt(service, lease, owner.address).followPerson(owner, {
        request,
        key: provider,
        verifiedBy: provider,
        pins: [],
      });
    };
    const {
      id,
      generation,
      expiresAt: sessionEnd,
      record,
    } = await withCurrentHead(follow, () => service.heads.fetch(service, tenant));
    const session: SessionCredential = { ...record, kind: "session", tenant, id, generation, expiresAt: sessionEnd };
    return { session, endsAt: expiresAt, until: Math.min(expiresAt, Date.now() + TOKEN_CHECK_MS) };
  }
}
