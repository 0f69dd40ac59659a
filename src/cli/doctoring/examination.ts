/** One run of `doctor`: its tenant, its keys and its session, and their clean-up. */
import { createHmac, randomUUID } from "node:crypto";
import {
  type ChallengeLink,
  type Configuration,
  Countersign,
  type CreatedKey,
  type HostSession,
  type NewKey,
} from "../../client/index.ts";
import { ignoring } from "../command.ts";
import { Finding, fetchApi } from "./findings.ts";

/** Every run has the same subject, since each subject costs a ledger. */
export const SUBJECT = "doctor";
export const TOOLS = { allowed: "doctor.allowed", confirmed: "doctor.confirmed" };

/** It is published once. A version that changes it must also change the tenant's name. */
export const CONFIGURATION: Configuration = {
  tools: Object.values(TOOLS).map((name) => ({
    name,
    inputSchema: { type: "object", properties: { nonce: { type: "string" } } },
    capabilities: ["data.read"],
    effect: "read",
  })),
  policy: {
    rules: [
      { id: "allow", effect: "allow", tools: ["doctor.*"] },
      { id: "confirm", effect: "confirm", tools: [TOOLS.confirmed] },
    ],
  },
};

/** Whatever a run that was killed leaves behind ends by itself after this long. */
const TTL = "15m";
const RETENTION = "7d";

export class Examination {
  readonly url: string;
  readonly options: { readonly lease: string; readonly wait: number };
  readonly root: Countersign;
  /**
   * Tenants cannot be deleted, so all runs share one. Its name comes from the root key, so no user's tenant has it by
   * chance: to learn whose a tenant is, the root key would first have to make a key in it.
   */
  readonly tenant: string;

  // `enterTenant` sets the clients, and `openSession` the session. A check's `needs` see that they have run.
  admin!: Countersign;
  host!: Countersign;
  approver!: Countersign;
  session!: HostSession;

  /** The id of a key that this run has revoked. */
  revokedKey = "";
  /** How long the session took to open, which is when its ledger may have had to start. */
  openingMs = 0;
  /** The origin that `serve --public-url` names, if the service is examined over loopback. */
  publicOrigin: string | undefined;

  readonly #undo: (() => Promise<unknown>)[] = [];
  #cleaning: Promise<void> | undefined;

  constructor(url: string, rootKey: string, options: Examination["options"]) {
    this.url = url;
    this.options = options;
    this.root = this.#client(rootKey);
    this.tenant = `doctor-${createHmac("sha256", rootKey).update("countersign doctor").digest("hex").slice(0, 12)}`;
  }

  #client(key: string): Countersign {
    return new Countersign({ url: this.url, key, fetch: fetchApi, retries: 1, timeout: 30_000 });
  }

  /** Makes the tenant if there is none, and this run's own keys in it. Runs at the same time share nothing else. */
  async enterTenant(): Promise<void> {
    // A tenant must keep one admin key with no end. That is this first one, whose credential is never kept.
    await this.root.createTenant({ id: this.tenant }).catch(ignoring("tenant_exists"));
    // The key that the root key makes has no end either, so it is only used to make one that has.
    const lasting = await this.#makeKey(() => this.root.createAdminKey(this.tenant));
    const keyFor = (maker: Countersign, fields: Omit<NewKey, "name">) =>
      this.#makeKey(() => maker.createKey({ name: "doctor", ttl: TTL, ...fields }));
    this.admin = this.#client((await keyFor(this.#client(lasting.key), { roles: ["admin", "auditor"] })).key);
    await this.admin.revokeKey(lasting.id);
    this.revokedKey = lasting.id;

    const registry = await this.admin.getRegistry().catch(ignoring("not_found"));
    if (registry?.tools.some(({ name }) => !name.startsWith("doctor."))) {
      throw new Finding(
        `The tenant ${this.tenant} has tools that doctor did not publish, so doctor leaves it alone.`,
        "Activate its first release again. Or change ROOT_KEY, which gives doctor another tenant.",
      );
    }
    if (!registry) {
      await this.admin.changeSettings({ audit_retention: RETENTION });
      await this.admin.publish(CONFIGURATION, { ifRelease: 0 }).catch(ignoring("release_changed"));
    }
    // A key made after the release brings that release to whichever isolate it reaches.
    this.host = this.#client((await keyFor(this.admin, { roles: ["host", "executor"] })).key);
    this.approver = this.#client((await keyFor(this.admin, { roles: ["approver"], principal: SUBJECT })).key);
  }

  async openSession(): Promise<void> {
    const intent = { tools: "*", capabilities: "*", resources: "*" } as const;
    const start = performance.now();
    this.session = await this.#make(
      () => this.host.openSession({ subject: { id: SUBJECT }, intent, ttl: TTL }),
      (session) => session.close(),
    );
    this.openingMs = performance.now() - start;
  }

  /** Opens a challenge. Closing the session cancels it. */
  async ask(): Promise<ChallengeLink> {
    const { challenge, outcome } = await this.session.authorize(TOOLS.confirmed, { nonce: randomUUID() });
    if (!challenge) throw new Finding(`A call that needs a yes got ${outcome}.`);
    return challenge;
  }

  /** Revokes or closes all that this run made, the latest first. Later calls wait for the first. */
  cleanUp(): Promise<void> {
    this.#cleaning ??= (async () => {
      const errors: unknown[] = [];
      for (const undo of this.#undo.toReversed()) await undo().catch((error: unknown) => errors.push(error));
      if (errors.length > 0) throw errors[0];
    })();
    return this.#cleaning;
  }

  /** An admin key revokes itself, and may be gone already. */
  #makeKey(create: () => Promise<CreatedKey>): Promise<CreatedKey> {
    return this.#make(create, ({ id, key, roles }) =>
      (roles.includes("admin") ? this.#client(key) : this.admin)
        .revokeKey(id)
        .catch(ignoring("unauthenticated", "not_found")),
    );
  }

  /** Notes how to undo a thing before its answer comes, since Ctrl-C may come first. */
  #make<Made>(create: () => Promise<Made>, undo: (made: Made) => Promise<unknown>): Promise<Made> {
    if (this.#cleaning) throw new Finding("The run was interrupted.");
    const pending = create();
    this.#undo.push(() => pending.then(undo, () => {}));
    return pending;
  }
}
