import type { EventBody } from "../../schemas/audit.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS, limit, pastLimit } from "../../schemas/limits.ts";
import {
  type ApprovalChallenge,
  asksTheSame,
  expiryOf,
  isOpen,
  openChallenge,
} from "../../src/core/approval/challenge.ts";
import { type Denial, deny } from "../../src/core/denial.ts";
import type { PolicyDecision } from "../../src/core/policy/decision.ts";
import { aboutChallenge, countOpenChallenges, endChallenge, latestChallenge, storeChallenge } from "./challenges.ts";
import type { Session } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/**
 * Finds the challenge that stands for a confirmation that is due: an approved one to spend, a pending one to join, or
 * else a new one.
 */
export function confirm(
  tx: Transaction,
  session: Session,
  decision: PolicyDecision,
  about: Pick<EventBody, "decision_id" | "commitment">,
): ApprovalChallenge | Denial {
  const { call, display } = decision.residual;
  const latest = latestChallenge(tx, session.id, call.requestDigest);

  // A model repeats a rejected call. The person is not asked again until the challenge would have expired.
  if (latest?.status === "rejected" && tx.now < expiryOf(latest)) {
    return deny("rejected_by_approver", latest.responses.at(-1)?.message ?? "A person rejected this call.");
  }
  if (latest && isOpen(latest)) {
    if (asksTheSame(latest, decision)) return latest;
    endChallenge(tx, latest, "cancelled", "superseded");
  }

  if (!display) {
    const rule = decision.requirements?.[0]?.rule;
    return deny("no_grant_found", "This call needs confirmation, and the session has nobody to ask.", { rule });
  }
  if (countOpenChallenges(tx, session.id) >= LIMITS.open_challenges) {
    const message = `The number of calls that wait for confirmation ${pastLimit("open_challenges")}.`;
    return deny("too_many_challenges", message, { limit: limit("open_challenges") });
  }

  const { challenge, erasable } = openChallenge(tx.boundary, decision, {
    id: `chl_${tx.address}${tx.random(20)}` as ChallengeID,
    tenant: tx.tenant,
    nonce: tx.random(32),
    now: tx.now,
    notAfter: session.expiresAt,
  });
  storeChallenge(tx, challenge, erasable);
  tx.record({ type: "challenge.opened", ...aboutChallenge(challenge), ...about, digest: challenge.digest });
  return challenge;
}
