import type {
  Challenge,
  ChallengeStatus,
  ChallengeTerms,
  NewResponse,
  RecordedResponse,
} from "../../../schemas/challenges.ts";
import type { ChallengeID } from "../../../schemas/ids.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny } from "../denial.ts";
import { digestJson } from "../digest.ts";
import { canonicalJson } from "../json/write.ts";
import { expectDecision, type PolicyDecision } from "../policy/decision.ts";
import type { BoundCall } from "../policy/residual.ts";
import { showResources } from "../resources/resource.ts";

/** The part of a challenge that is erased when it ends. */
export type ErasableTerms = Pick<ChallengeTerms, "arguments" | "nonce">;

/** The part that stays, as plain data. */
export interface ChallengeRecord {
  readonly terms: Omit<ChallengeTerms, keyof ErasableTerms>;
  readonly digest: string;
  readonly status: ChallengeStatus;
  readonly responses: readonly RecordedResponse[];
}

/** An expiring request for a person's yes to one exact call. */
export type ApprovalChallenge = Sealed<"ApprovalChallenge", ChallengeRecord>;

const challenges = stage<ApprovalChallenge>("ApprovalChallenge");

export interface ChallengeOpening {
  readonly id: ChallengeID;
  readonly tenant: string;
  readonly nonce: string;
  readonly now: number;
}

/** Denies a decision that asks for confirmation in a session that is not interactive. */
export function nobodyToAsk({ requirements, residual }: PolicyDecision): Denial | undefined {
  if (!requirements || residual.display) return undefined;
  const rule = requirements[0]?.rule;
  return deny("no_grant_found", "This call needs confirmation, and the session has nobody to ask.", { rule });
}

export function openChallenge(
  boundary: HostCapabilityBoundary,
  decision: PolicyDecision,
  { id, tenant, nonce, now }: ChallengeOpening,
): { challenge: ApprovalChallenge; erasable: ErasableTerms } {
  expectDecision(boundary, decision);
  const { call, display, notAfter } = decision.residual;
  if (!decision.requirements || !display) throw new BoundaryError("This decision asks nobody for confirmation.");

  const erasable = { arguments: display.arguments, nonce };
  const terms: ChallengeRecord["terms"] = {
    v: 1,
    id,
    tenant,
    subject: call.subject,
    session_id: call.session,
    delegation_id: call.delegation,
    parent: call.parent,
    tool: call.tool,
    cwd: call.cwd,
    resources: showResources(call.resources),
    capabilities: [...call.capabilities],
    risk: display.risk,
    requirements: [...decision.requirements],
    request_digest: call.requestDigest,
    created_at: timestamp(now),
    expires_at: timestamp(Math.min(now + milliseconds(DEFAULTS.challenge_ttl), notAfter)),
  };
  const digest = digestJson({ ...terms, ...erasable });
  return { challenge: challenges.seal(boundary, { terms, digest, status: "pending", responses: [] }), erasable };
}

/** Takes back a challenge from the ledger's own storage. */
export function restoreChallenge(boundary: HostCapabilityBoundary, record: ChallengeRecord): ApprovalChallenge {
  if (record.terms.v !== 1) throw new Error("This challenge was written in a format that this version cannot read.");
  return challenges.seal(boundary, { ...record });
}

/** Whether a challenge can still lead to a call: it awaits an answer, or has a yes that is not yet spent. */
export function isOpen({ status }: Pick<ChallengeRecord, "status">): boolean {
  return status === "pending" || status === "approved";
}

export function expiryOf({ terms }: ChallengeRecord): number {
  return Date.parse(terms.expires_at);
}

/** A challenge belongs to one session, delegation and parent. */
export function belongsTo(terms: ChallengeRecord["terms"], call: BoundCall): boolean {
  return terms.session_id === call.session && terms.delegation_id === call.delegation && terms.parent === call.parent;
}

/** Whether a challenge put to its approver the very question that this decision raises. */
export function asksTheSame({ terms }: ChallengeRecord, { residual: { call }, requirements }: PolicyDecision): boolean {
  return (
    belongsTo(terms, call) &&
    terms.request_digest === call.requestDigest &&
    canonicalJson([terms.capabilities, terms.requirements]) === canonicalJson([call.capabilities, requirements ?? []])
  );
}

/** Whether a challenge holds an unspent, unexpired yes to this decision's question. */
export function approves(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  decision: PolicyDecision,
  now: number,
): boolean {
  challenges.expect(boundary, challenge);
  return challenge.status === "approved" && now < expiryOf(challenge) && asksTheSame(challenge, decision);
}

/** A person who answers, as their credential establishes them. */
export interface Responder {
  readonly id: string;
  /** A relay only vouches for the person. They hold no approver key of their own. */
  readonly relayed: boolean;
}

/** One eligible person's answer to one exact challenge. */
export type ConfirmationResponse = Sealed<"ConfirmationResponse", { digest: string; response: RecordedResponse }>;

const responses = stage<ConfirmationResponse>("ConfirmationResponse");

export function validateResponse(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  { digest, verdict, message }: Omit<NewResponse, "approver">,
  responder: Responder,
  now: number,
): ConfirmationResponse | Refusal {
  challenges.expect(boundary, challenge);
  if (responder.relayed && responder.id !== challenge.terms.subject) {
    return refusal("not_eligible", "Through a relay, only the subject may answer this challenge.");
  }
  if (challenge.status === "expired" || (isOpen(challenge) && now >= expiryOf(challenge))) {
    return refusal("expired", "The challenge has expired.");
  }
  if (challenge.status !== "pending")
    return refusal("challenge_closed", `The challenge is already ${challenge.status}.`);
  if (digest !== challenge.digest) {
    return refusal("digest_mismatch", "Quote the digest of the challenge that the person was shown.", {
      path: "/digest",
    });
  }
  return responses.seal(boundary, {
    digest,
    response: { approver: responder.id, verdict, message, time: timestamp(now) },
  });
}

/** The challenge after a response. One rejection ends it. */
export function answerChallenge(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  answer: ConfirmationResponse,
): ApprovalChallenge {
  challenges.expect(boundary, challenge);
  responses.expect(boundary, answer);
  if (answer.digest !== challenge.digest) throw new BoundaryError("The response is to another challenge.");
  const status = answer.response.verdict === "approve" ? "approved" : "rejected";
  return challenges.seal(boundary, { ...challenge, status, responses: [...challenge.responses, answer.response] });
}

/** A challenge as the API shows it. */
export function showChallenge(challenge: ChallengeRecord, erasable: ErasableTerms | undefined): Challenge {
  const { terms, digest, status } = challenge;
  const have = challenge.responses.filter(({ verdict }) => verdict === "approve").length;
  const requirements = terms.requirements.map((requirement) => ({ ...requirement, have }));
  return { ...terms, ...erasable, status, digest, requirements, responses: [...challenge.responses] };
}
