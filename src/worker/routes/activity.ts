/** What happened, in an operator's terms: calls, sessions, and whose a key was. */

import {
  CallHistory,
  CallPage,
  CallQuery,
  EventPlace,
  KeyHolder,
  KeyHolderQuery,
  ListedSession,
  SessionQuery,
} from "../../../schemas/activity.ts";
import { page } from "../../../schemas/fields.ts";
import { addressOf, type SessionID } from "../../../schemas/ids.ts";
import { listCalls, readCall } from "../audit/calls.ts";
import { catchUp } from "../audit/catch-up.ts";
import { Logs } from "../audit/logs.ts";
import { findSessions } from "../audit/sessions.ts";
import { type KeyCaller, sessionStatus } from "../credentials/caller.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { type Exchange, route } from "../http/route.ts";
import { ledgerAt, tenantAt } from "../objects.ts";

async function statusOf({ service, caller }: Exchange<KeyCaller>, id: SessionID): Promise<ListedSession["status"]> {
  try {
    return await sessionStatus(service, caller, await ledgerAt(service, caller, addressOf(id)).readSession(id));
  } catch (error) {
    if (error instanceof Refused && error.refusal.refused === "not_found") return "ended";
    throw error;
  }
}

export const activityRoutes = [
  route({
    method: "GET",
    path: "/v1/audit/calls",
    operation: "listCalls",
    summary: "Query the logs for calls, the newest first, each with its answers and its end",
    allow: ["auditor"],
    query: CallQuery,
    response: CallPage,
    async handle(request) {
      await catchUp(request, request.query);
      return listCalls(new Logs(request.service, request.caller.head), request.query);
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/calls/{id}",
    operation: "getCall",
    summary: "A call with its events",
    allow: ["auditor"],
    response: CallHistory,
    handle: (request) => readCall(request, pathParameter(request.c, "id", EventPlace)),
  }),

  route({
    method: "GET",
    path: "/v1/audit/key-holders",
    operation: "listKeyHolders",
    summary: "The names of the keys that events name, revoked ones too",
    allow: ["auditor"],
    query: KeyHolderQuery,
    response: page(KeyHolder),
    handle: async ({ service, caller, query }) => ({
      items: await tenantAt(service, caller.head.tenant).keyHolders(query.ids.split(",")),
    }),
  }),

  route({
    method: "GET",
    path: "/v1/sessions",
    operation: "listSessions",
    summary: "List sessions, the newest first, by subject or by the end of an id",
    allow: ["admin", "auditor"],
    query: SessionQuery,
    response: page(ListedSession),
    async handle(request) {
      await catchUp(request, { subject: request.query.subject, session: request.query.id });
      const { items, cursor } = await findSessions(new Logs(request.service, request.caller.head), request.query);
      const listed = items.map(async (session) => ({ ...session, status: await statusOf(request, session.id) }));
      return { items: await Promise.all(listed), cursor };
    },
  }),
];
