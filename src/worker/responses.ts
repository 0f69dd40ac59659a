import type { Challenge } from "../../schemas/challenges.ts";
import { addressOf, type ChallengeID } from "../../schemas/ids.ts";
import type { Responder } from "../core/approval/quorum.ts";
import type { ResponseClaim } from "../core/approval/response.ts";
import { checkSignature } from "./credentials/responder.ts";
import { expectPatterns } from "./http/input.ts";
import type { Actor } from "./objects.ts";
import { inboxAt, ledgerAt } from "./objects.ts";
import type { Service } from "./service.ts";

/** Takes a person's answer to its ledger, by whichever way it came. */
export async function submitResponse(
  service: Service,
  actor: Actor,
  id: ChallengeID,
  claim: ResponseClaim,
  responder: Responder,
): Promise<Challenge> {
  const { digest, verdict, signature, remember } = claim;
  if (signature)
    await checkSignature(responder, { tenant: actor.head.tenant, challenge: id, digest, verdict }, signature);
  if (remember?.resources) expectPatterns({ resources: remember.resources }, "/remember");
  // The holder is noted before the grant is made, so that there is never a grant which the list of all cannot find.
  if (remember) await inboxAt(service, actor.head).noteHolder(addressOf(id));
  return ledgerAt(service, actor, addressOf(id)).respond(id, claim, responder);
}
