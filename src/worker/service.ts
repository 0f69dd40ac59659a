import type { Env } from "../../durable-objects/bindings.ts";
import { refusal } from "../../schemas/problems.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import { BoundedCache } from "./cache/bounded.ts";
import { Heads } from "./cache/heads.ts";
import { Releases } from "./cache/releases.ts";
import { Keyring } from "./credentials/keyring.ts";
import { Refused } from "./http/problem.ts";

const SECRET_LENGTH = 32;
const KEYRINGS_KEPT = 1000;

/** The platform, as one request has it. */
export interface Platform {
  readonly env: Env;
  /** Keeps work going after the response, and alive for other requests that have come to wait for it. */
  readonly waitUntil: (work: Promise<unknown>) => void;
}

/** All that a route works with. */
export interface Service extends Platform {
  readonly rootKey: string;
  readonly boundary: HostCapabilityBoundary;
  readonly heads: Heads;
  readonly releases: Releases;
  readonly keyring: (tenant: string) => Keyring;
}

/** What outlives a request: the caches, each bounded. Losing them costs time and changes no decision. */
export class Isolate {
  readonly #boundary = new HostCapabilityBoundary();
  readonly #heads = new Heads();
  readonly #releases = new Releases(this.#boundary);
  readonly #keyrings = new BoundedCache<Keyring>(KEYRINGS_KEPT);

  serviceFor(env: Env, context: Pick<Platform, "waitUntil">): Service {
    const { ROOT_KEY: rootKey = "", MASTER_SECRET: master = "" } = env;
    if (rootKey.length < SECRET_LENGTH || master.length < SECRET_LENGTH)
      throw notConfigured({ ROOT_KEY: rootKey, MASTER_SECRET: master });
    return {
      env,
      waitUntil: (work) => context.waitUntil(work),
      rootKey,
      boundary: this.#boundary,
      heads: this.#heads,
      releases: this.#releases,
      keyring: (tenant) => {
        // Cloudflare may keep an isolate running when only a secret has changed.
        const cached = this.#keyrings.get(tenant);
        return cached?.isFrom(master) ? cached : this.#keyrings.set(tenant, new Keyring(master, tenant));
      },
    };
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
