/** A record holds all that `assess` and `settle` read for one decision, so that anyone can run them again. */

import type { Grant } from "../../../schemas/grants.ts";
import type { Withheld } from "../../../schemas/records.ts";
import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import type { ChallengeRecord } from "../approval/challenge.ts";
import type { Circumstances } from "../authority/claims.ts";
import type { OrderedCall } from "../order.ts";
import type { CallRecord, Session } from "../state/view.ts";

/** What `assess` read. */
export interface RecordedInputs extends Circumstances {
  readonly call: OrderedCall;
}

/** What `settle` read. Whatever it did not find, or found to be zero, is absent. */
export interface RecordedState {
  session?: Omit<Session, "id"> | undefined;
  /** The call's delegation had been revoked. */
  revoked?: true | undefined;
  /** In millionths, by series. */
  totals?: Record<string, string>;
  /** The call's name within its session, if it had an earlier try. */
  name?: string | undefined;
  /** That try, and the enclosing call. */
  calls?: CallRecord[];
  grants?: Grant[] | undefined;
  challenges?: ChallengeRecord[];
  openChallenges?: number | undefined;
  unfrozenAt?: number | undefined;
}

/** The digest of its text is its event's `record`. */
export interface DecisionRecord {
  readonly v: 1;
  /** 128 random bits, so that the digest does not help to guess the arguments. */
  readonly salt: string;
  readonly influence: readonly InfluenceLabel[];
  /** The decision is about a later try of a call. */
  readonly repeat?: true | undefined;
  /** If set, there is no `state`, and `inputs` may lack some of the call. */
  readonly withheld?: Withheld | undefined;
  readonly state?: RecordedState | undefined;
  readonly inputs: RecordedInputs;
}

/** The Worker's half of a record, which the ledger completes. */
export interface RecordOrder {
  /** `RecordedInputs`, as text. */
  readonly inputs: string;
  readonly withheld?: Withheld | undefined;
  readonly keepMs: number;
}
