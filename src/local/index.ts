/** `countersign/local`: reads that a host decides in its own process, under a lease from the service. */
import type { Dispute, LocalAnswer } from "../../schemas/backlog.ts";
import type { LeaseRequest, LocalReads } from "../client/backlog.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import { BoundedCache } from "../lang/bounded-cache.ts";
import { reasonOf } from "../lang/reason.ts";
import { type HeldRelease, Lease, now, openRelease } from "./lease.ts";

export type { Dispute, LocalReads };

export interface LocalReadsOptions {
  /** Called for each read that has run, and that the service would not have let this host decide. The log flags it too. */
  onDispute?: ((dispute: Dispute) => void) | undefined;
}

/** Past these the oldest is forgotten. Such a session asks the service again, and such a call id may be used again. */
const KEPT_SESSIONS = 4096;
const KEPT_CALL_IDS = 256;

/** What is known of one session's token. */
interface Holder {
  lease?: Lease | undefined;
  release?: HeldRelease | undefined;
  /** The number of the latest request that was answered. An earlier one's lease is not taken after it. */
  heard: number;
  /** How much its reads have used up, of all its leases together. */
  spent: number;
  readonly callIds: Set<unknown>;
}

/**
 * Lets a `Countersign` decide the reads that the policy lists under `local` without waiting for the service, which
 * records them afterwards. docs/local-reads.md says what that gives up.
 *
 * @example
 * const countersign = new Countersign({ url, key, local: localReads() });
 */
export function localReads({ onDispute }: LocalReadsOptions = {}): LocalReads {
  const boundary = new HostCapabilityBoundary();
  const holders = new BoundedCache<Holder>(KEPT_SESSIONS);
  const holderOf = (token: string) =>
    holders.get(token) ?? holders.set(token, { heard: 0, spent: 0, callIds: new Set() });
  let latest: HeldRelease | undefined;
  let requests = 0;

  function ask(token?: string): LeaseRequest | undefined {
    // A delegation's token has no holder, since only a host's own session decides locally.
    const known = token === undefined ? undefined : holders.get(token);
    if (token !== undefined && !known) return undefined;
    const [number, askedAt, held, reported] = [++requests, now(), known?.release ?? latest, known?.spent ?? 0];

    function hear(answer: LocalAnswer | undefined, token: string): void {
      const { lease, disputes = [] } = answer ?? {};
      // A callback that throws must not fail the call that carried the reads.
      if (onDispute) for (const dispute of disputes) void (async () => onDispute(dispute))().catch(console.error);
      const holder = known ?? holderOf(token);
      if (number < holder.heard) return;
      Object.assign(holder, { heard: number, lease: undefined });
      if (!lease) return;
      try {
        const release = [held, latest].find((each) => each?.digest === lease.digest) ?? openRelease(boundary, lease);
        latest = holder.release = release;
        holder.lease = new Lease(boundary, lease, release, askedAt, holder.spent - reported);
      } catch {
        // A later version wrote what this one cannot read, so the service decides.
      }
    }
    return { holds: held?.digest, hear };
  }

  return {
    ask,
    decide(token, call, isDryRun) {
      const holder = holderOf(token);
      const { lease, callIds } = holder;
      // Only the service knows what became of a call that was made before.
      const isNew = !callIds.has(call.call_id);
      if (!isDryRun && callIds.add(call.call_id).size > KEPT_CALL_IDS) callIds.delete(callIds.keys().next().value);
      const read = isNew ? lease?.decide(call, isDryRun) : undefined;
      if (read && !isDryRun) holder.spent += read.cost;
      return read;
    },
    stop(token) {
      Object.assign(holderOf(token), { heard: Infinity, lease: undefined });
    },
    lose(count, error) {
      if (count > 0)
        console.error(`Countersign did not record ${count} of the reads that ran locally. ${reasonOf(error)}`);
    },
  };
}
