import type { Grant, ListedGrant, NewGrant } from "../../../schemas/grants.ts";
import { DEFAULTS, LIMITS } from "../../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import { answerDigestOf, type BoundCall } from "../policy/residual.ts";
import { NO_DEFINITION } from "../registry/unregistered.ts";
import { resourceKind } from "../resources/kinds.ts";
import { touchesAny } from "../resources/match.ts";

/** A grant as it is asked for, with who asks and the tool's present definition. */
export type GrantClaim = Omit<NewGrant, "approver"> &
  Pick<Grant, "created_by" | "challenge_id" | "message" | "request" | "fingerprint" | "given_in"> & {
    definition: string;
  };

function faultOf(claim: GrantClaim) {
  const { effect, lifetime, subject, session_id, call_id, request_digest, uses, resources = "*" } = claim;
  const kinds = resources === "*" ? undefined : Object.entries(resources).filter(([, patterns]) => patterns.length > 0);
  const isTenantWide = subject === undefined && session_id === undefined;
  const faults: [boolean, field: string, detail: string][] = [
    [lifetime === "session" && session_id === undefined, "session_id", "A session grant needs session_id."],
    [
      lifetime === "permanent" && session_id !== undefined,
      "session_id",
      "A permanent grant is a subject's, not a session's.",
    ],
    [lifetime === "once" && isTenantWide, "subject", "A once grant needs subject or session_id."],
    [
      lifetime === "once" && request_digest === undefined,
      "request_digest",
      "A once grant needs request_digest or call_id.",
    ],
    [lifetime !== "once" && call_id !== undefined, "call_id", "Only a once grant names a call."],
    [
      uses !== undefined && (lifetime === "once" || effect === "deny"),
      "uses",
      "A once grant or a deny grant has no count of uses.",
    ],
    [uses !== undefined && isTenantWide, "uses", "A tenant-wide grant has no count of uses."],
    [
      kinds?.some(([kind]) => resourceKind(kind).rulesOnly) === true,
      "resources",
      "Only rules see operands. Name paths or commands.",
    ],
    [
      claim.readable !== undefined && (effect === "deny" || !kinds),
      "readable",
      "readable goes with an allow grant's patterns in resources.",
    ],
    [effect === "deny" && kinds?.length === 0, "resources", "A deny grant with no patterns would match nothing."],
  ];
  return faults.find(([found]) => found);
}

/** Makes a grant. `notAfter` is the end of its session, if it has one. */
export function makeGrant(claim: GrantClaim, id: Grant["id"], now: number, notAfter = Infinity): Grant | Refusal {
  const [, field, detail] = faultOf(claim) ?? [];
  if (detail) return refusal("invalid_request", detail, { path: `/${field}` });

  const { ttl: asked, definition, fingerprint, ...terms } = claim;
  const allows = claim.effect === "allow";
  const ttl =
    asked ??
    (allows ? DEFAULTS[claim.lifetime === "permanent" ? "permanent_grant_ttl" : "session_grant_ttl"] : undefined);
  const lasts = ttl === undefined ? Infinity : milliseconds(ttl);
  const most = allows ? "grant_seconds" : "window_seconds";
  if (ttl !== undefined && lasts > LIMITS[most] * 1000)
    return { ...overLimit("invalid_request", "The grant's ttl", most), path: "/ttl" };

  const isExact = claim.request_digest !== undefined;
  const expiresAt = Math.min(now + lasts, notAfter);
  return {
    id,
    ...terms,
    uses: allows && claim.lifetime === "once" ? 1 : claim.uses,
    definition: allows || (isExact && !fingerprint) ? definition : undefined,
    fingerprint: !allows && isExact ? fingerprint : undefined,
    created_at: timestamp(now),
    expires_at: expiresAt === Infinity ? undefined : timestamp(expiresAt),
  };
}

export function hasExpired({ expires_at }: Grant, now: number): boolean {
  return expires_at !== undefined && now >= Date.parse(expires_at);
}

/** `definition` is the digest of the tool's present one, if it has one. */
export function statusOf(grant: Grant, definition: string | undefined, now: number): ListedGrant["status"] {
  if (hasExpired(grant, now)) return "expired";
  if (grant.uses === 0) return "spent";
  return grant.definition !== undefined && grant.definition !== definition ? "definition_changed" : "active";
}

/** A call, with the id by which a once grant may name it, and a digest of it that leaves the definition out. */
export interface NamedCall {
  readonly call: BoundCall;
  readonly callId: string | undefined;
  readonly fingerprint?: string;
}

/** Whether a grant is about a call, whatever that touches. */
export function isAbout(grant: Grant, { call, callId, fingerprint }: NamedCall): boolean {
  return (
    grant.tool === call.tool &&
    (grant.subject ?? call.subject) === call.subject &&
    (grant.session_id ?? call.session) === call.session &&
    // The model chooses call ids, so a new one must not get round a no.
    (grant.effect === "deny" || (grant.call_id ?? callId) === callId) &&
    ([undefined, call.requestDigest, answerDigestOf(call)].includes(grant.request_digest) ||
      (fingerprint !== undefined && grant.fingerprint === fingerprint))
  );
}

export function deniedBy({ message = "A standing grant denies this call." }: Grant) {
  return { code: "denied_by_grant", message } as const;
}

/** A deny grant need only touch one of the call's resources. */
export function findDenyGrant(grants: readonly Grant[], named: NamedCall, now: number): Grant | undefined {
  const { definition, resources: touched, workspace } = named.call;
  // A grant outlives its tool's definition, without which a call may touch anything.
  const touches = ({ resources = "*" }: Grant) =>
    definition === NO_DEFINITION || touchesAny(resources, touched, workspace);
  return grants.find(
    (grant) => grant.effect === "deny" && !hasExpired(grant, now) && isAbout(grant, named) && touches(grant),
  );
}

/** An expired grant stays in the list this long, so that a call which it would have met can say so. */
export const EXPIRED_GRANT_KEPT_MS = 24 * 3_600_000;

export const NO_GRANT = refusal("not_found", "No grant has this id.");

export function checkRevoker({ created_by: maker }: Grant, by: Grant["created_by"]): Refusal | undefined {
  if (by.as === "admin" || (by.as === maker.as && by.id === maker.id)) return undefined;
  return refusal("forbidden", "A grant is revoked by its maker or by an admin.");
}

/** Its patterns can spell a whole command, and its digests would help to guess arguments, so the log has neither. */
export function aboutGrant(grant: Grant) {
  return {
    grant_id: grant.id,
    session: grant.session_id,
    tool: grant.tool,
    effect: grant.effect,
    lifetime: grant.lifetime,
    challenge_id: grant.challenge_id,
    approver: grant.created_by.id,
  };
}
