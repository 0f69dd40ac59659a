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
