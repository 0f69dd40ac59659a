import * as v from "valibot";
import { allOr, described, list, Slug, text } from "./primitives.ts";
import { NamePattern } from "./vocabulary.ts";

export const ResourcePattern = text("pattern_length");

/** An upper bound on authority. Every part is required: an empty list means none, and all is spelled `"*"`. */
export const Scope = v.strictObject({
  tools: allOr(list(NamePattern)),
  capabilities: allOr(list(NamePattern)),
  resources: described(
    v.union(
      [v.literal("*"), v.record(Slug, allOr(list(ResourcePattern)))],
      'must be "*" or an object with the patterns of each kind',
    ),
    "Patterns by kind. A kind that is not listed means none.",
  ),
});
export type Scope = v.InferOutput<typeof Scope>;
