import * as v from "valibot";
import { described, optional } from "./fields.ts";
import { AnyJson, Name } from "./primitives.ts";

/** One difference between the arguments that were proposed and those that an approver wants. */
export const Change = v.strictObject({
  path: described(
    v.string(),
    "A JSON Pointer into the arguments. Its parent exists, and no other change lies within it.",
  ),
  value: optional(
    AnyJson,
    "The new value. If absent, the member is removed. An item of a list is never added or removed.",
  ),
});
export type Change = v.InferOutput<typeof Change>;

/** A rejection's counter-proposal: the call that the approver would let run. */
export const Edit = v.strictObject({ approver: Name, changes: v.array(Change) });
export type Edit = v.InferOutput<typeof Edit>;
