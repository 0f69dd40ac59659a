/** 128 random bits. `crypto.randomUUID` is missing from pages that are not served over HTTPS. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16).padStart(8, "0")).join("");
}
