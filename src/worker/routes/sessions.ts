import type { FullSession } from "../../../durable-objects/contract.ts";
import { OpenedSession, OpenSessionRequest } from "../../../schemas/backlog.ts";
import { addressOf, SessionID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { IntentRenewal, NewInfluence, RecordedInfluence, SessionState } from "../../../schemas/sessions.ts";
import { checkClaimsSize, pinTools } from "../../core/authority/claims.ts";
import { influenceOn } from "../../core/authority/influence.ts";
import { observingUntil } from "../../core/policy/observing.ts";
import { mintSessionToken } from "../credentials/bearer.ts";
import { type KeyCaller, ownerOf, sessionFor, sessionStatus } from "../credentials/caller.ts";
import { expectOwnSession } from "../credentials/person.ts";
import { expectGround, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Exchange } from "../http/route.ts";
import { route } from "../http/route.ts";
import { leaseFor, mayLease } from "../lease.ts";
import { ledgerAt } from "../objects.ts";
import { establishSubject } from "../people/session-subject.ts";

async function stateOf({ service, caller }: Exchange<KeyCaller>, session: FullSession): Promise<SessionState> {
  const { record } = session;
  expectOwnSession(caller, record.keys);
  const status = await sessionStatus(service, caller, session);
  const release =
    status === "open" && !caller.head.frozen ? await service.releases.of(service, caller.head) : undefined;
  return {
    id: session.id,
    token: status === "open" ? mintSessionToken(caller.keyring, session, caller.credential) : undefined,
    status,
    generation: session.generation,
    expires_at: timestamp(session.expiresAt),
    created_at: timestamp(record.createdAt),
    ...record.claims,
    verified_by: record.verifiedBy,
    influence: [...influenceOn(service.boundary, session).labels],
    observing_until: release && observingUntil(release.policy, session.expiresAt, Date.now()),
  };
}

/** The session in the path, and its ledger. */
function addressed({ c, service, caller }: Exchange<KeyCaller>) {
  const id = pathParameter(c, "id", SessionID);
  return { id, ledger: ledgerAt(service, caller, addressOf(id)) };
}

export const sessionRoutes = [
  route({
    method: "POST",
    path: "/v1/sessions",
    operation: "openSession",
    summary: "Attest who an agent acts for and what they intend, and get the agent's token",
    allow: ["host"],
    body: OpenSessionRequest,
    status: 201,
    response: OpenedSession,
    async handle(input) {
      const { service, caller } = input;
      const { local, ...body } = input.body;
      expectGround(body);
      const { request, verifiedBy } = await establishSubject(service, caller, body);
      const oversized = checkClaimsSize(request);
      if (oversized) throw new Refused(oversized);
      const release = await service.releases.of(service, caller.head);
      const wantsLease = local && mayLease(caller, release);
      const opening = {
        request,
        verifiedBy,
        key: caller.key.id,
        pins: pinTools(body.intent, release.registry),
        wantsLease,
      };
      const owner = ownerOf(caller, request.subject.id);
      const ledger = ledgerAt(service, caller, owner.address);

      let session = await ledger.openSession(owner, opening);
      if ((await sessionStatus(service, caller, session)) !== "open") {
        // The external id found a session that ended with its key, which its ledger has no way to know.
        await ledger.closeSession(session.id);
        session = await ledger.openSession(owner, opening);
      }
      const state = await stateOf(input, session);
      if (!local) return state;
      const { terms } = session;
      const lease =
        terms && state.token
          ? await leaseFor(service, caller, sessionFor(service, caller, state.token), release, terms, local.holds)
          : undefined;
      return { ...state, local: { lease } };
    },
  }),

  route({
    method: "GET",
    path: "/v1/sessions/{id}",
    operation: "getSession",
    summary: "A session's state and current token",
    allow: ["host"],
    response: SessionState,
    async handle(input) {
      const { id, ledger } = addressed(input);
      return stateOf(input, await ledger.readSession(id));
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/sessions/{id}",
    operation: "closeSession",
    summary: "Close a session, with its challenges and unspent authorizations. It takes effect at once everywhere",
    allow: ["host"],
    response: SessionState,
    async handle(input) {
      const { id, ledger } = addressed(input);
      return stateOf(input, await ledger.closeSession(id));
    },
  }),

  route({
    method: "POST",
    path: "/v1/sessions/{id}/intent",
    operation: "renewIntent",
    summary: "Replace a session's intent. Its older tokens stop working",
    allow: ["host"],
    body: IntentRenewal,
    response: SessionState,
    async handle(input) {
      const { service, caller, body } = input;
      expectGround(body);
      const pins = pinTools(body.intent, (await service.releases.of(service, caller.head)).registry);
      const { id, ledger } = addressed(input);
      return stateOf(input, await ledger.renewIntent(id, { intent: body.intent, key: caller.key.id, pins }));
    },
  }),

  route({
    method: "POST",
    path: "/v1/sessions/{id}/influences",
    operation: "addInfluence",
    summary: "Report something that reached the model",
    allow: ["host"],
    body: NewInfluence,
    status: 201,
    response: RecordedInfluence,
    async handle(input) {
      const { id, ledger } = addressed(input);
      return ledger.addInfluence(id, input.body);
    },
  }),
];
