import type { EventOf } from "../../schemas/audit.ts";
import type { DecisionReason } from "../../schemas/calls.ts";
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
import { findAllowGrant, type GrantedConfirmation } from "../../src/core/approval/grants.ts";
import { countFor, isQuorum } from "../../src/core/approval/quorum.ts";
import { type Denial, deny } from "../../src/core/denial.ts";
import type { PolicyDecision } from "../../src/core/policy/decision.ts";
import type { BoundCall } from "../../src/core/policy/residual.ts";
import { jsonBytes } from "../../src/lang/json/write.ts";
import { aboutChallenge, challengesAbout, countOpenChallenges, endChallenge, storeChallenge } from "./challenges.ts";
import { grantsFor, useGrant } from "./grants.ts";
import type { Transaction } from "./transaction.ts";

/** What meets a confirmation. A challenge beside a grant was still pending: the grant has answered it. */
export interface Met {
  readonly challenge: ApprovalChallenge | undefined;
  readonly granted?: GrantedConfirmation;
}

/** The challenge that a call must wait for, and whether a grant that has expired would have spared it that. */
export interface Asked {
  readonly pending: ApprovalChallenge;
  readonly lapsed: boolean;
}

type AboutCall = Pick<EventOf<"challenge.opened">, "decision_id" | "commitment" | "call_id">;

/** Settles a confirmation that is due: by a remembered rejection, an approval, a grant, or else by asking. */
export function confirm(
  tx: Transaction,
  decision: PolicyDecision,
  about: AboutCall,
  fingerprint: string,
): Met | Asked | Denial {
  const { call } = decision.residual;
  const earlier = challengesAbout(tx, call.session, call.requestDigest);

  // A model repeats a rejected call. Nobody is asked again, by any of the session's agents, until it would have expired.
  const rejected = earlier.find(({ status }) => status === "rejected");
  if (rejected)
    return deny("rejected_by_approver", rejected.responses.at(-1)?.message ?? "A person rejected this call.");

  const own = earlier.find((challenge) => isOpen(challenge) && belongsTo(challenge.terms, call));
  const challenge = own && asksTheSame(own, decision) ? own : undefined;
  if (own && !challenge) endChallenge(tx, own, "cancelled", "superseded");
  if (challenge?.status === "approved") return { challenge };

  const granted = findAllowGrant(tx.boundary, decision, grantsFor(tx, "allow", call), about.call_id, tx.now);
  if (typeof granted === "object") return { challenge, granted };

  const lapsed = granted === "expired";
  const pending = challenge ?? nobodyToAsk(decision, lapsed) ?? ask(tx, decision, about, fingerprint);
  return "denied" in pending ? pending : { pending, lapsed };
}

function ask(
  tx: Transaction,
  decision: PolicyDecision,
  about: AboutCall,
  fingerprint: string,
): ApprovalChallenge | Denial {
  if (countOpenChallenges(tx, decision.residual.call.session) >= LIMITS.open_challenges) {
    const message = `The number of calls that wait for confirmation ${pastLimit("open_challenges")}.`;
    return deny("too_many_challenges", message, { limit: limit("open_challenges") });
  }
  if (jsonBytes(decision.requirements) > LIMITS.requirements_bytes) {
    return deny("evaluation_error", `What the rules ask of approvers ${pastLimit("requirements_bytes")}.`, {
      limit: limit("requirements_bytes"),
    });
  }
  const id = `chl_${tx.address}${tx.random(20)}` as ChallengeID;
  const { challenge, erasable } = openChallenge(tx.boundary, decision, {
    id,
    tenant: tx.tenant,
    nonce: tx.random(32),
    fingerprint,
    now: tx.now,
  });
  storeChallenge(tx, challenge, erasable);
  tx.record({ ...aboutChallenge(challenge), ...about, type: "challenge.opened", digest: challenge.digest });
  return challenge;
}

/** What more there is to say about a call that must wait, beside the rules that ask. */
export function whyUnmet({ pending, lapsed }: Asked): DecisionReason[] {
  if (lapsed) return [{ code: "ttl_expired", message: "A grant that covered this call has expired." }];
  return pending.terms.requirements.flatMap((requirement, index) => {
    const [{ rule, need }, have] = [requirement, countFor(pending, index)];
    return isQuorum(requirement) && have < need
      ? { code: "quorum_not_met" as const, rule, message: `It has ${have} of ${need} approvals.` }
      : [];
  });
}

/**
 * Ends the challenge that an earlier try of a call opened, once the call has moved on: it runs without one, or its tool
 * has changed. Otherwise a yes that was meant for it would be left for another call.
 */
export function leaveChallenge(tx: Transaction, call: BoundCall, earlierDigest: string): void {
  for (const challenge of challengesAbout(tx, call.session, earlierDigest)) {
    if (!isOpen(challenge) || !belongsTo(challenge.terms, call)) continue;
    if (earlierDigest === call.requestDigest) endChallenge(tx, challenge, "used");
    else endChallenge(tx, challenge, "cancelled", "superseded");
  }
}

/** Spends what met a confirmation. It is not given back if the authorization goes unused. */
export function spendConfirmation(tx: Transaction, { challenge, granted }: Met): void {
  if (granted) useGrant(tx, granted.grant);
  if (challenge) endChallenge(tx, challenge, "used");
}
