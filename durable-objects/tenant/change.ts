import type { Head } from "../contract.ts";
import type { Recorder } from "../storage/journal.ts";

/** One transaction on a tenant. An operation that refuses must do so before it writes. */
export interface Change {
  readonly sql: SqlStorage;
  readonly now: number;
  readonly record: Recorder;
  /** The tenant as it stood before. */
  readonly head: Head;
}
