import type { Grant, Remember } from "../../schemas/grants.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import type { ApprovalChallenge, ChallengeRecord } from "../../src/core/approval/challenge.ts";
import { answerEvent } from "../../src/core/approval/challenge.ts";
import { liesWithin } from "../../src/core/approval/changes.ts";
import { editableIn } from "../../src/core/approval/edit.ts";
import type { Responder } from "../../src/core/approval/quorum.ts";
import { answerChallenge, type ResponseClaim, validateResponse } from "../../src/core/approval/response.ts";
import { findChallenge, updateChallenge } from "./challenges.ts";
import { indexEdit } from "./edits.ts";
import { draftGrant, storeGrant } from "./grants.ts";
import { noteAnswer } from "./records.ts";
import type { Transaction } from "./transaction.ts";

/** Records a person's answer and, with it or not at all, the grant that remembers it. */
export function respond(
  tx: Transaction,
  id: ChallengeID,
  claim: ResponseClaim,
  responder: Responder,
): ChallengeRecord | Refusal {
  const challenge = findChallenge(tx, id);
  if (isRefusal(challenge)) return challenge;
  const answer = validateResponse(tx.boundary, challenge, claim, responder, tx.now);
  if (!answer) return challenge;
  if (isRefusal(answer)) return answer;
  const grant = claim.remember && draftMemory(tx, challenge, claim.remember, claim, responder);
  if (isRefusal(grant)) return grant;

  const answered = { ...answerChallenge(tx.boundary, challenge, answer), grant: grant?.id };
  updateChallenge(tx, challenge, answered);
  noteAnswer(tx, answered);
  indexEdit(tx, answered);
  tx.record({ ...answerEvent(answered), edited: editedIn(answered) });
  if (grant) storeGrant(tx, grant);
  return answered;
}

/** In the policy's words, since a change's own path may hold a key that is one of the call's values. */
function editedIn({ terms, responses, edit }: ChallengeRecord): string[] | undefined {
  const changes = edit?.changes;
  const isChanged = (pointer: string) => changes?.some(({ path }) => liesWithin(path, pointer));
  return changes && editableIn(terms, responses.at(-1)?.meets ?? []).filter(isChanged);
}

function draftMemory(
  tx: Transaction,
  challenge: ApprovalChallenge,
  remember: Remember,
  { verdict, message }: ResponseClaim,
  by: Responder,
) {
  const { terms, definition, fingerprint } = challenge;
  if (verdict === "approve" && terms.requirements.some(({ firm }) => firm)) {
    return refusal("invalid_request", "This call needs a yes each time, so a yes cannot be remembered.", {
      path: "/remember",
    });
  }
  // A yes is already good for once. A grant beside it would let the call run twice.
  if (verdict === "approve" && remember.lifetime === "once") return undefined;
  const request_digest = remember.lifetime === "once" ? terms.request_digest : remember.request_digest;
  const isThisRequest = request_digest === terms.request_digest;
  const grant = draftGrant(
    tx,
    {
      ...remember,
      effect: verdict === "approve" ? "allow" : "deny",
      tool: terms.tool,
      definition,
      session_id: remember.lifetime === "permanent" ? undefined : terms.session_id,
      request_digest,
      fingerprint: isThisRequest ? fingerprint : undefined,
      request: isThisRequest ? requestOf(terms) : undefined,
      challenge_id: terms.id,
      message: verdict === "reject" ? message : undefined,
      created_by: { id: by.id, as: by.relayed ? "relay" : "approver" },
    },
    terms.session_id,
  );
  return isRefusal(grant) && grant.path ? { ...grant, path: `/remember${grant.path}` } : grant;
}

const NAMED_RESOURCES = 8;

/** What lets a person know a grant's request again. The grant may outlive its challenge, which goes with its session. */
function requestOf({ created_at, resources }: ApprovalChallenge["terms"]): Grant["request"] {
  const named = resources.slice(0, NAMED_RESOURCES);
  return { asked_at: created_at, resources: named, other_resources: resources.length - named.length };
}
