/** How deep the writers go, and so `parseStored`: stored documents wrap arguments, which may be 64 deep. Never lower it. */
export const STORED_DEPTH = 128;

/** Whether an integer lies in the signed or the unsigned 64-bit range. */
export function fits64Bits(integer: bigint | number): boolean {
  return integer >= -0x8000_0000_0000_0000n && integer <= 0xffff_ffff_ffff_ffffn;
}
