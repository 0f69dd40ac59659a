import * as v from "valibot";
import { allOr, described, list, text } from "./fields.ts";
import { Slug } from "./primitives.ts";
import { NamePattern } from "./vocabulary.ts";

const ResourcePattern = text("pattern_length");

const BY_KIND = 'must be "*" or an object with the patterns of each kind';

/** An upper bound on authority. Every part is required: an empty list means none, and all is spelled `"*"`. */
export const Scope = v.strictObject({
  tools: allOr(list(NamePattern, "tools")),
  capabilities: allOr(list(NamePattern)),
  resources: described(
    v.pipe(
      v.union([v.literal("*"), v.record(Slug, allOr(list(ResourcePattern)))], BY_KIND),
      // Valibot reads a list as an object whose keys are its indexes.
      v.check((resources) => resources === "*" || !Object.hasOwn(resources, "0"), BY_KIND),
    ),
    "Patterns by kind. A kind that is not listed means none.",
  ),
});
export type Scope = v.InferOutput<typeof Scope>;

/** The widest scope. */
export const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" } as const;
