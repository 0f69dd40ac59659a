import type { Signer } from "./approvals.ts";
import type { Fault, Position } from "./faults.ts";
import type { Checkpoint } from "./notes.ts";

/** A log whose entries are those that its checkpoint signs. */
export interface VerifiedLog extends Checkpoint {
  readonly sealed: boolean;
  /** It has only grown since it had this size: that of the largest checkpoint given for it in `since`. */
  readonly since?: number | undefined;
}

/** The first event to show that an object was restored, so that its history does not go on from this chain's last event. */
export interface Fork extends Position {
  readonly chain: string;
  readonly time: string;
}

/** What was found. Unless it is `ok`, only `faults` can be relied on: the rest says how far the run came. */
export interface ExportReport {
  readonly ok: boolean;
  /** In the order of the file, so the first names the first bad entry. */
  readonly faults: readonly Fault[];
  readonly logs: readonly VerifiedLog[];
  readonly events: number;
  readonly consumptions: number;
  readonly signers: readonly Signer[];
  /** A fork is no fault, but it is for a person to explain. The first 100 are listed. */
  readonly forks: { readonly count: number; readonly items: readonly Fork[] };
  readonly unchecked: Unchecked;
}

/** What could not be checked with what was given. None of it is a fault. */
export interface Unchecked {
  /** Whether one log was verified alone, and shows that the tenant has others. Those may register approvers' keys. */
  readonly other_logs: boolean;
  /** Chains that began in a predecessor. Each is followed from its first event here. */
  readonly chains: number;
  /** Consumptions of what may have been issued, or already spent, in a predecessor, in events that a restored log lost, or in unknown ones. */
  readonly consumptions: number;
  /** Challenges with a signed answer whose opening is in a predecessor, was before a restore, or may be an unknown event. */
  readonly challenges: number;
  /** If `since` was given: the logs of which it has no checkpoint. */
  readonly since: readonly string[];
  /** Present if a later version wrote some events. Their hashes and chains were checked, and all that is known in them. */
  readonly unknown?: {
    readonly events: number;
    /** Their signatures that this version cannot confirm. These count for no signer. */
    readonly signatures: number;
    /** The first 100 unknown types, and as `type/field` the fields that are new or hold something new. */
    readonly names: readonly string[];
  };
}

export interface Progress {
  /** How many have been checked, in all logs. */
  readonly events: number;
  readonly log: string;
  /** How many entries of this log have been checked, out of `size`. */
  readonly done: number;
  readonly size: number;
}
