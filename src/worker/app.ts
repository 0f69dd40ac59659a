import { Hono } from "hono";
import type { Env } from "../../durable-objects/bindings.ts";
import { reportFailure } from "../../durable-objects/report.ts";
import { refusal } from "../../schemas/problems.ts";
import { answerPreflight } from "./http/cors.ts";
import { problemResponse, Refused } from "./http/problem.ts";
import type { Route } from "./http/route.ts";
import { auditRoutes } from "./routes/audit.ts";
import { authorizeRoutes } from "./routes/authorize.ts";
import { callbackRoutes } from "./routes/callbacks.ts";
import { challengeRoutes } from "./routes/challenges.ts";
import { consumeRoutes } from "./routes/consume.ts";
import { delegationRoutes } from "./routes/delegations.ts";
import { evaluateRoute } from "./routes/evaluate.ts";
import { grantRoutes } from "./routes/grants.ts";
import { keyRoutes } from "./routes/keys.ts";
import { metaRoutes } from "./routes/meta.ts";
import { releaseRoutes } from "./routes/releases.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { tenantRoutes } from "./routes/tenants.ts";
import { webhookRoutes } from "./routes/webhooks.ts";
import { Isolate } from "./service.ts";

export const ROUTES: readonly Route[] = [
  ...sessionRoutes,
  ...authorizeRoutes,
  evaluateRoute,
  ...consumeRoutes,
  ...delegationRoutes,
  ...challengeRoutes,
  ...grantRoutes,
  ...webhookRoutes,
  ...callbackRoutes,
  ...releaseRoutes,
  ...keyRoutes,
  ...tenantRoutes,
  ...auditRoutes,
  ...metaRoutes(() => ROUTES),
];

/** The API. Each route checks its own credential, so nothing rests on the order of middleware. */
export function createApp(): Hono<{ Bindings: Env }> {
  const app = new Hono<{ Bindings: Env }>();
  const isolate = new Isolate();

  for (const [path, routes] of Map.groupBy(ROUTES, (route) => route.path)) {
    const methods = routes.map(({ method }) => method).join(", ");
    const forBrowsers = routes.some(({ allow }) => allow.includes("session"));
    app.all(path.replace(/\{(\w+)\}/g, ":$1"), (c) => {
      const route = routes.find(({ method }) => method === c.req.method.replace("HEAD", "GET"));
      if (route) return route.serve(c, isolate.serviceFor(c.env, c.executionCtx));
      if (forBrowsers && c.req.method === "OPTIONS") return answerPreflight(c);
      c.header("Allow", methods);
      return problemResponse(c, refusal("method_not_allowed", `This route takes ${methods}.`));
    });
  }

  app.notFound((c) => problemResponse(c, refusal("not_found", "No route has this path. /openapi.json lists them.")));
  app.onError((error, c) => {
    if (error instanceof Refused) return problemResponse(c, error.refusal);
    reportFailure("request.failed", error, { route: c.req.routePath });
    return problemResponse(c, refusal("internal_error", "The service failed. The call is not authorized."));
  });
  return app;
}
