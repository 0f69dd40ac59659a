import type { EventBody } from "../../schemas/audit.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS, limit, pastLimit } from "../../schemas/limits.ts";
import {
  type ApprovalChallenge,
  asksTheSame,
  belongsTo,
  isOpen,
  nobodyToAsk,
  openChallenge,
} from "../../src/core/approval/challenge.ts";
import { type Denial, deny } from "../../src/core/denial.ts";
import type { PolicyDecision } from "../../src/core/policy/decision.ts";
import { aboutChallenge, challengesAbout, countOpenChallenges, endChallenge, storeChallenge } from "./challenges.ts";
import type { Transaction } from "./transaction.ts";

/**
 * Finds the challenge that stands for a confirmation that is due: an approved one to spend, a pending one to join, or
 * else a new one.
 */
export function confirm(
  tx: Transaction,
  decision: PolicyDecision,
  about: Pick<EventBody, "decision_id" | "commitment">,
): ApprovalChallenge | Denial {
  const { call } = decision.residual;
  const earlier = challengesAbout(tx, call.session, call.requestDigest);

  // A model repeats a rejected call. Nobody is asked again, by any of the session's agents, until it would have expired.
  const rejected = earlier.find(({ status }) => status === "rejected");
  if (rejected)
    return deny("rejected_by_approver", rejected.responses.at(-1)?.message ?? "A person rejected this call.");

  const own = earlier.find((challenge) => isOpen(challenge) && belongsTo(challenge.terms, call));
  if (own && asksTheSame(own, decision)) return own;
  if (own) endChallenge(tx, own, "cancelled", "superseded");

  const unattended = nobodyToAsk(decision);
  if (unattended) return unattended;
  if (countOpenChallenges(tx, call.session) >= LIMITS.open_challenges) {
    const message = `The number of calls that wait for confirmation ${pastLimit("open_challenges")}.`;
    return deny("too_many_challenges", message, { limit: limit("open_challenges") });
  }

  const { challenge, erasable } = openChallenge(tx.boundary, decision, {
    id: `chl_${tx.address}${tx.random(20)}` as ChallengeID,
    tenant: tx.tenant,
    nonce: tx.random(32),
    now: tx.now,
  });
  storeChallenge(tx, challenge, erasable);
  tx.record({ type: "challenge.opened", ...aboutChallenge(challenge), ...about, digest: challenge.digest });
  return challenge;
}
