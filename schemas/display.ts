import * as v from "valibot";
import { matching, optional } from "./fields.ts";
import { Pointer } from "./primitives.ts";

/** How some of a tool's arguments are shown to an approver. It changes no decision, and hides no value. */
export const DisplayHint = v.variant(
  "kind",
  [
    v.strictObject({ kind: v.literal("diff"), before: Pointer, after: Pointer }),
    v.strictObject({ kind: v.literal("code"), from: Pointer }),
    v.strictObject({
      kind: v.literal("amount"),
      from: Pointer,
      currency: optional(
        matching(/^([A-Z]{3,5}|\/.{1,256})$/, "must be a code such as USD, or a pointer to one"),
        "A code such as USD, or a pointer to the argument that holds one.",
      ),
      decimals: optional(
        v.pipe(v.number(), v.integer("must be a whole number"), v.minValue(0), v.maxValue(18)),
        "How many of its last digits are the fraction: 2 for an amount in cents.",
      ),
    }),
  ],
  "must be diff, code or amount",
);
export type DisplayHint = v.InferOutput<typeof DisplayHint>;
