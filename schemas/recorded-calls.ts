/** A line of the file that `countersign replay` reads. Other people's programs write it, so unknown fields are ignored. */
import * as v from "valibot";
import { Attested, callFields, withOneForm } from "./calls.ts";
import { optional } from "./fields.ts";
import { AnyJsonObject, Name, Timestamp } from "./primitives.ts";
import { CallOutcome } from "./problems.ts";
import { Scenario } from "./scenario.ts";
import { Subject } from "./sessions.ts";

/** What a session is opened with. Any of its lines may repeat these, and none may change them. */
export const RecordedClaims = v.object({
  ...v.omit(Scenario, ["influence", "counters", "now"]).entries,
  subject: v.optional(v.union([Name, Subject], "must be an id or an object")),
});
export type RecordedClaims = v.InferOutput<typeof RecordedClaims>;

export const RecordedSession = v.union([v.string(), v.number(), v.bigint()], "must be a string or a number");

const recordedFields = {
  ...v.pick(v.object(callFields), ["tool", "arguments_json"]).entries,
  ...v.omit(Attested, ["parent"]).entries,
  arguments: optional(
    v.union([v.string(), AnyJsonObject], "must be an object or a string"),
    "An object, or the model's own string.",
  ),
  ...RecordedClaims.entries,
  influence: Scenario.entries.influence,
  counters: optional(
    v.unknown(),
    "Each counter's total when the session opens. A log may mean something else by this name.",
  ),
  time: optional(Timestamp, "When the call was made. That of the line before, if absent."),
  outcome: optional(CallOutcome, "How the call ended if it ran. succeeded, if absent."),
  answer: optional(
    v.unknown(),
    "What a person said, approved or rejected. A log may mean something else by this name.",
  ),
  answered_at: optional(v.unknown(), "When they said it, in RFC 3339."),
};

export const RECORDED_FIELDS = Object.keys(recordedFields);

/** The fields of a line that are among `RECORDED_FIELDS`. */
export const RecordedCall = withOneForm(v.strictObject(recordedFields));
export type RecordedCall = v.InferOutput<typeof RecordedCall>;
