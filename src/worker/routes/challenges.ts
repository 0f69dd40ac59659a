import type { Context } from "hono";
import type { Reader } from "../../../durable-objects/contract.ts";
import { Challenge, ChallengePage, ChallengeQuery, InboxQuery, NewResponse } from "../../../schemas/challenges.ts";
import { addressOf, ChallengeID } from "../../../schemas/ids.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import type { Key } from "../../../schemas/tenants.ts";
import { type Caller, passOf, SOCKET_PROTOCOL } from "../credentials/caller.ts";
import { withPasskey } from "../credentials/passkeys.ts";
import { responderOf, submitResponse } from "../credentials/responder.ts";
import { pathParameter } from "../http/input.ts";
import { route } from "../http/route.ts";
import { inboxAt, ledgerAt, watchChallenge } from "../objects.ts";
import type { Service } from "../service.ts";

/** A relay that names nobody sees all that anyone could answer through it. */
function readerOf(key: Key, { approver, groups }: InboxQuery): Reader {
  if (approver === undefined && !key.roles.includes("approver"))
    return { id: undefined, groups: key.groups ?? [], relayed: true };
  return responderOf(key, approver === undefined ? undefined : { id: approver, groups: groups?.split(",") });
}

async function watch(c: Context, service: Service, caller: Caller, id: ChallengeID): Promise<Response> {
  const webSocket = await watchChallenge(service, caller, id, passOf(caller));
  const headers = c.req.header("Sec-WebSocket-Protocol") ? { "Sec-WebSocket-Protocol": SOCKET_PROTOCOL } : undefined;
  return new Response(null, { status: 101, webSocket, headers });
}

export const challengeRoutes = [
  route({
    method: "GET",
    path: "/v1/challenges",
    operation: "listChallenges",
    summary: "The pending challenges that the caller may answer, oldest first",
    allow: ["approver", "relay"],
    query: InboxQuery,
    response: ChallengePage,
    handle({ service, caller, query }) {
      const reader = readerOf(caller.key, query);
      return inboxAt(service, caller.head).list(reader, Number(query.cursor ?? 0), query.limit ?? DEFAULTS.page_items);
    },
  }),

  route({
    method: "GET",
    path: "/v1/challenges/{id}",
    operation: "getChallenge",
    summary: "Read a challenge, or wait for its answer by long poll or WebSocket",
    allow: ["approver", "relay", "host", "session"],
    query: ChallengeQuery,
    response: Challenge,
    async handle({ c, service, caller, query: { wait = 0 } }) {
      const [id, pass] = [pathParameter(c, "id", ChallengeID), passOf(caller)];
      if (c.req.header("Upgrade")?.toLowerCase() === "websocket") return watch(c, service, caller, id);
      return ledgerAt(service, caller, addressOf(id)).readChallenge(id, pass, wait * 1000);
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/challenges/{id}",
    operation: "cancelChallenge",
    summary: "Cancel a challenge, or an approval that is not yet spent",
    allow: ["approver", "relay", "host", "session"],
    response: Challenge,
    async handle({ c, service, caller }) {
      const [id, pass] = [pathParameter(c, "id", ChallengeID), passOf(caller)];
      return ledgerAt(service, caller, addressOf(id)).cancelChallenge(id, pass);
    },
  }),

  route({
    method: "POST",
    path: "/v1/challenges/{id}/responses",
    operation: "respond",
    summary: "Approve, edit or reject a challenge, and perhaps remember the answer",
    allow: ["approver", "relay"],
    body: NewResponse,
    // An edit holds the whole new arguments.
    bodyLimit: "call_body_bytes",
    response: Challenge,
    async handle({ c, service, caller, body: { approver, passkey, ...answer } }) {
      const [id, responder] = [pathParameter(c, "id", ChallengeID), responderOf(caller.key, approver)];
      if (!passkey) return submitResponse(service, caller, id, answer, responder);
      const signer = await withPasskey(service, caller, responder, passkey);
      return submitResponse(service, caller, id, { ...answer, signature: passkey.signature }, signer);
    },
  }),
];
