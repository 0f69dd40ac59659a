import type { Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import type * as v from "valibot";
import { IdempotencyKey } from "../../../schemas/calls.ts";
import type { Remember } from "../../../schemas/grants.ts";
import type { Json } from "../../../schemas/json.ts";
import { LIMITS, type LimitName, limit } from "../../../schemas/limits.ts";
import { overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Scenario } from "../../../schemas/scenario.ts";
import type { Scope } from "../../../schemas/scope.ts";
import { patternFaults } from "../../core/authority/scope.ts";
import { type FormatError, readFormat } from "../../core/format.ts";
import { workspaceFault } from "../../core/resources/patterns.ts";
import { LIMIT_PASSED, parseJson } from "../../lang/json/parse.ts";
import { readUtf8 } from "../../lang/utf8.ts";
import { Refused } from "./problem.ts";

const DISCARDED_BYTES = 32 * 1024 * 1024;

/** Reads a body as strict JSON. */
export async function readBody(c: Context, most: LimitName): Promise<Json> {
  return parseBody(await readBytes(c, most));
}

export async function readBytes(c: Context, most: LimitName): Promise<Uint8Array> {
  const announced = Number(c.req.header("Content-Length") ?? Infinity);
  const onError = async () => {
    // A client that is still sending sees a reset in place of the refusal, so a body not far past the limit is let in.
    if (announced <= DISCARDED_BYTES) await c.req.raw.body?.pipeTo(new WritableStream());
    throw new Refused(overLimit("too_large", "The size of the body", most));
  };
  // The runtime holds a body to the length that was announced, and it is much cheaper to read one that is not a stream.
  if (!(announced <= LIMITS[most]) || c.req.header("Transfer-Encoding")) {
    await bodyLimit({ maxSize: LIMITS[most], onError })(c, async () => {});
  }
  return new Uint8Array(await c.req.raw.arrayBuffer());
}

export function parseBody(bytes: Uint8Array): Json {
  const text = readUtf8(bytes);
  if (text === undefined) throw new Refused(refusal("invalid_json", "The body is not UTF-8."));
  const parsed = parseJson(text);
  if (parsed.ok) return parsed.value;
  const { code, message, offset } = parsed.error;
  const passed = LIMIT_PASSED[code];
  throw new Refused(
    refusal("invalid_json", `${message} (At character ${offset}.)`, { limit: passed && limit(passed) }),
  );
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

/** Refuses a scope, at `path` in the body, that has a malformed pattern. Such a pattern would silently cover nothing. */
export function expectPatterns({ resources }: Pick<Scope, "resources">, path: string): void {
  const [fault] = patternFaults(resources);
  if (fault) throw new Refused(malformed({ ...fault, path: `${path}/resources${fault.path}` }, "The body"));
}

/** The same, for the patterns of a grant or of a remembered answer. */
export function expectGrantPatterns({ resources, readable = [] }: Remember, path: string): void {
  if (resources) expectPatterns({ resources }, path);
  const [fault] = patternFaults({ path: readable });
  if (fault)
    throw new Refused(malformed({ ...fault, path: fault.path.replace("/path", `${path}/readable`) }, "The body"));
}

/** Refuses a session's intent or workspace that is well formed, and yet cannot be used. */
export function expectGround({ intent, workspace }: Pick<Scenario, "intent" | "workspace">): void {
  if (intent) expectPatterns(intent, "/intent");
  const fault = workspace && workspaceFault(workspace);
  if (!fault) return;
  throw new Refused(
    malformed({ path: `/workspace/${fault.keys.join("/")}`, message: `${fault.message}.` }, "The body"),
  );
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
