import type { Grant } from "../../../schemas/grants.ts";
import type { SessionID } from "../../../schemas/ids.ts";
import type { ApprovalChallenge } from "../approval/challenge.ts";
import { accumulate } from "../authority/influence.ts";
import type { Meter, PostedCharge } from "../policy/counters.ts";
import type { CallRecord, Session, View, Write } from "./view.ts";

/** By series, and then by the start of the bucket. */
export type Tallies = Map<string, Map<number, { amount: bigint; lastAt: number }>>;

/** One subject's state in memory, for deciding with no ledger. It has no delegations, and only the grants it is given. */
export class MemoryState {
  readonly sessions = new Map<SessionID, Session>();
  readonly calls = new Map<string, CallRecord>();
  readonly challenges = new Set<ApprovalChallenge>();
  readonly #grants: readonly Grant[];
  readonly #ownTallies: Tallies = new Map();
  readonly #tenantTallies: Tallies;

  constructor(grants: readonly Grant[], tenantTallies: Tallies = new Map()) {
    this.#grants = grants;
    this.#tenantTallies = tenantTallies;
  }

  viewAt(now: number): View {
    const challengesOf = (session: SessionID) => [...this.challenges].filter((c) => c.terms.session_id === session);
    return {
      session: (id) => this.sessions.get(id),
      isLive: () => false,
      call: (key) => this.calls.get(key),
      total: (meter) => this.#total(meter, now),
      grants: () => this.#grants,
      grant: (id) => this.#grants.find((grant) => grant.id === id),
      challenges: (session, digest) => challengesOf(session).filter(({ terms }) => terms.request_digest === digest),
      countOpenChallenges: (session) => challengesOf(session).length,
      editsTo: (session, { hidden, shown }) =>
        challengesOf(session).filter(({ editable, edit }) => editable?.hidden === hidden && edit?.shown === shown),
      edited: (id) => [...this.challenges].find(({ terms }) => terms.id === id),
    };
  }

  apply(write: Write): unknown {
    switch (write.type) {
      case "storeCall":
        return this.calls.set(write.call.key, write.call);
      case "consumeCall": {
        const consumed = { at: write.binding.validatedAt, audit: NO_LINK, attempt: write.attempt };
        return this.calls.set(write.call.key, { ...write.call, consumed });
      }
      case "charge":
        return this.#add(write.charge, 1n, write.at);
      case "refund":
        return write.call.held?.map((charge) => this.#add(charge, -1n, -Infinity));
      case "addLabels": {
        const { session, labels } = write;
        return this.sessions.set(session.id, { ...session, labels: accumulate(session.labels, labels) });
      }
      case "openChallenge":
        return this.challenges.add(write.challenge);
      case "endChallenge":
        return this.challenges.delete(write.challenge);
      case "answerChallenge":
      case "spendEdit":
      case "endEdit":
      case "keepEdit":
        // Nobody edits here. An edit is only read from a record, for that record's one decision.
        return undefined;
      case "useGrant":
        // Those that it is given are the tenant's, which count no uses.
        return undefined;
      case "storeRecord":
        return undefined;
    }
  }

  #talliesOf({ isTenantWide }: Meter): Tallies {
    return isTenantWide ? this.#tenantTallies : this.#ownTallies;
  }

  #total(meter: Meter, now: number): bigint {
    const { series, windowMs = Infinity } = meter;
    let total = 0n;
    const buckets = this.#talliesOf(meter).get(series);
    for (const [start, { amount, lastAt }] of buckets ?? []) {
      if (lastAt > now - windowMs) total += amount;
      else buckets?.delete(start);
    }
    return total;
  }

  #add({ meter, bucket, amount: added }: PostedCharge, sign: bigint, at: number): void {
    const buckets = this.#talliesOf(meter).get(meter.series) ?? new Map<number, { amount: bigint; lastAt: number }>();
    const { amount = 0n, lastAt = at } = buckets.get(bucket) ?? {};
    buckets.set(bucket, { amount: amount + sign * BigInt(added), lastAt: Math.max(lastAt, at) });
    this.#talliesOf(meter).set(meter.series, buckets);
  }
}

/** Nothing is logged, so a consumption has no place in a chain. */
export const NO_LINK = { chain: "", seq: 0, hash: "" };
