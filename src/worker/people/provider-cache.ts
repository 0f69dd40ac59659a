/** What an isolate knows of OpenID providers. The code that fills it is loaded only when a person signs in. */
import type { JSONWebKeySet } from "jose";
import type { AuthorizationServer } from "oauth4webapi";
import { LIMITS } from "../../../schemas/limits.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { SharedLoads } from "../cache/shared-loads.ts";
import type { Platform } from "../service.ts";

/** What a provider publishes. */
export interface Published {
  readonly metadata: AuthorizationServer;
  readonly jwks: JSONWebKeySet;
}

interface Entry {
  readonly published?: Published;
  readonly fetchedAt: number;
  /** The times of the latest requests to the provider, whatever came of them. */
  readonly attempts: readonly number[];
}

const BYTES_KEPT = 4 * 1024 * 1024;
const ENTRY_BYTES = 200;
const REFRESH_MS = 5 * 60_000;
const RETRY_MS = 60_000;
const ATTEMPTS_WINDOW_MS = 10_000;

export class ProviderCache {
  readonly #entries = new BoundedCache<Entry>(BYTES_KEPT);
  readonly #loads = new SharedLoads<Published>();

  /** A recent copy. An older one serves only through a short outage. */
  async get(platform: Platform, id: string, load: () => Promise<Published>): Promise<Published | undefined> {
    const { published, fetchedAt = 0, attempts = [] } = this.#entries.get(id) ?? {};
    const age = Date.now() - fetchedAt;
    if (!published || age >= LIMITS.provider_keys_seconds * 1000) return this.refresh(platform, id, load);
    // A provider that hangs holds up a request now and then, and not each one.
    if (age < REFRESH_MS || Date.now() < (attempts.at(-1) ?? 0) + RETRY_MS) return published;
    return (await this.refresh(platform, id, load).catch(() => undefined)) ?? published;
  }

  /** Gives nothing if the provider has been asked too often: anyone can send a token that names an unknown key. */
  async refresh(platform: Platform, id: string, load: () => Promise<Published>): Promise<Published | undefined> {
    const askedAt = Date.now();
    const attempts = () => (this.#entries.get(id)?.attempts ?? []).filter((at) => at > askedAt - ATTEMPTS_WINDOW_MS);
    if (attempts().length >= LIMITS.provider_fetches) return undefined;
    return this.#loads.join(platform, id, async () => {
      this.#keep(id, { fetchedAt: 0, ...this.#entries.get(id), attempts: [...attempts(), askedAt] });
      const published = await load();
      this.#keep(id, { published, fetchedAt: askedAt, attempts: attempts() });
      return published;
    });
  }

  #keep(id: string, entry: Entry): void {
    this.#entries.set(id, entry, ENTRY_BYTES + jsonBytes(entry.published ?? null));
  }
}
