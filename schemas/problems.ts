import * as v from "valibot";
import { type Limit, type LimitName, limit, pastLimit } from "./limits.ts";

/** Every error code of the API, with its HTTP status and title. */
export const PROBLEMS = {
  invalid_json: [400, "The body is not strict JSON"],
  invalid_request: [400, "The request is malformed"],
  unauthenticated: [401, "The credential is missing or not valid"],
  forbidden: [403, "The credential may not do this"],
  origin_not_allowed: [403, "The session does not list this origin"],
  not_eligible: [403, "This person may not answer the challenge"],
  capability_escalation: [403, "The delegation would widen authority"],
  session_ended: [403, "The session has ended"],
  revoked: [403, "The authorization was revoked"],
  not_found: [404, "Not found"],
  method_not_allowed: [405, "The route does not take this method"],
  already_consumed: [409, "The call was already consumed"],
  policy_changed: [409, "The policy changed since the authorization was issued"],
  definition_changed: [409, "The tool's definition changed since the authorization was issued"],
  call_id_conflict: [409, "The call id names another request"],
  session_conflict: [409, "The external id names a session with other claims"],
  challenge_closed: [409, "The challenge is no longer pending"],
  tenant_exists: [409, "The tenant exists"],
  server_exists: [409, "The server exists"],
  last_admin_key: [409, "The last admin key cannot be revoked"],
  expired: [410, "Expired"],
  release_changed: [412, "The active release is not the one in If-Match"],
  too_large: [413, "Too large"],
  invalid_configuration: [422, "The configuration has errors"],
  invalid_token: [422, "The authorization token is not valid"],
  binding_mismatch: [422, "The authorization is for another call"],
  digest_mismatch: [422, "The digest is not this challenge's"],
  not_editable: [422, "The edit changes an argument that this person may not change"],
  invalid_edit: [422, "The edited arguments are not valid"],
  signature_required: [422, "The answer must be signed"],
  invalid_signature: [422, "The signature is not valid"],
  rate_limited: [429, "Too many calls"],
  too_many: [429, "Too many are open"],
  internal_error: [500, "Internal error"],
  unavailable: [503, "A part of the service is unavailable"],
  not_configured: [503, "The service lacks its secrets"],
} as const;

export type ProblemCode = keyof typeof PROBLEMS;

export const CallOutcome = v.picklist(["succeeded", "failed", "unknown"]);
export type CallOutcome = v.InferOutput<typeof CallOutcome>;

export const PassedLimit = v.strictObject({ name: v.string(), value: v.number() });

/** One fault, or one doubt, in a configuration. `path` is a JSON Pointer into it. */
export const Finding = v.strictObject({
  code: v.string(),
  path: v.string(),
  message: v.string(),
  limit: v.optional(PassedLimit),
});
export type Finding = v.InferOutput<typeof Finding>;

/** An RFC 9457 problem. Programs branch on `code`; `detail` is for people. */
export const Problem = v.strictObject({
  type: v.string(),
  title: v.string(),
  status: v.number(),
  code: v.picklist(Object.keys(PROBLEMS) as ProblemCode[]),
  detail: v.string(),
  path: v.optional(v.string()),
  limit: v.optional(PassedLimit),
  retry_after: v.optional(v.number()),
  outcome: v.optional(CallOutcome),
  errors: v.optional(v.array(Finding)),
});
export type Problem = v.InferOutput<typeof Problem>;

/** A problem as a plain value, which is how the Durable Objects return one. */
export interface Refusal extends Omit<Problem, "type" | "title" | "status" | "code"> {
  readonly refused: ProblemCode;
}

export function refusal(code: ProblemCode, detail: string, more?: Omit<Refusal, "refused" | "detail">): Refusal {
  return { refused: code, detail, ...more };
}

/** Refuses `what` for passing a limit, and names the limit. */
export function overLimit(code: ProblemCode, what: string, name: LimitName): Refusal & { limit: Limit } {
  return { refused: code, detail: `${what} ${pastLimit(name)}.`, limit: limit(name) };
}

export function isRefusal(value: unknown): value is Refusal {
  return typeof value === "object" && value !== null && "refused" in value;
}
