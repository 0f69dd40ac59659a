import * as v from "valibot";
import { described, matching, page } from "./fields.ts";
import { Timestamp } from "./primitives.ts";

/** It does not name its subject, since the log keeps its id for good. */
export const Erasure = v.strictObject({
  id: described(
    matching(/^era_[0-9a-f]{20}$/, "must be an id that starts with era_"),
    "The `target` of its events, `erasure.started` and `erasure.finished`.",
  ),
  created_at: Timestamp,
});
export type Erasure = v.InferOutput<typeof Erasure>;

export const ErasurePage = page(Erasure);
