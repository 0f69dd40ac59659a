import type { Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import type * as v from "valibot";
import { IdempotencyKey } from "../../../schemas/calls.ts";
import type { Json } from "../../../schemas/json.ts";
import { LIMITS, type LimitName, limit } from "../../../schemas/limits.ts";
import { overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import { type FormatError, readFormat } from "../../core/format.ts";
import { parseJson } from "../../core/json/parse.ts";
import { Refused } from "./problem.ts";

/** Reads a body as strict JSON. One that says it is too large is refused unread. */
export async function readBody(c: Context, most: LimitName): Promise<Json> {
  const onError = () => {
    throw new Refused(overLimit("too_large", "The size of the body", most));
  };
  await bodyLimit({ maxSize: LIMITS[most], onError })(c, async () => {});

  const parsed = parseJson(decode(await c.req.raw.arrayBuffer()));
  if (parsed.ok) return parsed.value;
  const { code, message, offset } = parsed.error;
  const passed = code === "too_deep" ? limit("json_depth") : undefined;
  throw new Refused(refusal("invalid_json", `${message} (At character ${offset}.)`, { limit: passed }));
}

function decode(bytes: ArrayBuffer): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    throw new Refused(refusal("invalid_json", "The body is not UTF-8."));
  }
}

/** Checks a part of a request against its format. */
export function expectFormat<S extends v.GenericSchema>(format: S, value: unknown, part: string): v.InferOutput<S> {
  const read = readFormat(format, value);
  if (read.ok) return read.value;
  throw new Refused(malformed(read.errors[0], part));
}

export function malformed({ path, message, limit }: FormatError, part: string): Refusal {
  // Too many of something is a size. Too long a time, or too high a number, is a wrong value.
  const isSize = limit !== undefined && part === "The body" && !/_seconds$|_per_minute$/.test(limit.name);
  return refusal(isSize ? "too_large" : "invalid_request", `${path ? `${part}'s ${path}` : part} ${message}`, {
    path,
    limit,
  });
}

/** Reads an id from the path. One that cannot exist is as good as one that does not. */
export function pathParameter<S extends v.GenericSchema>(c: Context, name: string, format: S): v.InferOutput<S> {
  const read = readFormat(format, c.req.param(name));
  if (read.ok) return read.value;
  throw new Refused(refusal("not_found", `The ${name} in the path ${read.errors[0].message}`));
}

export function idempotencyKeyOf(c: Context): IdempotencyKey | undefined {
  const header = c.req.header("Idempotency-Key");
  return header === undefined ? undefined : expectFormat(IdempotencyKey, header, "Idempotency-Key");
}
