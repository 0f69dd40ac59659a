/** The leases that a host holds, by their sessions' tokens. */
import type { Dispute, LocalAnswer } from "../../schemas/backlog.ts";
import type { WireCall } from "../client/session.ts";
import { HostCapabilityBoundary } from "../core/boundary.ts";
import { BoundedCache } from "../lang/bounded-cache.ts";
import { type DecidedRead, type HeldRelease, Lease, now, openRelease } from "./lease.ts";

/** Past this the oldest session is forgotten, and asks the service again. */
export const KEPT_SESSIONS = 4096;

interface Holder {
  lease?: Lease | undefined;
  release?: HeldRelease | undefined;
  /** The number of the latest request that was answered. An earlier one's lease is not taken after it. */
  lastAnswered: number;
  /** How much its reads have used up, of all its leases together. */
  spent: number;
}

interface LeaseRequest {
  /** The digest of the release that need not be sent. */
  readonly holds: string | undefined;
  /** An answer with no lease ends the one that was held. */
  onAnswer(answer: LocalAnswer | undefined, token: string): void;
}

export class Leases {
  readonly #boundary = new HostCapabilityBoundary();
  readonly #holders = new BoundedCache<Holder>(KEPT_SESSIONS);
  readonly #onDispute: ((dispute: Dispute) => unknown) | undefined;
  #latest: HeldRelease | undefined;
  #requests = 0;

  constructor(onDispute: ((dispute: Dispute) => unknown) | undefined) {
    this.#onDispute = onDispute;
  }

  /** Never for a delegation's token, since only a host's own session decides locally. */
  wantsLease(token: string): boolean {
    return (this.#holders.get(token)?.lastAnswered ?? Infinity) < Infinity;
  }

  /** Starts a request that carries all of a token's unreported reads. With no token, it opens a session. */
  ask(asker?: string): LeaseRequest {
    const known = asker === undefined ? undefined : this.#holderOf(asker);
    const [number, askedAt, held, reported] = [
      ++this.#requests,
      now(),
      known?.release ?? this.#latest,
      known?.spent ?? 0,
    ];
    const onAnswer: LeaseRequest["onAnswer"] = ({ lease, disputes = [] } = {}, token) => {
      // A callback that throws must not fail the call that carried the reads.
      for (const dispute of disputes) Promise.resolve(dispute).then(this.#onDispute).catch(console.error);
      const holder = known ?? this.#holderOf(token);
      if (number < holder.lastAnswered) return;
      Object.assign(holder, { lastAnswered: number, lease: undefined });
      if (!lease) return;
      try {
        const same = [held, this.#latest].find((each) => each?.digest === lease.digest);
        const release = same ?? openRelease(this.#boundary, lease);
        this.#latest = holder.release = release;
        holder.lease = new Lease(this.#boundary, lease, release, askedAt, holder.spent - reported);
      } catch {
        // A later version wrote what this one cannot read, so the service decides.
      }
    };
    return { holds: held?.digest, onAnswer };
  }

  decide(token: string, call: WireCall, isDryRun: boolean): DecidedRead | undefined {
    const holder = this.#holderOf(token);
    const read = holder.lease?.decide(call, isDryRun);
    if (read && !isDryRun) holder.spent += read.cost;
    return read;
  }

  /** Takes no more leases for this token. */
  stop(token: string): void {
    Object.assign(this.#holderOf(token), { lastAnswered: Infinity, lease: undefined });
  }

  #holderOf(token: string): Holder {
    return this.#holders.get(token) ?? this.#holders.set(token, { lastAnswered: 0, spent: 0 });
  }
}
