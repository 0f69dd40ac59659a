import { bytesToHex } from "@noble/hashes/utils.js";

/** An even number of random hex digits. */
export function randomHex(digits: number): string {
  return bytesToHex(crypto.getRandomValues(new Uint8Array(digits / 2)));
}

const DRAWN_DIGITS = 1024;

/** A `randomHex` for the ids of calls. Asking the runtime costs more than the bytes do, so it draws many at once. */
export function randomSource(): typeof randomHex {
  let drawn = "";
  return (digits) => {
    if (drawn.length < digits) drawn = randomHex(Math.max(digits, DRAWN_DIGITS));
    const hex = drawn.slice(0, digits);
    drawn = drawn.slice(digits);
    return hex;
  };
}
