/** What a webhook is sent as the `data` of `alert`. None holds an argument, and only `subject` names a subject. */
import * as v from "valibot";
import { LogID } from "./audit.ts";
import { described, optional } from "./fields.ts";
import { TenantID } from "./ids.ts";
import { Count, Timestamp } from "./primitives.ts";

const common = { tenant: TenantID, message: described(v.string(), "For people. It does not name the subject.") };

export const Alert = v.variant("kind", [
  v.strictObject({
    ...common,
    kind: v.literal("denials"),
    denials: described(Count, "In the minute up to `time`."),
    time: Timestamp,
  }),
  v.strictObject({
    ...common,
    kind: v.literal("budget"),
    counter: v.string(),
    per: v.picklist(["session", "subject", "tenant"]),
    rule: v.string(),
    total: v.number(),
    bound: v.number(),
    subject: optional(v.string(), "Absent for a tenant-wide counter."),
    session: optional(v.string(), "For a session's counter."),
  }),
  v.strictObject({
    ...common,
    kind: v.literal("backlog"),
    since: Timestamp,
    shard: optional(Count, "The shard that events have not reached."),
    webhook: optional(v.string(), "The feed that is behind."),
  }),
  v.strictObject({
    ...common,
    kind: v.literal("fork"),
    log: LogID,
    index: described(Count, "That of the event `chain.forked`."),
    chain: v.string(),
    subject: v.optional(v.string()),
  }),
]);
export type Alert = v.InferOutput<typeof Alert>;
