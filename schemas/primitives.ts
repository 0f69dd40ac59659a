/** The values that many formats share. */
import * as v from "valibot";
import { described, matching, text } from "./fields.ts";
import { isJsonObject, type Json, type JsonObject } from "./json.ts";
import { LIMITS, type LimitName, pastLimit } from "./limits.ts";

export const Name = text("name_length");
export const Message = text("message_length");
export const PositiveInteger = v.pipe(
  v.number(),
  v.integer("must be a whole number"),
  v.minValue(1, "must be at least 1"),
);
export const Count = v.pipe(v.number(), v.integer("must be a whole number"), v.minValue(0, "must not be negative"));
export const Timestamp = v.pipe(
  v.string(),
  v.check(isTimestamp, "must be an RFC 3339 time, such as 2026-01-31T09:00:00Z"),
  v.metadata({ format: "date-time" }),
);
export const Digest = matching(/^[\w-]{43}$/, "must be an unpadded base64url SHA-256 digest");
/** Of the ways to spell the same bytes, only the one whose spare bits are zero, so that equal keys are equal texts. */
export const PublicKey = matching(
  /^[\w-]{42}[AEIMQUYcgkosw048]$/,
  "must be an Ed25519 public key: 32 bytes in unpadded base64url",
);
export const Signature = matching(/^[\w-]{85}[AQgw]$/, "must be an Ed25519 signature: 64 bytes in unpadded base64url");
export const Cursor = matching(/^\d{1,15}$/, "must be the cursor of an earlier page");
export const POINTER = /^(\/([^/~]|~[01])*)+$/;
export const Pointer = v.pipe(text("message_length"), v.regex(POINTER, "must be a JSON Pointer, such as /amount"));
const SLUG = /^[A-Za-z0-9._-]{1,128}$/;
export const Slug = matching(SLUG, "must be 1 to 128 letters, digits, dots, dashes or underscores");

// Users' own JSON passes through untouched: Valibot's `record` would copy it, and drop keys such as `constructor`.
export const AnyJson = v.custom<Json>((input) => input !== undefined);
export const AnyJsonObject = v.pipe(
  v.custom<JsonObject>(isJsonObject, "must be an object"),
  v.metadata({ type: "object" }),
);

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^[1-9]\d{0,7}[smhd]$/;

export const Duration = matching(DURATION, "must be a duration such as 90s, 15m, 8h or 30d");

export const EffectiveAt = described(Timestamp, "From this time on, the change is in effect everywhere.");

export function wholeNumber(limit: LimitName) {
  return v.pipe(PositiveInteger, v.maxValue(LIMITS[limit], pastLimit(limit)));
}

export function duration(limit: LimitName) {
  return v.pipe(
    Duration,
    v.check((value) => !DURATION.test(value) || milliseconds(value) <= LIMITS[limit] * 1000, pastLimit(limit)),
  );
}

/** The length of a duration that `Duration` accepted. */
export function milliseconds(value: string): number {
  return Number.parseInt(value, 10) * UNIT_MS[value.at(-1) as keyof typeof UNIT_MS];
}

export function isSlug(value: unknown): boolean {
  return typeof value === "string" && SLUG.test(value);
}

export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString();
}

function isTimestamp(time: string): boolean {
  const day = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.exec(time)?.[1];
  // Date.parse reads the 30th of February as a day in March.
  return day !== undefined && !Number.isNaN(Date.parse(time)) && timestamp(Date.parse(day)).startsWith(day);
}
