const URL_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/** Unpadded base64url, for a digest. In Node, `jose` takes longer to encode a digest than the hashing took. */
export function toBase64Url(bytes: Uint8Array): string {
  const codes = new Array<number>(Math.ceil((bytes.length * 8) / 6));
  for (let at = 0, bit = 0; at < codes.length; at++, bit += 6) {
    // Each character stands for the six bits from `bit` on, which lie within two neighbouring bytes.
    const pair = ((bytes[bit >> 3] ?? 0) << 8) | (bytes[(bit >> 3) + 1] ?? 0);
    codes[at] = URL_ALPHABET.charCodeAt((pair >> (10 - (bit % 8))) & 63);
  }
  return String.fromCharCode(...codes);
}

/** Padded base64 with the standard alphabet, which others' formats use. Countersign's own use base64url. */
export function toBase64(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes));
}

export function fromBase64(text: string): Uint8Array {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}
