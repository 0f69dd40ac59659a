/** Step 11 of a call: finding what meets its confirmation, or asking for it. */

import type { EventOf } from "../../../schemas/audit.ts";
import type { DecisionReason } from "../../../schemas/calls.ts";
import type { ChallengeID } from "../../../schemas/ids.ts";
import { LIMITS, limit, pastLimit } from "../../../schemas/limits.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import {
  type ApprovalChallenge,
  aboutChallenge,
  asksTheSame,
  belongsTo,
  type CancelReason,
  type ChallengeEnd,
  endOf,
  expiryOf,
  isOpen,
  openChallenge,
} from "../approval/challenge.ts";
import { coverageOf, type Uncovered } from "../approval/coverage.ts";
import type { CallParts, EditableCall } from "../approval/edit.ts";
import { countFor, isQuorum } from "../approval/quorum.ts";
import type { Influence } from "../authority/influence.ts";
import type { Approval } from "../authorization/issue.ts";
import { type Denial, deny } from "../denial.ts";
import type { PolicyDecision } from "../policy/decision.ts";
import { answerDigestOf, type BoundCall } from "../policy/residual.ts";
import { carryYes, type Rejection, rejectionBy } from "./edits.ts";
import type { Draft } from "./view.ts";

type Confirmation =
  | { readonly type: "met"; readonly approval: Approval }
  /** `reasons` is what more there is to say, beside the rules that ask. */
  | { readonly type: "pending"; readonly challenge: ApprovalChallenge; readonly reasons: readonly DecisionReason[] }
  /** Someone would be asked, but the call is observed. */
  | { readonly type: "unasked" }
  /** A person said no. */
  | ({ readonly type: "rejected" } & Rejection)
  /** Nobody can be asked. */
  | { readonly type: "denied"; readonly denial: Denial };

type AboutCall = Pick<EventOf<"challenge.opened">, "decision_id" | "commitment" | "call_id">;

interface KnownOfCall {
  readonly fingerprint: string;
  readonly parts: CallParts | undefined;
  readonly influence: Influence;
  /** The request digest that an earlier try of the call had. */
  readonly asked: string | undefined;
  /** The challenge whose edit led to this call. */
  readonly edited: ApprovalChallenge | undefined;
  readonly isLocal?: true | undefined;
}

export function confirm(
  draft: Draft,
  decision: PolicyDecision,
  about: AboutCall,
  { fingerprint, parts, influence, asked, edited, isLocal }: KnownOfCall,
): Confirmation {
  const { call, display, observed } = decision.residual;
  const { requirements = [] } = decision;
  const isDue = decision.outcome === "confirm";

  // The earlier try's challenge ends once the call has moved on: it runs without one, or its tool has changed.
  // Otherwise a yes that was meant for this call would be left for another.
  const isSame = asked === answerDigestOf(call);
  const passed = asked !== undefined && !(isDue && isSame) ? challengesAbout(draft, call, asked) : [];
  const left = ownOf(passed, call);
  if (left) isSame ? endChallenge(draft, left, "used") : endChallenge(draft, left, "cancelled", "superseded");
  for (const { terms, edit } of isSame ? passed : [])
    if (edit && belongsTo(terms, call)) draft.writes.push({ type: "endEdit", challenge: terms.id });
  if (!isDue) return { type: "met", approval: {} };

  // A model repeats a rejected call. Nobody is asked again, by any of the session's agents, until it would have expired.
  const earlier = challengesAbout(draft, call, answerDigestOf(call));
  const rejected = earlier.find(({ status }) => status === "rejected");
  if (rejected) return { type: "rejected", ...rejectionBy(rejected, belongsTo(rejected.terms, call), draft.now) };

  const own = ownOf(earlier, call);
  const challenge = own && asksTheSame(own, decision) ? own : undefined;
  if (own && !challenge) endChallenge(draft, own, "cancelled", "superseded");
  if (challenge?.status === "approved") return { type: "met", approval: { challenge } };

  const grants = draft.view.grants(
    "allow",
    call,
    decision.residual.rules.flatMap(({ asks = [] }) => asks),
  );
  const { boundary, now } = draft;
  const coverage = coverageOf(boundary, decision, grants, { callId: about.call_id, labels: influence.labels, now });
  if (coverage.type === "met") return { type: "met", approval: { challenge, granted: coverage.granted } };
  const { uncovered, lapsed } = coverage;
  // A call that was waiting when its tool came to be observed goes ahead, so nobody is left asked about it.
  if (challenge && observed) endChallenge(draft, challenge, "used");
  else if (challenge) {
    const answered = edited && carryYes(draft, edited, challenge);
    if (answered) draft.writes.push({ type: "answerChallenge", challenge, answered });
    return confirmationBy(answered ?? challenge, lapsed);
  }

  if (!display || isLocal) {
    const quorum = requirements.find(isQuorum);
    const code = quorum ? "quorum_not_met" : lapsed ? "ttl_expired" : "no_grant_found";
    const rule = (quorum ?? requirements[0])?.rule;
    const why = isLocal ? "it has already run" : "the session has nobody to ask";
    return denied(code, `This call needs confirmation, and ${why}.`, { rule });
  }
  const superseded = Number(Boolean(left)) + Number(Boolean(own));
  if (draft.view.countOpenChallenges(call.session) - superseded >= LIMITS.open_challenges) {
    const message = `The number of calls that wait for confirmation ${pastLimit("open_challenges")}.`;
    return denied("too_many_challenges", message, { limit: limit("open_challenges") });
  }
  if (jsonBytes(requirements) > LIMITS.requirements_bytes) {
    const message = `What the rules ask of approvers ${pastLimit("requirements_bytes")}.`;
    return denied("evaluation_error", message, { limit: limit("requirements_bytes") });
  }
  if (observed) return { type: "unasked" };
  const before = edited?.editable;
  const editable = parts && { ...parts, earlier: before ? [...before.earlier, before.shown] : [] };
  return confirmationBy(ask(draft, decision, about, { fingerprint, editable, uncovered }, edited), lapsed);
}

/** Spends what met a confirmation. It is not given back if the authorization goes unused. */
export function spendApproval(draft: Draft, { challenge, granted }: Approval): void {
  for (const grant of granted?.grants ?? []) draft.writes.push({ type: "useGrant", grant });
  if (challenge) endChallenge(draft, challenge, "used");
}

function endChallenge(draft: Draft, challenge: ApprovalChallenge, status: ChallengeEnd, why?: CancelReason): void {
  draft.writes.push({ type: "endChallenge", challenge, status });
  draft.events.push(endOf(challenge, status, why));
}

/** The challenges about a request. Those that have expired end here, so that nothing depends on the alarm being on time. */
function challengesAbout(draft: Draft, { session }: BoundCall, requestDigest: string): ApprovalChallenge[] {
  return draft.view.challenges(session, requestDigest).filter((challenge) => {
    const hasExpired = isOpen(challenge) && draft.now >= expiryOf(challenge);
    if (hasExpired) endChallenge(draft, challenge, "expired");
    return !hasExpired;
  });
}

function ownOf(challenges: readonly ApprovalChallenge[], call: BoundCall): ApprovalChallenge | undefined {
  return challenges.find((challenge) => isOpen(challenge) && belongsTo(challenge.terms, call));
}

function ask(
  draft: Draft,
  decision: PolicyDecision,
  about: AboutCall,
  call: { fingerprint: string; editable: EditableCall | undefined; uncovered: Uncovered },
  edited: ApprovalChallenge | undefined,
) {
  const { boundary, tenant, address, now, random } = draft;
  const id = `chl_${address}${random(20)}` as ChallengeID;
  const { challenge, erasable } = openChallenge(boundary, decision, {
    id,
    tenant,
    nonce: random(32),
    ...call,
    now,
  });
  draft.events.push({ ...aboutChallenge(challenge), ...about, type: "challenge.opened", digest: challenge.digest });
  // It is stored with the editor's yes already on it, so that nobody is told of a challenge which that yes settles.
  const opened = (edited && carryYes(draft, edited, challenge)) ?? challenge;
  draft.writes.push({ type: "openChallenge", challenge: opened, erasable });
  return opened;
}

/** `lapsed` says that a grant which has expired would have spared the call its wait. */
function confirmationBy(challenge: ApprovalChallenge, lapsed: boolean): Confirmation {
  if (challenge.status === "approved") return { type: "met", approval: { challenge } };
  const short = challenge.terms.requirements.flatMap((requirement, index): DecisionReason[] => {
    const [{ rule, need }, have] = [requirement, countFor(challenge, index)];
    const message = `It has ${have} of ${need} approvals.`;
    return isQuorum(requirement) && have < need ? [{ code: "quorum_not_met", rule, message }] : [];
  });
  const expired = { code: "ttl_expired", message: "A grant that covered this call has expired." } as const;
  return { type: "pending", challenge, reasons: lapsed ? [expired] : short };
}

function denied(...reason: Parameters<typeof deny>): Confirmation {
  return { type: "denied", denial: deny(...reason) };
}
