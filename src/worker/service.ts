import type { Head } from "../../durable-objects/contract.ts";
import { refusal } from "../../schemas/problems.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import { type Secrets, secretsOf } from "../platform/derived-keys.ts";
import type { Env } from "../platform/env.ts";
import { randomSource } from "../platform/random.ts";
import { GatewayCache } from "./cache/gateway.ts";
import { Heads } from "./cache/heads.ts";
import { Keyrings } from "./cache/keyrings.ts";
import { Releases } from "./cache/releases.ts";
import { SignIns } from "./cache/sign-ins.ts";
import type { Credential } from "./credentials/bearer.ts";
import type { Issued, Issuer, Keyring } from "./credentials/keyring.ts";
import { Refused } from "./http/problem.ts";
import { ProviderCache } from "./people/provider-cache.ts";
import type { Trace } from "./telemetry/trace.ts";

const SECRET_LENGTH = 32;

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
  readonly secrets: Secrets;
  /** Under the current secret. */
  readonly issuer: (tenant: string) => Issuer;
  /** It issues under the secret that made `credential` or, with none, under the one that the tenant is under. */
  readonly keyring: (head: Head, credential?: Issued) => Promise<Keyring>;
  /** What a credential says, if this service made it. */
  readonly credential: (text: string) => Credential | undefined;
  /** Whether this isolate has been shown a credential of the tenant's that a secret in force made. */
  readonly isVouchedFor: (tenant: string) => boolean;
}

/** What outlives a request: the caches, each bounded. Losing them costs time and changes no decision. */
export class Isolate {
  readonly #boundary = new HostCapabilityBoundary();
  readonly #releases = new Releases(this.#boundary);
  readonly #signIns = new SignIns();
  readonly #providers = new ProviderCache();
  readonly #random = randomSource();
  #underSecrets: { keyrings: Keyrings; heads: Heads; gateway: GatewayCache } | undefined;

  serviceFor({ env, waitUntil, baseUrl, trace }: Platform): Service {
    const { ROOT_KEY: rootKey = "", MASTER_SECRET: master = "" } = env;
    if (rootKey.length < SECRET_LENGTH || master.length < SECRET_LENGTH)
      throw notConfigured({ ROOT_KEY: rootKey, MASTER_SECRET: master });
    const secrets = secretsOf(env);
    if (secrets[1] && secrets[1].length < SECRET_LENGTH) throw notConfigured({ PREVIOUS_MASTER_SECRET: secrets[1] });
    const { keyrings, heads, gateway } = this.#cachesUnder(secrets);
    return {
      env,
      waitUntil,
      baseUrl,
      trace,
      rootKey,
      boundary: this.#boundary,
      heads,
      releases: this.#releases,
      signIns: this.#signIns,
      providers: this.#providers,
      gateway,
      random: this.#random,
      secrets,
      issuer: (tenant) => keyrings.issuer(tenant),
      keyring: (head, credential) => keyrings.of(head, credential),
      credential: (text) => keyrings.credential(text),
      isVouchedFor: (tenant) => keyrings.isVouchedFor(tenant),
    };
  }

  /** Cloudflare may keep an isolate running when only a secret has changed. All that rests on the old ones is then dropped. */
  #cachesUnder(secrets: Secrets) {
    if (!this.#underSecrets?.keyrings.areFrom(secrets))
      this.#underSecrets = { keyrings: new Keyrings(secrets), heads: new Heads(), gateway: new GatewayCache() };
    return this.#underSecrets;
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
