import { allKeys, type Head, KNOWS_MOVES } from "../../../durable-objects/contract.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { underKnownSecret } from "../credentials/tenant-secret.ts";
import { mayBeTenant } from "../directory.ts";
import { tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { SharedLoads } from "./shared-loads.ts";

/** A head, and the time until which it may be believed. */
export interface Lease {
  readonly head: Head;
  readonly endsAt: number;
}

const CAPACITY = 10_000;
const KEY_BYTES_PER_WEIGHT = 8192;

/** A head weighs one, and one more for each of its keys, grants and webhooks. Long keys and providers weigh by their size. */
function weightOf({ keys, grants, webhooks, providers = [], servers = [] }: Head): number {
  const bySize = Math.ceil(jsonBytes([...keys.values(), ...providers, ...servers]) / KEY_BYTES_PER_WEIGHT);
  return 1 + Math.max(keys.size, bySize) + grants.length + webhooks.length;
}

/** The tenants' heads, each kept for its lease. A head past its lease is never used, even if no other can be had. */
export class Heads {
  readonly #leases = new BoundedCache<Lease>(CAPACITY);
  readonly #loads = new SharedLoads<Lease | undefined>();

  /** A head at `revision` or later, if the tenant exists. It is refreshed ahead of its end, off the path of calls. */
  async get(service: Service, tenant: string, revision = 0): Promise<Lease | undefined> {
    const usable = (lease: Lease | undefined): lease is Lease =>
      lease !== undefined && lease.head.revision >= revision && Date.now() < lease.endsAt;
    const shared = () => this.#loads.join(service, tenant, () => this.fetch(service, tenant));

    const cached = this.#leases.get(tenant);
    if (usable(cached)) {
      if (Date.now() >= cached.endsAt - cached.head.leaseMs / 2) void shared();
      return cached;
    }
    // A load that was already under way may have read the head before the revision that is needed.
    const joined = await shared();
    return joined === undefined || usable(joined) ? joined : this.fetch(service, tenant);
  }

  /** To be asked first of an id that no credential vouches for, or anyone could have objects made. */
  async mayExist(service: Service, tenant: string): Promise<boolean> {
    return this.#leases.get(tenant) !== undefined || mayBeTenant(service, tenant);
  }

  async fetch(service: Service, tenant: string): Promise<Lease | undefined> {
    const askedAt = Date.now();
    const head = await tenantAt(service, tenant).head(KNOWS_MOVES);
    return head && this.install(await underKnownSecret(service, head), askedAt);
  }

  /** The lease runs from when the head was asked for, so a slow answer cannot stretch it. */
  install(sent: Head, askedAt: number): Lease {
    const head = { ...sent, keys: allKeys(sent) };
    const lease = { head, endsAt: askedAt + head.leaseMs };
    const cached = this.#leases.get(head.tenant);
    const overtaken = cached && cached.head.revision > head.revision && Date.now() < cached.endsAt;
    return overtaken ? cached : this.#leases.set(head.tenant, lease, weightOf(head));
  }
}
