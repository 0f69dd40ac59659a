import type { NewResponse, RecordedResponse } from "../../../schemas/challenges.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type ApprovalChallenge, ballotOf, expectChallenge, expiryOf, isOpen, restoreChallenge } from "./challenge.ts";
import { isMet, openTo, qualifiedFor, type Responder } from "./quorum.ts";

/** A response whose `signature`, if it has one, has been verified against the responder's public key. */
export type ResponseClaim = Omit<NewResponse, "approver">;

/** One eligible person's answer to one exact challenge, as it then stood. */
type ConfirmationResponse = Sealed<
  "ConfirmationResponse",
  { challenge: ApprovalChallenge; response: RecordedResponse }
>;

const responses = stage<ConfirmationResponse>("ConfirmationResponse");

/** Checks an answer. One that is in order but would change nothing, such as a retry, gives no response. */
export function validateResponse(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  { digest, verdict, message, signature }: ResponseClaim,
  responder: Responder,
  now: number,
): ConfirmationResponse | Refusal | undefined {
  expectChallenge(boundary, challenge);
  const ballot = ballotOf(challenge);
  const { status } = challenge;
  const isSignedIfNeeded = (index: number) => signature !== undefined || !ballot.requirements[index]?.signed;

  const qualified = qualifiedFor(responder, ballot);
  if (qualified.length === 0)
    return refusal("not_eligible", "None of the challenge's requirements is open to this person.");
  if (status === "expired" || (isOpen(challenge) && now >= expiryOf(challenge)))
    return refusal("expired", "The challenge has expired.");
  const isRetry = ballot.responses.some((earlier) => earlier.approver === responder.id && earlier.verdict === verdict);
  if (status !== "pending" && (!isRetry || status === "cancelled"))
    return refusal("challenge_closed", `The challenge is already ${status}.`);
  if (digest !== challenge.digest) {
    return refusal("digest_mismatch", "Quote the digest of the challenge that the person was shown.", {
      path: "/digest",
    });
  }
  if (status !== "pending") return undefined;

  const open = verdict === "approve" ? openTo(responder, ballot) : qualified;
  const meets = open.filter(isSignedIfNeeded);
  if (meets.length > 0) {
    const response = {
      approver: responder.id,
      verdict,
      message,
      meets,
      public_key: responder.publicKey,
      signature,
      time: timestamp(now),
    };
    return responses.seal(boundary, { challenge, response });
  }
  if (open.length > 0) return refusal("signature_required", "This answer must be signed.", { path: "/signature" });
  return isRetry
    ? undefined
    : refusal("not_eligible", "What this person could approve is met, or has their public key already.");
}

/** The challenge after a response. One rejection ends it, and it is approved once every requirement is met. */
export function answerChallenge(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  answer: ConfirmationResponse,
): ApprovalChallenge {
  responses.expect(boundary, answer);
  if (answer.challenge !== challenge) throw new BoundaryError("The response is to another challenge.");
  const answered = { ...challenge, responses: [...challenge.responses, answer.response] };
  const status = answer.response.verdict === "reject" ? "rejected" : isMet(ballotOf(answered)) ? "approved" : "pending";
  return restoreChallenge(boundary, { ...answered, status });
}
