/** What the verifier holds at most, so that its memory does not grow with a log's length. */
export const BOUNDS = {
  /** No stored row is longer, so no entry is. */
  line_bytes: 2 * 1024 * 1024,
  /** The run stops at this many faults. */
  faults: 100,
  /** Further forks, and further unknown types and fields, are counted and not listed. */
  listed: 100,
  /** The latest consumptions that are remembered by id: at least this many, and at most twice as many. */
  consumptions: 50_000,
  /** Likewise the latest authorizations and challenges that lapsed or that an unknown event named, and signed ones that ended. */
  ended: 10_000,
  /** Signed notes ask a reader to accept at least 16. */
  note_signatures: 100,
} as const;
