import { JSON_LIMITS } from "../../../schemas/json.ts";

/** How deep the writers go, and so `parseStored`. Stored documents wrap arguments, which may be as deep as the limit. */
export const STORED_DEPTH = 2 * JSON_LIMITS.json_depth;

/** Whether an integer lies in the signed or the unsigned 64-bit range. */
export function fits64Bits(integer: bigint | number): boolean {
  return integer >= -0x8000_0000_0000_0000n && integer <= 0xffff_ffff_ffff_ffffn;
}
