import { refusal } from "../../schemas/problems.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import { BoundedCache } from "../lang/bounded-cache.ts";
import type { Env } from "../platform/env.ts";
import { randomSource } from "../platform/random.ts";
import { GatewayCache } from "./cache/gateway.ts";
import { Heads } from "./cache/heads.ts";
import { Releases } from "./cache/releases.ts";
import { SignIns } from "./cache/sign-ins.ts";
import { type Credential, readCredential } from "./credentials/bearer.ts";
import { Keyring } from "./credentials/keyring.ts";
import { Refused } from "./http/problem.ts";
import { ProviderCache } from "./people/provider-cache.ts";
import type { Trace } from "./telemetry/trace.ts";

const SECRET_LENGTH = 32;
const KEYRINGS_KEPT = 1000;
const CREDENTIAL_CHARACTERS_KEPT = 2 * 1024 * 1024;

/** The platform, as one request has it. */
export interface Platform {
  readonly env: Env;
  /** Keeps work going after the response, and alive for other requests that have come to wait for it. */
  readonly waitUntil: (work: Promise<unknown>) => void;
  /** Where the API is, as this request reached it, with no slash at the end. */
  readonly baseUrl: () => string;
  /** Absent unless requests are logged or spans are exported. */
  readonly trace: Trace | undefined;
}

/** All that a route works with. */
export interface Service extends Platform {
  readonly rootKey: string;
  readonly boundary: HostCapabilityBoundary;
  readonly heads: Heads;
  readonly releases: Releases;
  readonly signIns: SignIns;
  readonly providers: ProviderCache;
  readonly gateway: GatewayCache;
  /** Random hex digits. */
  readonly random: (digits: number) => string;
  readonly keyring: (tenant: string) => Keyring;
  /** What a credential says, if this service made it. */
  readonly credential: (text: string) => Credential | undefined;
}

/** What outlives a request: the caches, each bounded. Losing them costs time and changes no decision. */
export class Isolate {
  readonly #boundary = new HostCapabilityBoundary();
  readonly #heads = new Heads();
  readonly #releases = new Releases(this.#boundary);
  readonly #signIns = new SignIns();
  readonly #gateway = new GatewayCache();
  readonly #providers = new ProviderCache();
  readonly #random = randomSource();
  readonly #keyrings = new BoundedCache<Keyring>(KEYRINGS_KEPT);
  /** Only those whose MAC was right. Whether one is still live is asked afresh each time. */
  readonly #credentials = new BoundedCache<{ credential: Credential; keyring: Keyring }>(CREDENTIAL_CHARACTERS_KEPT);

  serviceFor({ env, waitUntil, baseUrl, trace }: Platform): Service {
    const { ROOT_KEY: rootKey = "", MASTER_SECRET: master = "" } = env;
    if (rootKey.length < SECRET_LENGTH || master.length < SECRET_LENGTH)
      throw notConfigured({ ROOT_KEY: rootKey, MASTER_SECRET: master });
    return {
      env,
      waitUntil,
      baseUrl,
      trace,
      rootKey,
      boundary: this.#boundary,
      heads: this.#heads,
      releases: this.#releases,
      signIns: this.#signIns,
      providers: this.#providers,
      gateway: this.#gateway,
      random: this.#random,
      keyring: (tenant) => this.#keyring(master, tenant),
      credential: (text) => this.#credential(master, text),
    };
  }

  #keyring(master: string, tenant: string): Keyring {
    // Cloudflare may keep an isolate running when only a secret has changed.
    const cached = this.#keyrings.get(tenant);
    return cached?.isFrom(master) ? cached : this.#keyrings.set(tenant, new Keyring(master, tenant));
  }

  #credential(master: string, text: string): Credential | undefined {
    const cached = this.#credentials.get(text);
    if (cached?.keyring.isFrom(master)) return cached.credential;
    // A token may be a slice of a request's body, all of which the cache would then keep alive.
    const copy = structuredClone(text);
    const credential = readCredential(copy, (tenant) => this.#keyring(master, tenant));
    if (credential)
      this.#credentials.set(copy, { credential, keyring: this.#keyring(master, credential.tenant) }, text.length);
    return credential;
  }
}

function notConfigured(secrets: Record<string, string>): Refused {
  const faults = Object.entries(secrets)
    .filter(([, value]) => value.length < SECRET_LENGTH)
    .map(([name, value]) => `${name} is ${value ? "too short" : "not set"}: run \`wrangler secret put ${name}\`.`);
  return new Refused(
    refusal("not_configured", `${faults.join(" ")} A secret needs ${SECRET_LENGTH} random characters or more.`),
  );
}
