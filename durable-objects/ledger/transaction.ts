import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import type { Context } from "../../src/core/state/view.ts";
import type { Recorder } from "../storage/journal.ts";

/**
 * One transaction on a ledger, with its time and randomness. An operation that returns a refusal still commits what it
 * wrote, and one that throws commits nothing.
 */
export interface Transaction extends Context {
  readonly sql: SqlStorage;
  readonly subject: string;
  /** The newest revision of the tenant's head that the ledger has seen. */
  readonly revision: number;
  /** The tenant-wide grants about the request's tools. */
  readonly tenantGrants: readonly Grant[];
  /** Adds the subject and the acting key to an event, and joins it to the chain. */
  readonly record: Recorder;
  /** The challenges whose waiters are to be told, once it has committed. */
  readonly changed: Set<ChallengeID>;
  /** The tenant-wide counters that it gave an amount back to. They are told once it has committed. */
  readonly released: Set<string>;
}
