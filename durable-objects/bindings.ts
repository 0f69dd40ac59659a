import type { NewTenant } from "../schemas/tenants.ts";
import { type LogPlace, logId } from "../src/core/audit/logs.ts";
import type { AuditLog } from "./audit-log/audit-log.ts";
import type { Inbox } from "./inbox/inbox.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { Tenant } from "./tenant/tenant.ts";

/** The Worker's bindings, as wrangler.toml declares them. */
export interface Env {
  readonly TENANT: DurableObjectNamespace;
  readonly LEDGER: DurableObjectNamespace;
  readonly AUDIT_LOG: DurableObjectNamespace;
  readonly INBOX: DurableObjectNamespace;
  readonly SNAPSHOTS: KVNamespace;
  readonly ROOT_KEY?: string;
  readonly MASTER_SECRET?: string;
  /** Lets webhooks go to loopback. Only `countersign serve` and the tests bind it. */
  readonly LOOPBACK_WEBHOOKS?: boolean;
  readonly COUNTERSIGN_LOG?: string;
  readonly OTEL_EXPORTER_OTLP_ENDPOINT?: string;
  readonly OTEL_EXPORTER_OTLP_HEADERS?: string;
  readonly OTEL_SERVICE_NAME?: string;
}

export function masterSecretOf({ MASTER_SECRET: master }: Env): string {
  if (!master) throw new Error("MASTER_SECRET is not set.");
  return master;
}

/** Whose data an object holds, where that must stay, and over how many shards its events are spread. None ever changes. */
export interface Home {
  readonly tenant: string;
  readonly jurisdiction?: NewTenant["jurisdiction"];
  readonly shards: number;
}

/** A home alone, out of anything that holds one. */
export function homeOf({ tenant, jurisdiction, shards }: Home): Home {
  return { tenant, jurisdiction, shards };
}

/** An object's methods, called over RPC. The runtime's own stub type cannot follow recursive JSON. */
export type Remote<T> = {
  [Method in keyof T]: T[Method] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** A tenant's object is found before its jurisdiction is known, so it has none. It holds nothing about subjects. */
export function tenantOf(env: Env, tenant: string): Remote<Tenant> {
  return stub(env.TENANT, {}, tenant);
}

export function ledgerOf(env: Env, home: Home, address: string): Remote<Ledger> {
  return stub(env.LEDGER, home, `${home.tenant}/${address}`);
}

export function logOf(env: Env, home: Home, place: LogPlace): Remote<AuditLog> {
  return stub(env.AUDIT_LOG, home, `${home.tenant}/${logId(place)}`);
}

export function inboxOf(env: Env, home: Home): Remote<Inbox> {
  return stub(env.INBOX, home, home.tenant);
}

function stub<T>(namespace: DurableObjectNamespace, { jurisdiction }: Partial<Home>, name: string): Remote<T> {
  return (jurisdiction ? namespace.jurisdiction(jurisdiction) : namespace).getByName(name) as unknown as Remote<T>;
}
