/**
 * What failed. A run goes on after `bad_approval`, `consumed_twice`, `not_issued` and the faults of decisions, up to 100
 * faults. Any other ends it.
 *
 * What was given cannot be read:
 * - `invalid_key`: a verifier key is mistyped.
 * - `invalid_checkpoint`, `invalid_header`, `invalid_proof`: it is not in its format.
 * - `invalid_line`: a line is not UTF-8, or is longer than 16 MiB.
 * - `invalid_entry`: it is not an event in its one canonical spelling, or a known field has another format.
 *
 * Checkpoints:
 * - `unknown_signer`: none of the given keys signed it. The keys that an export lists are never trusted for that.
 * - `bad_signature`: it was changed after it was signed.
 * - `wrong_origin`: a header, proof or checkpoint is of another tenant or log than the rest.
 * - `wrong_root`: the entries do not give the signed root. A root covers them all, so this names no single entry.
 * - `inconsistent`: a `since` checkpoint is not a beginning of its log, or the export lacks that log.
 *
 * Entries:
 * - `wrong_index`: an entry was removed, added or moved.
 * - `wrong_hash`: it was edited, or cut short.
 * - `broken_chain`: it follows neither the last event of its chain nor a dropped entry, and no fork was recorded.
 * - `misplaced_entry`: it is in the wrong shard, before the log's opening or after its seal, or speaks for the log from
 *   another chain.
 * - `extra_entry`, `truncated`: a log has more or fewer entries than its checkpoint signs.
 * - `dropped_unrecorded`: an entry has no body, and no later `log.dropped` event covers it.
 *
 * Logs:
 * - `missing_log`, `unexpected_log`: the logs are not each shard's parts, in order, as their events name them.
 * - `broken_succession`: a log does not follow its predecessor's last checkpoint, or the logs disagree on the number of
 *   shards.
 *
 * What the events say:
 * - `bad_approval`: a signature is not that key's, over that tenant, challenge, digest, verdict and edit. Or the challenge
 *   had another digest, was not open, or had that answer from that key already. Or a yes is carried twice, or from an edit
 *   that its approver did not make.
 * - `consumed_twice`: an authorization was consumed again, on any branch or chain.
 * - `not_issued`: its ledger did not issue it within the 10 minutes before, for that tool, session and commitment. A second
 *   consumption more than 50,000 others after the first may get this code too.
 *
 * Decisions:
 * - `wrong_decision`: the release does not give the logged decision, or the call passed as approved and was not.
 * - `wrong_record`: the record has another digest, call, time or format, or withholds a secret that is not declared.
 * - `missing_record`: the release records this tool, and the event has no record's digest.
 * - `wrong_release`: a release in the export is not what the log says was published under its number.
 *
 * Proofs:
 * - `not_included`: the proof does not lead from the event to the checkpoint.
 * - `dropped`: the log holds the hash, but the event's body was dropped.
 * - `wrong_event`: the proof is sound, but not of this receipt.
 */
export type FaultCode =
  // What was given cannot be read
  | "invalid_key"
  | "invalid_checkpoint"
  | "invalid_line"
  | "invalid_header"
  | "invalid_entry"
  | "invalid_proof"
  // Checkpoints
  | "unknown_signer"
  | "bad_signature"
  | "wrong_origin"
  | "wrong_root"
  | "inconsistent"
  // Entries
  | "wrong_index"
  | "wrong_hash"
  | "broken_chain"
  | "misplaced_entry"
  | "extra_entry"
  | "truncated"
  | "dropped_unrecorded"
  // Logs
  | "missing_log"
  | "unexpected_log"
  | "broken_succession"
  // What the events say
  | "bad_approval"
  | "consumed_twice"
  | "not_issued"
  // Decisions
  | "wrong_decision"
  | "wrong_record"
  | "missing_record"
  | "wrong_release"
  // Proofs
  | "not_included"
  | "dropped"
  | "wrong_event";

/** Where in an export something is. Entries count from 0 in each log, and lines from 1. */
export interface Position {
  readonly log?: string | undefined;
  readonly index?: number | undefined;
  readonly line?: number | undefined;
}

/** A check that failed. Branch on `code`; `message` is for people. */
export interface Fault extends Position {
  readonly code: FaultCode;
  readonly message: string;
}

/** What a check established, or why it failed. */
export type Checked<Facts> = ({ readonly ok: true } & Facts) | { readonly ok: false; readonly fault: Fault };

/** Carries a fault after which nothing more can be checked. Each public function returns it as a value. */
export class Halt extends Error {
  readonly fault: Fault;

  constructor(code: FaultCode, message: string, position?: Position) {
    super(message);
    this.fault = { code, message, ...position };
  }
}

export async function checked<Facts>(check: () => Promise<Facts>): Promise<Checked<Facts>> {
  try {
    return { ok: true, ...(await check()) };
  } catch (error) {
    if (error instanceof Halt) return { ok: false, fault: error.fault };
    throw error;
  }
}
