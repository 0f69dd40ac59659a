/**
 * Which events are one call's, and what they say of it. A call is one challenge with every try that it bore on, or else
 * one decision that asked nobody. So it has at most one consumption, and no run can hide behind another.
 */
import type { CallStatus, LoggedCall, LoggedDecision } from "../../../schemas/activity.ts";
import type { LoggedEvent, StoredEvent } from "../../../schemas/audit.ts";
import { Outcome } from "../../../schemas/vocabulary.ts";

type Request = Pick<StoredEvent, "commitment" | "call_id">;

/** All that it takes to tell a call's next event. It is plain data, since it goes from one log to the next. */
export interface CallTrail {
  /** The ids by which later events name the call. */
  readonly ids: readonly string[];
  /** What its challenge asked about, while a decision that names no challenge can still be a try of this call. */
  readonly asked?: Request | undefined;
  /** No later event is the call's. */
  readonly isOver: boolean;
}

export function outcomeOf({ type }: Pick<StoredEvent, "type">): Outcome | undefined {
  return Outcome.options.find((outcome) => type === `call.${outcome}`);
}

/** A retry that was given its live authorization again. */
export function isRepeat({ type, authorization_id }: StoredEvent): boolean {
  return type === "call.allow" && authorization_id !== undefined;
}

/** Whether a decision is a try of the call for which a challenge was opened. */
export function isTryOf(opened: Request & Pick<StoredEvent, "challenge_id">, decision: StoredEvent): boolean {
  const { challenge_id, call_id, commitment, reasons = [] } = decision;
  if (challenge_id !== undefined) return challenge_id === opened.challenge_id;
  // A call whose session has ended is denied before its arguments are read.
  if ((commitment ?? opened.commitment) !== opened.commitment || reasons.includes("call_id_conflict")) return false;
  return reasons.includes("rejected_by_approver") || (call_id !== undefined && call_id === opened.call_id);
}

/** `first` is the opening of the call's challenge, or else its decision. */
export function trailFrom(first: StoredEvent): CallTrail {
  const { type, commitment, call_id } = first;
  const asked = type === "challenge.opened" ? { commitment, call_id } : undefined;
  return { ids: idsOf(first), asked, isOver: type === "call.deny" };
}

/** Takes the events of the call's session in order, and says of each whether it is the call's own. */
export function advance(trail: CallTrail, event: StoredEvent): { trail: CallTrail; isOwn: boolean } {
  const { ids, asked } = trail;
  const isNamed = idsOf(event).some((id) => ids.includes(id));
  if (isNamed || (asked && outcomeOf(event) && isTryOf(asked, event))) {
    const next = {
      ids: [...new Set([...ids, ...idsOf(event)])],
      asked: event.type === "call.allow" ? undefined : asked,
      isOver: event.type === "call.outcome",
    };
    return { trail: next, isOwn: true };
  }
  const asksAgain = event.type === "challenge.opened" && event.commitment === asked?.commitment;
  return { trail: asksAgain ? { ...trail, asked: undefined } : trail, isOwn: false };
}

/** `advance` passes over an event whose text holds none of these, so that need not be parsed. */
export function cluesOf({ ids, asked }: CallTrail): string[] {
  return [...ids, asked?.commitment, asked?.call_id && JSON.stringify(asked.call_id)].filter(
    (clue) => clue !== undefined,
  );
}

function idsOf({ type, decision_id, challenge_id, authorization_id, receipt_id }: StoredEvent): string[] {
  const issuing = type === "call.allow" || type === "authorization.issued" ? decision_id : undefined;
  return [issuing, challenge_id, authorization_id, receipt_id].filter((id) => id !== undefined);
}

export function placeOfEvent({ log, index }: Pick<LoggedEvent, "log" | "index">): string {
  return `${log}-${index}`;
}

/** `named` is the decision, among the call's events, that gives it its id. */
export function summarizeCall(named: LoggedEvent, events: readonly LoggedEvent[]): LoggedCall {
  const decisions = events.filter(outcomeOf);
  const [first = named, latest = named] = [decisions[0], decisions.at(-1)];
  const asked = decisions.find(({ type }) => type === "call.confirm");
  const { subject, session, delegation, tool, resources, challenge_id } = first;
  return {
    id: placeOfEvent(named),
    time: named.time,
    ...{ subject, session, delegation, tool, resources, challenge_id },
    decision: decisionOf(latest),
    asked: asked && decisionOf(asked),
    answers: events.flatMap(({ approver, verdict, edit }) =>
      approver && verdict ? { approver, verdict, ...(edit && verdict === "reject" && { edited: true }) } : [],
    ),
    grants: (latest.grant_ids ?? (latest.grant_id ? [latest.grant_id] : [])).map((id) => ({ id })),
    status: events.reduce(statusAfter, "pending"),
  };
}

function decisionOf(event: StoredEvent): LoggedDecision {
  const { release, would, local, disputed, reasons, rules, shadow } = event;
  return { outcome: outcomeOf(event) as Outcome, release, would, local, disputed, reasons, rules, shadow };
}

/** A challenge's end explains the denial that follows it, and says nothing new of a call that was denied before. */
function statusAfter(status: CallStatus, { type, outcome }: StoredEvent): CallStatus {
  switch (type) {
    case "call.confirm":
      return "pending";
    case "call.allow":
      return "authorized";
    case "call.deny":
      return status === "rejected" || status === "cancelled" ? status : "denied";
    case "challenge.approved":
      return "approved";
    case "challenge.rejected":
      return "rejected";
    case "challenge.expired":
      return status === "denied" ? status : "expired";
    case "challenge.cancelled":
      return status === "denied" ? status : "cancelled";
    case "authorization.consumed":
      return "consumed";
    case "call.outcome":
      return outcome === "succeeded" || outcome === "failed" ? outcome : status;
    default:
      return status;
  }
}
