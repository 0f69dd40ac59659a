/**
 * What the verifier holds at most, so that its memory does not grow with a log's length. It does grow with the number of
 * subjects, of open challenges, of erased runs of entries and of `since` checkpoints.
 */
export const BOUNDS = {
  /** Twice the largest configuration, for a release with its defaults filled in. No entry or record comes near it. */
  line_bytes: 16 * 1024 * 1024,
  /** A message with a checkpoint, over several lines. */
  message_length: 2 * 1024 * 1024,
  /** The latest releases of an export. It has an earlier one again where that is needed again. */
  releases: 8,
  /** The run stops at this many faults. */
  faults: 100,
  /** Further forks, and further unknown types and fields, are counted and not listed. */
  listed: 100,
  /** The latest consumptions that are remembered by id: at least this many, and at most twice as many. */
  consumptions: 50_000,
  /** Likewise the latest authorizations and challenges that lapsed or that an unknown event named, and signed ones that ended. */
  ended: 10_000,
  /** The latest dropped entries whose hashes are remembered, to see that a gap in a chain ends at one. */
  dropped: 50_000,
  /** Signed notes ask a reader to accept at least 16. */
  note_signatures: 100,
} as const;
