import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import type { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import type { Recorder } from "../storage/journal.ts";

/**
 * One transaction on a ledger, with its time and randomness. An operation that returns a refusal still commits what it
 * wrote, and one that throws commits nothing.
 */
export interface Transaction {
  readonly sql: SqlStorage;
  readonly boundary: HostCapabilityBoundary;
  readonly tenant: string;
  /** The tenant-wide grants about the request's tools. */
  readonly tenantGrants: readonly Grant[];
  readonly subject: string;
  readonly address: string;
  /** The newest revision of the tenant's head that the ledger has seen. */
  readonly revision: number;
  /** The id of its hash chain. A ledger starts a new one when it learns that it was restored. */
  readonly chain: string;
  readonly now: number;
  readonly random: (digits: number) => string;
  /** Adds the subject and the acting key to an event, and joins it to the chain. */
  readonly record: Recorder;
  /** Set where the caller's token has ended, and its refusals have been recorded often enough. */
  readonly quiet?: boolean;
  /** The challenges whose waiters are to be told, once it has committed. */
  readonly changed: Set<ChallengeID>;
}
