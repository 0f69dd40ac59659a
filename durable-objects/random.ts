import { bytesToHex } from "@noble/hashes/utils.js";

/** An even number of random hex digits. */
export function randomHex(digits: number): string {
  return bytesToHex(crypto.getRandomValues(new Uint8Array(digits / 2)));
}
