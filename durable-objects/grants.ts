/** What a subject's grants and the tenant's have in common. */
import type { Grant } from "../schemas/grants.ts";
import { type Refusal, refusal } from "../schemas/problems.ts";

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
