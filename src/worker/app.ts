import { type Context, Hono } from "hono";
import { TrieRouter } from "hono/router/trie-router";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import type { Env } from "../platform/env.ts";
import { reportFailure } from "../platform/report.ts";
import { metaRoutes } from "./http/openapi.ts";
import { problemResponse, Refused } from "./http/problem.ts";
import type { Route } from "./http/route.ts";
import { answerPreflight } from "./http/route.ts";
import { activityRoutes } from "./routes/activity.ts";
import { auditRoutes } from "./routes/audit.ts";
import { authorizeRoutes } from "./routes/authorize.ts";
import { authzenRoutes } from "./routes/authzen.ts";
import { callbackRoutes } from "./routes/callbacks.ts";
import { challengeRoutes } from "./routes/challenges.ts";
import { consumeRoutes } from "./routes/consume.ts";
import { counterRoute } from "./routes/counters.ts";
import { delegationRoutes } from "./routes/delegations.ts";
import { evaluateRoute } from "./routes/evaluate.ts";
import { grantRoutes } from "./routes/grants.ts";
import { identityProviderRoutes } from "./routes/identity-providers.ts";
import { keyRoutes } from "./routes/keys.ts";
import { outcomeRoutes } from "./routes/outcomes.ts";
import { oversightRoutes } from "./routes/oversight.ts";
import { passkeyRoutes } from "./routes/passkeys.ts";
import { recordRoutes } from "./routes/records.ts";
import { releaseRoutes } from "./routes/releases.ts";
import { secretRoutes } from "./routes/secret.ts";
import { serverRoutes } from "./routes/servers.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { signInRoutes } from "./routes/sign-ins.ts";
import { subjectRoutes } from "./routes/subjects.ts";
import { tenantRoutes } from "./routes/tenants.ts";
import { webhookRoutes } from "./routes/webhooks.ts";
import { Isolate, type Platform } from "./service.ts";
import { Telemetry } from "./telemetry/telemetry.ts";
import type { Trace } from "./telemetry/trace.ts";

export const ROUTES: readonly Route[] = [
  ...sessionRoutes,
  ...authorizeRoutes,
  evaluateRoute,
  ...authzenRoutes,
  ...consumeRoutes,
  ...outcomeRoutes,
  ...delegationRoutes,
  ...challengeRoutes,
  ...grantRoutes,
  ...webhookRoutes,
  ...callbackRoutes,
  ...serverRoutes,
  ...releaseRoutes,
  ...keyRoutes,
  ...passkeyRoutes,
  ...identityProviderRoutes,
  ...signInRoutes,
  ...tenantRoutes,
  ...subjectRoutes,
  ...secretRoutes,
  ...auditRoutes,
  ...activityRoutes,
  ...recordRoutes,
  ...oversightRoutes,
  counterRoute,
  ...metaRoutes(() => ROUTES),
];

type HonoContext = Context<{ Bindings: Env }>;

/** The API. Each route checks its own credential, so nothing rests on the order of middleware. */
export function createApp({ basePath = "" } = {}): Hono<{ Bindings: Env }> {
  if (!/^(\/[\w.~-]+)*$/.test(basePath))
    throw new TypeError("basePath must be like /countersign, with no slash at its end.");
  // The default router compiles every route into one pattern during the first request.
  const app = new Hono<{ Bindings: Env }>({ router: new TrieRouter() });
  const isolate = new Isolate();
  const telemetry = new Telemetry();

  /** Every request passes through here, and leaves as a response whatever is thrown. */
  const handler =
    (path: string | undefined, serve: (c: HonoContext, platform: Platform) => Promise<Response>) =>
    async (c: HonoContext): Promise<Response> => {
      const trace = telemetry.begin(c.env, c.req.raw, path);
      const platform: Platform = {
        env: c.env,
        waitUntil: (work) => c.executionCtx.waitUntil(work),
        baseUrl: () => (c.env.PUBLIC_ORIGIN ?? new URL(c.req.url).origin) + basePath,
        trace,
      };
      const response = await serve(c, platform).catch((error) => problemResponse(c, refusalFor(error, path, trace)));
      if (trace) telemetry.end(platform, trace.finish(response.status));
      return response;
    };

  for (const [path, routes] of Map.groupBy(ROUTES, (route) => route.path)) {
    const methods = routes.map(({ method }) => method).join(", ");
    const forBrowsers = routes.some(({ allow }) => allow.includes("session"));
    app.all(
      basePath + path.replace(/\{(\w+)\}/g, ":$1"),
      handler(path, async (c, platform) => {
        const route = routes.find(({ method }) => method === c.req.method.replace("HEAD", "GET"));
        if (route) return route.serve(c, isolate.serviceFor(platform));
        if (forBrowsers && c.req.method === "OPTIONS") return answerPreflight(c);
        c.header("Allow", methods);
        throw new Refused(refusal("method_not_allowed", `This route takes ${methods}.`));
      }),
    );
  }

  // These two are loaded on first use, so that an isolate which only decides calls never runs their code.
  app.all(
    `${basePath}/console/*`,
    handler("/console/*", async (c, platform) => {
      const { serveConsole } = await import("./console/console.tsx");
      const send = async (url: string, init: RequestInit) => app.fetch(new Request(url, init), c.env, c.executionCtx);
      return serveConsole(c, isolate.serviceFor(platform), send);
    }),
  );

  app.all(
    `${basePath}/mcp/:tenant/:name`,
    handler("/mcp/{tenant}/{name}", async (c, platform) => {
      const { serveGateway } = await import("./gateway/gateway.ts");
      return serveGateway(c, isolate.serviceFor(platform));
    }),
  );

  app.notFound(
    handler(undefined, async () => {
      throw new Refused(refusal("not_found", "No route has this path. /openapi.json lists them."));
    }),
  );
  return app;
}

function refusalFor(error: unknown, route: string | undefined, trace: Trace | undefined): Refusal {
  const foreseen = error instanceof Refused;
  if (!foreseen) reportFailure("request.failed", error, { route, trace_id: trace?.id });
  const answer = foreseen
    ? error.refusal
    : refusal("internal_error", "The service failed. The call is not authorized.");
  trace?.note({ problem: answer.refused });
  return answer;
}
