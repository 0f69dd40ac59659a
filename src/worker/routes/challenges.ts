import { Challenge, ChallengeQuery, NewResponse } from "../../../schemas/challenges.ts";
import { addressOf, ChallengeID } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Key } from "../../../schemas/tenants.ts";
import type { Responder } from "../../core/approval/challenge.ts";
import { passOf } from "../credentials/caller.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { askLedger } from "../objects.ts";

/** An approver key answers as its own principal. A relay names the person, within the groups that it was given. */
function responderOf({ roles, principal, groups = [] }: Key, named: NewResponse["approver"]): Responder {
  const path = "/approver";
  if (!named) {
    if (roles.includes("approver") && principal !== undefined) return { id: principal, relayed: false };
    throw new Refused(refusal("invalid_request", "A relay key must name the person who answers.", { path }));
  }
  if (!roles.includes("relay"))
    throw new Refused(refusal("forbidden", "Only a relay key may answer for another person.", { path }));
  if (named.groups?.some((group) => !groups.includes(group))) {
    throw new Refused(refusal("forbidden", "A relay key vouches only for its own groups.", { path: `${path}/groups` }));
  }
  return { id: named.id, relayed: true };
}

export const challengeRoutes = [
  route(
    {
      method: "GET",
      path: "/v1/challenges/{id}",
      operation: "getChallenge",
      summary: "Read a challenge, or wait for its answer",
      allow: ["approver", "relay", "host", "session"],
      query: ChallengeQuery,
      response: Challenge,
    },
    async ({ c, service, caller, query: { wait = 0 } }) => {
      const [id, pass] = [pathParameter(c, "id", ChallengeID), passOf(caller)];
      return askLedger(service, caller, addressOf(id), (ledger, visit) =>
        ledger.readChallenge(visit, id, pass, wait * 1000),
      );
    },
  ),

  route(
    {
      method: "DELETE",
      path: "/v1/challenges/{id}",
      operation: "cancelChallenge",
      summary: "Cancel a challenge, or an approval that is not yet spent",
      allow: ["approver", "relay", "host", "session"],
      response: Challenge,
    },
    async ({ c, service, caller }) => {
      const [id, pass] = [pathParameter(c, "id", ChallengeID), passOf(caller)];
      return askLedger(service, caller, addressOf(id), (ledger, visit) => ledger.cancelChallenge(visit, id, pass));
    },
  ),

  route(
    {
      method: "POST",
      path: "/v1/challenges/{id}/responses",
      operation: "respond",
      summary: "Approve or reject a challenge",
      allow: ["approver", "relay"],
      body: NewResponse,
      response: Challenge,
    },
    async ({ c, service, caller, body: { approver, ...response } }) => {
      const [id, responder] = [pathParameter(c, "id", ChallengeID), responderOf(caller.key, approver)];
      return askLedger(service, caller, addressOf(id), (ledger, visit) =>
        ledger.respond(visit, id, response, responder),
      );
    },
  ),
];
