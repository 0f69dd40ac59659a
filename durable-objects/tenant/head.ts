import type { Grant } from "../../schemas/grants.ts";
import type { Key, NewTenant } from "../../schemas/tenants.ts";
import type { WebhookRecord } from "./webhooks.ts";

/** A snapshot's version, and the digest of its text, against which any copy is checked. */
export interface SnapshotPointer {
  readonly version: number;
  readonly digest: string;
}

export interface ReleasePointer {
  readonly number: number;
  readonly registry: SnapshotPointer;
  readonly policy: SnapshotPointer;
}

/** The tenant's one row of state. */
export interface TenantState {
  readonly v: 1;
  readonly tenant: string;
  /** Rises with every change, so that anyone who has seen a later head can refuse an earlier one. */
  readonly revision: number;
  readonly leaseMs: number;
  readonly jurisdiction?: NewTenant["jurisdiction"];
  readonly shards: number;
  readonly approvalUrl?: string | undefined;
  /** From its first webhook on, the inbox is told of the tenant's changes. */
  readonly hadWebhooks?: boolean;
  readonly frozen: boolean;
  readonly signing: {
    readonly generation: number;
    /** Earlier keys, each good until the last token that it can have signed has expired. */
    readonly retired: readonly { readonly generation: number; readonly until: number }[];
  };
  readonly release?: ReleasePointer | undefined;
  /** The highest numbers given out, which are never used again. */
  readonly latest: { readonly release: number; readonly registry: number; readonly policy: number };
}

/** All that a Worker needs to know about a tenant to decide its calls. A Worker keeps it for `leaseMs` at most. */
export interface Head extends TenantState {
  /** The live keys, by id. */
  readonly keys: ReadonlyMap<string, Key>;
  readonly grants: readonly Grant[];
  readonly webhooks: readonly WebhookRecord[];
}

/** The generations whose signatures count at `now`, the newest first. */
export function liveGenerations({ signing }: TenantState, now: number): number[] {
  return [
    signing.generation,
    ...signing.retired.filter(({ until }) => now < until).map(({ generation }) => generation),
  ];
}
