import { encode as base64url } from "jose/base64url";
import type { Head, ReleasePointer, SnapshotKind, SnapshotPointer } from "../../../durable-objects/contract.ts";
import type { PolicyDocument, RegistryDocument } from "../../../schemas/configuration.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { HostCapabilityBoundary } from "../../core/boundary.ts";
import { policySnapshot } from "../../core/policy/snapshot.ts";
import { ToolRegistrySnapshot } from "../../core/registry/snapshot.ts";
import { type ActiveRelease, openDraft } from "../../core/release/release.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import { parseIntact } from "../../lang/json/parse.ts";
import { reportFailure } from "../../platform/report.ts";
import { Refused } from "../http/problem.ts";
import { tenantAt } from "../objects.ts";
import type { Platform } from "../service.ts";
import { SharedLoads } from "./shared-loads.ts";

/** In characters of snapshot text. Parsed and compiled, a release takes several times that. Its patterns are kept apart. */
const CAPACITY = 12 * 1024 * 1024;

/** A copy in KV lapses, and a miss puts it back. So KV holds what is in use, and nothing has to clear it. */
const KV_SECONDS = 30 * 24 * 3600;

/** The releases that this isolate decides by. Snapshots never change, so none is ever stale. */
export class Releases {
  readonly #boundary: HostCapabilityBoundary;
  readonly #opened = new BoundedCache<ActiveRelease>(CAPACITY);
  readonly #loads = new SharedLoads<ActiveRelease>();

  constructor(boundary: HostCapabilityBoundary) {
    this.#boundary = boundary;
  }

  /** The head's release. Before a tenant's first, that is one with no tools. */
  async of(platform: Platform, { tenant, release }: Head): Promise<ActiveRelease> {
    if (!release) return openDraft(this.#boundary, { capabilities: [], tools: [], policy: { rules: [] } });
    const key = `${tenant}/${release.registry.digest}/${release.policy.digest}`;
    return this.#opened.get(key) ?? this.#loads.join(platform, key, () => this.#open(platform, tenant, release, key));
  }

  async #open(platform: Platform, tenant: string, release: ReleasePointer, key: string): Promise<ActiveRelease> {
    const [registry, policy] = await Promise.all([
      loadSnapshot(platform, tenant, "registry", release.registry),
      loadSnapshot(platform, tenant, "policy", release.policy),
    ]);
    const opened = {
      registry: new ToolRegistrySnapshot(this.#boundary, parseIntact(registry) as RegistryDocument),
      policy: policySnapshot(this.#boundary, parseIntact(policy) as unknown as PolicyDocument, release.policy.digest),
    };
    return this.#opened.set(key, opened, registry.length + policy.length);
  }
}

/** KV is only a nearby copy. One that is missing, altered or unreachable is replaced from the tenant's object. */
async function loadSnapshot(
  platform: Platform,
  tenant: string,
  kind: SnapshotKind,
  pointer: SnapshotPointer,
): Promise<string> {
  const { env, trace } = platform;
  const key = `v1/${tenant}/${kind}/${pointer.version}`;
  const failed = (error: unknown) => reportFailure("kv.failed", error, { key, trace_id: trace?.id });

  const copy = await env.SNAPSHOTS.get(key).catch(failed);
  if (copy && (await digestOf(copy)) === pointer.digest) return copy;

  const text = await tenantAt(platform, tenant).snapshot(kind, pointer.version);
  if (text === undefined || (await digestOf(text)) !== pointer.digest) {
    throw new Refused(refusal("unavailable", `The tenant's ${kind} could not be loaded.`));
  }
  const putBack = async () => {
    if (await tenantAt(platform, tenant).claimCopy(kind, pointer.version))
      await env.SNAPSHOTS.put(key, text, { expirationTtl: KV_SECONDS }).catch(failed);
  };
  // A tenant that does not answer has been reported.
  platform.waitUntil(putBack().catch(() => {}));
  return text;
}

/** WebCrypto hashes megabytes many times faster than the core's synchronous hash, above all in a cold isolate. */
async function digestOf(text: string): Promise<string> {
  return base64url(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))));
}
