/** What a configuration's author claims about every call, for `countersign prove`. An invariant is never published. */
import * as v from "valibot";
import { allOr, described, nonEmptyList, optional } from "./fields.ts";
import { PolicyCondition } from "./policy.ts";
import { Slug } from "./primitives.ts";
import { NamePattern, Outcome } from "./vocabulary.ts";

export const Invariant = v.strictObject({
  id: Slug,
  tools: optional(allOr(nonEmptyList(NamePattern, "tools")), "The tools that it is about. All, if absent."),
  when: optional(PolicyCondition, "The calls that it is about. All, if absent."),
  never: described(nonEmptyList(Outcome), "The decisions that no such call may get."),
});
export type Invariant = v.InferOutput<typeof Invariant>;
