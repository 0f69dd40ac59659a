/** Objects cannot be listed, and asking for one makes it. So KV keeps a directory of tenants. No decision reads it. */
import type { Head } from "../../durable-objects/contract.ts";
import type { Tenant } from "../../schemas/tenants.ts";
import { reportFailure } from "../platform/report.ts";
import type { Platform } from "./service.ts";

const PREFIX = "v1-tenants/";

/** Puts a tenant in, unless it is there. Every change to a tenant does this, so an entry that was lost comes back. */
export async function enterTenant({ env }: Platform, { tenant: id, keys }: Head): Promise<void> {
  try {
    if ((await env.SNAPSHOTS.get(PREFIX + id)) !== null) return;
    const [created_at] = Array.from(keys.values(), (key) => key.created_at).sort();
    await env.SNAPSHOTS.put(PREFIX + id, "", { metadata: { id, created_at } });
  } catch (error) {
    reportFailure("kv.failed", error);
  }
}

/** While KV is down, any id may be a tenant's. */
export async function mayBeTenant({ env }: Platform, id: string): Promise<boolean> {
  return (await env.SNAPSHOTS.get(PREFIX + id).catch((error) => reportFailure("kv.failed", error))) !== null;
}

export async function listTenants({ env }: Platform, cursor: string | undefined) {
  const listed = await env.SNAPSHOTS.list<Tenant>({ prefix: PREFIX, cursor });
  return {
    items: listed.keys.flatMap(({ metadata }) => metadata ?? []),
    cursor: listed.list_complete ? undefined : listed.cursor,
  };
}
