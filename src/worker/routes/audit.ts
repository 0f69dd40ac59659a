import { logOf } from "../../../durable-objects/bindings.ts";
import { EventPage, EventQuery } from "../../../schemas/audit.ts";
import { reach } from "../http/problem.ts";
import { route } from "../http/route.ts";

export const auditRoutes = [
  route(
    {
      method: "GET",
      path: "/v1/audit/events",
      operation: "listEvents",
      summary: "Query the audit log, in the order in which events reached it",
      allow: ["auditor"],
      query: EventQuery,
      response: EventPage,
    },
    ({ service, caller, query }) => reach("audit log", () => logOf(service.env, caller.head).query(query)),
  ),
];
