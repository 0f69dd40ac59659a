/** From a challenge on the screen to the response that is sent for it. */
import { ChallengeTerms } from "../../../schemas/challenges.ts";
import type { Challenge, Countersign, NewResponse, Offer, Remember } from "../../client/index.ts";
import { digestJson } from "../../core/digest.ts";
import { Failure } from "../command.ts";
import { shortId } from "./ids.ts";
import { describeReach, progressOf } from "./layout.ts";
import type { SigningKey } from "./signing-key.ts";

/** What a person has decided. */
export interface Answer {
  readonly verdict: NewResponse["verdict"];
  readonly message?: string | undefined;
  readonly remember?: Remember | undefined;
}

/** The digest of what a challenge shows, whatever the service says that it is. */
export function digestOfChallenge(challenge: Challenge): string {
  const requirements = challenge.requirements.map(({ have: _, ...requirement }) => requirement);
  const fields = Object.entries({ ...challenge, requirements });
  return digestJson(Object.fromEntries(fields.filter(([name]) => Object.hasOwn(ChallengeTerms.entries, name))));
}

/** Reads a challenge whole, and refuses one whose digest covers something other than what it shows. */
export async function readChallenge(countersign: Pick<Countersign, "getChallenge">, id: string): Promise<Challenge> {
  const challenge = await countersign.getChallenge(id);
  // One that has ended has lost its arguments, so it cannot be checked, and `sendAnswer` will not answer it.
  const isErased = challenge.arguments === undefined && challenge.status !== "pending";
  if (challenge.id === id && (isErased || digestOfChallenge(challenge) === challenge.digest)) return challenge;
  throw new Failure(
    "digest_mismatch",
    "What the service shows does not match the challenge's digest. Do not trust it.",
  );
}

/** Narrows `terms` to one of the scopes in which an answer to this challenge can be remembered. */
export function rememberIn(scope: Offer["scope"], terms: Remember, challenge: Challenge): Remember {
  if (scope === "tool") return terms;
  if (scope === "request") return { ...terms, request_digest: challenge.request_digest };
  const resources = terms.resources ?? challenge.offers.find((offer) => offer.scope === scope)?.resources;
  if (resources) return { ...terms, resources };
  throw new Failure("not_offered", "This challenge offers no resources to remember. Give your own with --resource.");
}

/** Answers a challenge from `readChallenge`. What is quoted and signed is the digest of what was shown. */
export async function sendAnswer(
  countersign: Pick<Countersign, "respond">,
  shown: Challenge,
  answer: Answer,
  signingKey: SigningKey | undefined,
): Promise<Challenge> {
  const { id, tenant, status } = shown;
  if (shown.arguments === undefined) throw new Failure("challenge_closed", `The challenge is already ${status}.`);
  const digest = digestOfChallenge(shown);
  const signature = signingKey?.sign({ tenant, challenge: id, digest, verdict: answer.verdict });
  try {
    return await countersign.respond(id, { ...answer, digest, signature });
  } catch (error) {
    const { code, message } = Failure.from(error);
    throw code === "signature_required"
      ? new Failure(code, `${message} Name your signing key with --sign FILE.`)
      : error;
  }
}

/** What came of an answer. */
export function describeAnswer(shown: Challenge, { verdict, remember }: Answer, answered: Challenge): string[] {
  const { id, status, grant_id } = answered;
  const result =
    status === "pending"
      ? `Counted your approval of ${shortId(id)}. It has ${progressOf(answered)}, and waits for the rest.`
      : `${verdict === "approve" ? "Approved" : "Rejected"} ${shortId(id)}.`;
  if (!remember) return [result];
  if (grant_id === undefined || grant_id === shown.grant_id)
    return [result, "It had your answer already, so nothing new is remembered."];
  return [result, `Remembered as grant ${shortId(grant_id)} (${remember.lifetime}): ${describeReach(remember)}.`];
}
