/** What a tool host says about a call that it ran. */
import * as v from "valibot";
import { described, list, nonEmptyList, optional, text } from "./fields.ts";
import { Slug } from "./primitives.ts";
import { Capability, OutputLabel, ToolID } from "./vocabulary.ts";

/** How far a result may travel. Each level includes those before it. */
export const Classification = v.picklist(["public", "workspace", "sensitive"]);
export type Classification = v.InferOutput<typeof Classification>;

/** Where in the pipeline an action was decided. */
export const Phase = v.picklist(["inbound", "typed", "outbound", "default"]);
export type Phase = v.InferOutput<typeof Phase>;

const capabilities = list(Capability);

const decided = {
  action: described(Slug, "Such as fs.read."),
  capabilities,
  resource: v.strictObject({
    kind: Slug,
    value: optional(text("url_length"), "Absent if it could not be read as its kind."),
  }),
  phase: Phase,
  policy: optional(Slug, "The policy that decided."),
};

const scoped = { capabilities, outcome: v.picklist(["allow", "deny"]) };

/** One thing that happened within a call. Each becomes an event of its `type`. */
export const ActionRecord = v.variant(
  "type",
  [
    v.strictObject({
      type: v.literal("grant.allow"),
      ...decided,
      outcome: described(v.picklist(["succeeded", "failed"]), "How its execution ended."),
    }),
    v.strictObject({ type: v.literal("grant.deny"), ...decided }),
    v.strictObject({ type: v.literal("tool.nested_scope"), tool: ToolID, ...scoped }),
    v.strictObject({ type: v.literal("tool.capabilities_override"), ...scoped }),
  ],
  "must be grant.allow, grant.deny, tool.nested_scope or tool.capabilities_override",
);
export type ActionRecord = v.InferOutput<typeof ActionRecord>;

export const NewLabels = v.strictObject({ labels: nonEmptyList(OutputLabel) });
export type NewLabels = v.InferOutput<typeof NewLabels>;
