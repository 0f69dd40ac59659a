import type { NewResponse, RecordedResponse } from "../../../schemas/challenges.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import {
  type ApprovalChallenge,
  ballotOf,
  type ChallengeRecord,
  expectChallenge,
  expiryOf,
  isOpen,
  restoreChallenge,
} from "./challenge.ts";
import { checkChanges, type EditClaim, NOT_ELIGIBLE, type StoredEdit, UNSIGNED } from "./edit.ts";
import { isMet, openTo, qualifiedFor, type Responder } from "./quorum.ts";

/** A response whose `signature`, if it has one, has been verified against the responder's public key. */
export type ResponseClaim = Omit<NewResponse, "approver" | "arguments" | "passkey"> & {
  readonly edit?: EditClaim | undefined;
};

/** One eligible person's answer to one exact challenge, as it then stood. */
type ConfirmationResponse = Sealed<
  "ConfirmationResponse",
  { challenge: ApprovalChallenge; response: RecordedResponse; edit: StoredEdit | undefined }
>;

const responses = stage<ConfirmationResponse>("ConfirmationResponse");

/** Checks an answer. One that is in order but would change nothing, such as a retry, gives no response. */
export function validateResponse(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  claim: ResponseClaim,
  responder: Responder,
  now: number,
): ConfirmationResponse | Refusal | undefined {
  expectChallenge(boundary, challenge);
  const { digest, verdict, message, edit } = claim;
  const { signature } = edit?.made ?? claim;
  const ballot = ballotOf(challenge);
  const { status } = challenge;
  const isSignedIfNeeded = (index: number) => signature !== undefined || !ballot.requirements[index]?.signed;

  const qualified = qualifiedFor(responder, ballot);
  if (qualified.length === 0) return NOT_ELIGIBLE;
  if (status === "expired" || (isOpen(challenge) && now >= expiryOf(challenge)))
    return refusal("expired", "The challenge has expired.");
  const isRetry = hasAnswered(challenge, claim, responder);
  if (status !== "pending" && (!isRetry || status === "cancelled"))
    return refusal("challenge_closed", `The challenge is already ${status}.`);
  if (digest !== challenge.digest) {
    return refusal("digest_mismatch", "Quote the digest of the challenge that the person was shown.", {
      path: "/digest",
    });
  }
  if (status !== "pending") return undefined;
  const unfit = edit && checkEdit(challenge, edit, responder);
  if (unfit) return unfit;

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
      passkey: responder.passkey,
      edit: edit?.made?.digest,
      time: timestamp(now),
    };
    const yes = { by: responder, isSigned: signature !== undefined };
    const stored = edit && { shown: edit.shown, yes, changes: edit.made?.changes, until: expiryOf(challenge) };
    return responses.seal(boundary, { challenge, response, edit: stored });
  }
  if (open.length > 0) return UNSIGNED;
  return isRetry
    ? undefined
    : refusal("not_eligible", "What this person could approve is met, or has their public key already.");
}

/** Whether this person has given this very answer. A plain no is not a repeat of an edit, whose yes would still stand. */
function hasAnswered(challenge: ApprovalChallenge, { verdict, edit }: ResponseClaim, { id }: Responder): boolean {
  // Once a challenge's arguments are erased, the Worker cannot tell that an answer left them as they were.
  const isPlainYes = edit !== undefined && edit.shown === challenge.editable?.shown;
  return challenge.responses.some((earlier) => {
    if (earlier.approver !== id || earlier.verdict !== (isPlainYes ? "approve" : verdict)) return false;
    return earlier.verdict === "approve" || edit?.shown === challenge.edit?.shown;
  });
}

function checkEdit(challenge: ApprovalChallenge, { shown, made }: EditClaim, editor: Responder): Refusal | undefined {
  const { editable } = challenge;
  const path = "/arguments";
  if (!editable || !made) return refusal("not_editable", "This challenge cannot be edited.", { path });
  if (editable.earlier.length >= LIMITS.edits)
    return { ...overLimit("invalid_edit", "The number of edits to this call", "edits"), path };
  // That form of the call stands rejected, so its client would be sent round in a circle.
  if ([editable.shown, ...editable.earlier].includes(shown))
    return refusal("invalid_edit", "An earlier edit turned down these very arguments.", { path });
  return checkChanges(ballotOf(challenge), made.changes, editor, made.signature !== undefined);
}

/** The challenge after an answer. */
export function answerChallenge(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  answer: ConfirmationResponse,
): ApprovalChallenge {
  responses.expect(boundary, answer);
  if (answer.challenge !== challenge) throw new BoundaryError("The response is to another challenge.");
  return withResponse(boundary, { ...challenge, edit: answer.edit }, answer.response);
}

/** One rejection ends a challenge, and it is approved once every requirement is met. */
export function withResponse(boundary: HostCapabilityBoundary, challenge: ChallengeRecord, response: RecordedResponse) {
  const answered = { ...challenge, responses: [...challenge.responses, response] };
  const status = response.verdict === "reject" ? "rejected" : isMet(ballotOf(answered)) ? "approved" : "pending";
  return restoreChallenge(boundary, { ...answered, status });
}
