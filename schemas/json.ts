/** A JSON value. An integer beyond ±(2^53−1) is a `bigint`, and every other number is a finite `number`. */
export type Json = null | boolean | number | bigint | string | JsonArray | JsonObject;

// An interface, because TypeScript expands a recursive alias without end in Valibot's mapped types.
interface JsonArray extends ReadonlyArray<Json> {}

/** A plain object. Any string can be one of its own keys, `__proto__` too, so look keys up with `Object.hasOwn`. */
export type JsonObject = { readonly [key: string]: Json };

/** These two limits stand apart from the rest, so that the browser client can have them alone. */
export const JSON_LIMITS = { json_depth: 64, json_values: 500_000 } as const;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Joins keys and indexes into an RFC 6901 JSON Pointer. */
export function toPointer(segments: readonly (string | number)[]): string {
  return segments.map((segment) => `/${String(segment).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** Splits an RFC 6901 JSON Pointer into its keys. */
export function fromPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((segment) => segment.replaceAll("~1", "/").replaceAll("~0", "~"));
}
