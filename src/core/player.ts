import * as v from "valibot";
import { Timestamp } from "../../schemas/primitives.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import type { RecordedCall } from "../../schemas/recorded-calls.ts";
import type { Scenario } from "../../schemas/scenario.ts";
import type { InfluenceLabel } from "../../schemas/vocabulary.ts";
import type { CallClaim } from "./assess.ts";
import { HostCapabilityBoundary } from "./boundary.ts";
import { Rehearsal, type Rehearsed, type RehearsedSession } from "./rehearsal.ts";
import { openDraft, type ReleaseDraft } from "./release/release.ts";

/** A call as it was recorded. All calls of a session hold the same `session` object. */
export interface PastCall {
  readonly session: { readonly claims: Scenario };
  readonly call: CallClaim;
  readonly influence: readonly InfluenceLabel[];
  readonly now: number;
  readonly outcome: CallOutcome;
  readonly answer?: "approved" | "rejected" | undefined;
  /** How long the answer took. */
  readonly waitedMs?: number | undefined;
  /** Its line has an `answer` that is neither, as a log of a model's answers may. */
  readonly hasOtherAnswer?: boolean | undefined;
}

export function answerOf({
  answer,
  answered_at,
  time,
}: Pick<RecordedCall, "answer" | "answered_at" | "time">): Pick<PastCall, "answer" | "waitedMs" | "hasOtherAnswer"> {
  if (answer !== "approved" && answer !== "rejected") return { hasOtherAnswer: answer !== undefined };
  const isTimed = time !== undefined && v.is(Timestamp, answered_at);
  return { answer, waitedMs: isTimed ? Math.max(0, Date.parse(answered_at) - Date.parse(time)) : undefined };
}

/** Decides recorded calls in order under one configuration, with counters and influence of its own. */
export class Player {
  readonly #rehearsal: Rehearsal;
  readonly #sessions = new WeakMap<PastCall["session"], RehearsedSession>();

  constructor(draft: ReleaseDraft) {
    const boundary = new HostCapabilityBoundary();
    this.#rehearsal = new Rehearsal(boundary, openDraft(boundary, draft));
  }

  /** Unless the call is denied or was rejected, it runs, and ends as it was recorded. */
  play({ session: recorded, call, influence, now, outcome, answer }: PastCall): Rehearsed {
    const session = this.#sessions.get(recorded) ?? this.#rehearsal.open(recorded.claims, now);
    this.#sessions.set(recorded, session);
    this.#rehearsal.influence(session, influence);
    const decided = this.#rehearsal.decide(session, call, now);
    if (answer !== "rejected") decided.run(outcome);
    return decided;
  }
}
