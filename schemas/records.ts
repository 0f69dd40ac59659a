/** Records of decisions: what is stored and hashed, and what a reader is shown. */
import * as v from "valibot";
import { EventPlace } from "./activity.ts";
import { EventFields, EventPage, EventQuery, LogEntry } from "./audit.ts";
import { Attested } from "./calls.ts";
import { described, optional } from "./fields.ts";
import { AnyJsonObject, PositiveInteger, Timestamp } from "./primitives.ts";
import { RecordedClaims } from "./recorded-calls.ts";
import { Subject } from "./sessions.ts";
import { InfluenceLabel, Outcome } from "./vocabulary.ts";

export const Withheld = described(
  v.picklist(["secret", "size"]),
  "Why the record lacks some of the decision's inputs: a secret was masked, or it would have passed `record_bytes`.",
);
export type Withheld = v.InferOutput<typeof Withheld>;

export const Answer = v.picklist(["approved", "rejected"]);
export type Answer = v.InferOutput<typeof Answer>;

export const RecordQuery = v.strictObject({
  ...EventQuery.entries,
  repeats: optional(v.picklist(["true", "false"]), "`true` also lists each call's later tries."),
});
export type RecordQuery = v.InferOutput<typeof RecordQuery>;

/** A line of the file that `countersign replay` reads, with what became of the call. */
export const RecordLine = v.strictObject({
  time: Timestamp,
  session: described(v.string(), "The session's id. From the first renewal of its intent, `/2` and so on follows it."),
  tool: v.string(),
  arguments: optional(AnyJsonObject, "With `[secret]` for each secret."),
  arguments_json: optional(v.string(), "The model's own string if it is no object, or empty if it is withheld."),
  ...v.omit(Attested, ["parent"]).entries,
  decision: Outcome,
  answer: optional(Answer, "What people said, if they were asked and did answer. A deny grant is a rejection."),
  answered_at: optional(Timestamp, "On the try that asked: when the answer was complete."),
  ...v.pick(EventFields, ["reasons", "rules", "release", "decision_id"]).entries,
  ...v.pick(v.partial(EventFields), ["would", "local", "disputed", "shadow", "call_id", "delegation"]).entries,
  repeat: optional(v.literal(true), "An earlier record is of the same call."),
  withheld: v.optional(Withheld),
  ...RecordedClaims.entries,
  subject: Subject,
  influence: v.array(InfluenceLabel),
  session_id: v.string(),
  event: described(EventPlace, "The decision's place in the log."),
});
export type RecordLine = v.InferOutput<typeof RecordLine>;

export const RecordPage = v.strictObject({ ...EventPage.entries, items: v.array(RecordLine) });
export type RecordPage = v.InferOutput<typeof RecordPage>;

export const RecordText = v.strictObject({
  ...v.pick(LogEntry, ["log", "index"]).entries,
  text: described(v.string(), "The record as it was hashed. Its digest is its event's `record`."),
});
export type RecordText = v.InferOutput<typeof RecordText>;

export const RecordTextPage = v.strictObject({ ...EventPage.entries, items: v.array(RecordText) });
export type RecordTextPage = v.InferOutput<typeof RecordTextPage>;

/** A release's two documents, each in the canonical form whose digest the log has. */
export const ReleaseDocuments = v.object({ release: PositiveInteger, registry: AnyJsonObject, policy: AnyJsonObject });
