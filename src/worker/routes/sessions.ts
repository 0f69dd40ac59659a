import type { Context } from "hono";
import type { Remote } from "../../../durable-objects/bindings.ts";
import type { Visit } from "../../../durable-objects/ledger/books.ts";
import { influenceOn } from "../../../durable-objects/ledger/influences.ts";
import type { Ledger } from "../../../durable-objects/ledger/ledger.ts";
import { checkClaimsSize, type FullSession } from "../../../durable-objects/ledger/sessions.ts";
import { addressOf, SessionID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { IntentRenewal, NewInfluence, NewSession, RecordedInfluence, SessionState } from "../../../schemas/sessions.ts";
import { pinTools } from "../../core/authority/claims.ts";
import { mintSessionToken } from "../credentials/bearer.ts";
import { areLive, type KeyCaller, sessionStatus } from "../credentials/caller.ts";
import { expectGround, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { type Accepted, askLedger, ownerOf } from "../objects.ts";
import type { Service } from "../service.ts";

function stateOf(service: Service, caller: KeyCaller, session: FullSession): SessionState {
  const { record } = session;
  const status = sessionStatus(caller, session);
  return {
    id: session.id,
    token: status === "open" ? mintSessionToken(caller.keyring, session, caller.credential) : undefined,
    status,
    expires_at: timestamp(session.expiresAt),
    created_at: timestamp(record.createdAt),
    ...record.claims,
    influence: [...influenceOn(service, session).labels],
  };
}

/** Asks the ledger of the session in the path. */
function askAbout<Answer extends object>(
  { c, service, caller }: { c: Context; service: Service; caller: KeyCaller },
  ask: (ledger: Remote<Ledger>, visit: Visit, id: SessionID) => Promise<Answer>,
): Promise<Accepted<Answer>> {
  const id = pathParameter(c, "id", SessionID);
  return askLedger(service, caller, addressOf(id), (ledger, visit) => ask(ledger, visit, id));
}

export const sessionRoutes = [
  route(
    {
      method: "POST",
      path: "/v1/sessions",
      operation: "openSession",
      summary: "Attest who an agent acts for and what they intend, and get the agent's token",
      allow: ["host"],
      body: NewSession,
      status: 201,
      response: SessionState,
    },
    async ({ service, caller, body }) => {
      expectGround(body);
      const oversized = checkClaimsSize(body);
      if (oversized) throw new Refused(oversized);
      const { registry } = await service.releases.of(service, caller.head);
      const opening = { request: body, key: caller.key.id, pins: pinTools(body.intent, registry) };
      const owner = ownerOf(caller, body.subject.id);
      const { address } = owner;
      const open = () =>
        askLedger(service, caller, address, (ledger, visit) => ledger.openSession(visit, owner, opening));

      const session = await open();
      if (areLive(caller, session.record.keys)) return stateOf(service, caller, session);
      // The external id found a session that ended with its key, which its ledger has no way to know.
      await askLedger(service, caller, address, (ledger, visit) => ledger.closeSession(visit, session.id));
      return stateOf(service, caller, await open());
    },
  ),

  route(
    {
      method: "GET",
      path: "/v1/sessions/{id}",
      operation: "getSession",
      summary: "A session's state and current token",
      allow: ["host"],
      response: SessionState,
    },
    async (input) =>
      stateOf(input.service, input.caller, await askAbout(input, (ledger, visit, id) => ledger.readSession(visit, id))),
  ),

  route(
    {
      method: "DELETE",
      path: "/v1/sessions/{id}",
      operation: "closeSession",
      summary: "Close a session, with its challenges and unspent authorizations. It holds at once everywhere",
      allow: ["host"],
      response: SessionState,
    },
    async (input) =>
      stateOf(
        input.service,
        input.caller,
        await askAbout(input, (ledger, visit, id) => ledger.closeSession(visit, id)),
      ),
  ),

  route(
    {
      method: "POST",
      path: "/v1/sessions/{id}/intent",
      operation: "renewIntent",
      summary: "Replace a session's intent. Its older tokens stop working",
      allow: ["host"],
      body: IntentRenewal,
      response: SessionState,
    },
    async (input) => {
      const { service, caller, body } = input;
      expectGround(body);
      const pins = pinTools(body.intent, (await service.releases.of(service, caller.head)).registry);
      return stateOf(
        service,
        caller,
        await askAbout(input, (ledger, visit, id) =>
          ledger.renewIntent(visit, id, { intent: body.intent, key: caller.key.id, pins }),
        ),
      );
    },
  ),

  route(
    {
      method: "POST",
      path: "/v1/sessions/{id}/influences",
      operation: "addInfluence",
      summary: "Report something that reached the model",
      allow: ["host"],
      body: NewInfluence,
      status: 201,
      response: RecordedInfluence,
    },
    (input) => askAbout(input, (ledger, visit, id) => ledger.addInfluence(visit, id, input.body)),
  ),
];
