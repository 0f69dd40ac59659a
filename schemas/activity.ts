/** What the log says of calls, sessions and those who acted, put together from their events. */
import * as v from "valibot";
import { EventFields, EventQuery, LoggedEvent } from "./audit.ts";
import { described, matching, optional, page, queryNumber } from "./fields.ts";
import { SessionID } from "./ids.ts";
import { LIMITS, pastLimit } from "./limits.ts";
import { Name, Timestamp } from "./primitives.ts";
import { SessionState } from "./sessions.ts";
import { Outcome } from "./vocabulary.ts";

/** An event's log and its index there. A call is named by any of its decisions. */
export const EventPlace = matching(
  /^(0|[1-9]\d?)\.(0|[1-9]\d{0,5})-\d{1,15}$/,
  "must be a log's id and an index, such as 0.0-12",
);

const limit = optional(queryNumber("activity_items", 1), "30, if absent.");

export const CallQuery = v.strictObject({
  ...v.pick(EventQuery, ["subject", "session", "tool", "would", "rule", "cursor"]).entries,
  outcome: optional(Outcome, "Calls with a decision of this outcome."),
  since: optional(Timestamp, "Calls with a decision at or after this time."),
  until: optional(Timestamp, "Calls with a decision before this time."),
  limit,
});
export type CallQuery = v.InferOutput<typeof CallQuery>;

export const CallStatus = v.picklist([
  "denied",
  "pending",
  "approved",
  "rejected",
  "expired",
  "cancelled",
  "authorized",
  "consumed",
  "succeeded",
  "failed",
]);
export type CallStatus = v.InferOutput<typeof CallStatus>;

const Known = v.partial(EventFields);

const LoggedDecision = v.strictObject({
  outcome: Outcome,
  ...v.pick(Known, ["release", "would", "local", "disputed", "reasons", "rules", "shadow"]).entries,
});
export type LoggedDecision = v.InferOutput<typeof LoggedDecision>;

export const LoggedCall = v.strictObject({
  id: EventPlace,
  time: described(Timestamp, "That of the decision in `id`. In a list, this is the call's first that fits the query."),
  ...v.pick(Known, ["subject", "session", "delegation", "tool", "resources", "challenge_id"]).entries,
  decision: described(LoggedDecision, "Its latest."),
  asked: optional(LoggedDecision, "The decision that first asked a person."),
  answers: v.array(v.strictObject({ approver: v.string(), verdict: v.string(), edited: v.optional(v.literal(true)) })),
  grants: described(
    v.array(v.strictObject({ id: v.string(), by: optional(v.string(), "The person or admin key that made it.") })),
    "Those that its latest decision rests on.",
  ),
  status: described(
    CallStatus,
    "How far it got. `approved` has a yes and was not tried again, `authorized` was allowed and not consumed, and `consumed` has no outcome. `rejected`, `expired` and `cancelled` ended with its challenge.",
  ),
  partial: optional(v.literal(true), "Some of its events may lie further off than this request could read."),
});
export type LoggedCall = v.InferOutput<typeof LoggedCall>;

export const CallPage = page(LoggedCall);
export type CallPage = v.InferOutput<typeof CallPage>;

export const CallHistory = v.strictObject({ ...LoggedCall.entries, events: v.array(LoggedEvent) });
export type CallHistory = v.InferOutput<typeof CallHistory>;

export const SessionQuery = v.strictObject({
  ...v.pick(EventQuery, ["subject", "cursor"]).entries,
  id: v.optional(
    matching(/^ses_[0-9a-f]{44}$|^[0-9a-f]{8,44}$/, "must be a session's id, or its last 8 or more digits"),
  ),
  limit,
});
export type SessionQuery = v.InferOutput<typeof SessionQuery>;

export const ListedSession = v.strictObject({
  id: SessionID,
  subject: Name,
  created_at: Timestamp,
  status: described(
    v.picklist([...SessionState.entries.status.options, "ended"]),
    "`ended` once only the log remembers it.",
  ),
});
export type ListedSession = v.InferOutput<typeof ListedSession>;

export const KeyHolderQuery = v.strictObject({
  ids: v.pipe(
    matching(
      /^(key|sin)_[0-9a-f]{20}(,(key|sin)_[0-9a-f]{20})*$/,
      "must be the ids of keys or sign-ins, with commas between them",
    ),
    v.check((ids) => ids.split(",").length <= LIMITS.list_items, pastLimit("list_items")),
  ),
});

/** Whose a key is, or was. */
export const KeyHolder = v.strictObject({
  id: v.string(),
  name: Name,
  principal: v.optional(Name),
  revoked: v.boolean(),
});
export type KeyHolder = v.InferOutput<typeof KeyHolder>;
