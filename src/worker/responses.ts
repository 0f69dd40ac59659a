import { inboxOf } from "../../durable-objects/bindings.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import { addressOf, type ChallengeID } from "../../schemas/ids.ts";
import type { Responder } from "../core/approval/quorum.ts";
import type { ResponseClaim } from "../core/approval/response.ts";
import { checkSignature } from "./credentials/responder.ts";
import { expectPatterns } from "./http/input.ts";
import { reach } from "./http/problem.ts";
import { askLedger, type Visitor } from "./objects.ts";
import type { Service } from "./service.ts";

/** Takes a person's answer to its ledger, by whichever way it came. */
export async function submitResponse(
  service: Service,
  visitor: Visitor,
  id: ChallengeID,
  claim: ResponseClaim,
  responder: Responder,
): Promise<Challenge> {
  const { digest, verdict, signature, remember } = claim;
  if (signature)
    await checkSignature(responder, { tenant: visitor.head.tenant, challenge: id, digest, verdict }, signature);
  if (remember?.resources) expectPatterns({ resources: remember.resources }, "/remember");
  if (remember) await noteGrantHolder(service, visitor, addressOf(id));
  return askLedger(service, visitor, addressOf(id), (ledger, visit) => ledger.respond(visit, id, claim, responder));
}

/** This comes before the grant, so that there is never a grant which the list of all cannot find. */
export function noteGrantHolder({ env, trace }: Service, { head }: Visitor, address: string): Promise<void> {
  return reach(trace, "inbox", () => inboxOf(env, head).noteHolder(address));
}
