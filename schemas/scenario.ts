/** An imagined session and moment, in which to try a call without opening anything. */
import * as v from "valibot";
import { list, optional } from "./fields.ts";
import { Slug, Timestamp } from "./primitives.ts";
import { NewSession } from "./sessions.ts";
import { InfluenceLabel } from "./vocabulary.ts";

export const Scenario = v.strictObject({
  ...v.partial(
    v.pick(NewSession, ["subject", "intent", "mode", "interactive", "assurance", "auth_methods", "workspace"]),
  ).entries,
  influence: optional(list(InfluenceLabel), "The labels that the session carries. None, if absent."),
  counters: optional(
    v.record(Slug, v.pipe(v.number(), v.minValue(0, "must not be negative"))),
    "Each counter's total before the call, under every key. 0, if absent.",
  ),
  now: v.optional(Timestamp),
});
export type Scenario = v.InferOutput<typeof Scenario>;
