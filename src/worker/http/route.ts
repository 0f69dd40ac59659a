import type { Context } from "hono";
import * as v from "valibot";
import type { LimitName } from "../../../schemas/limits.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Role } from "../../../schemas/tenants.ts";
import { writeJson } from "../../lang/json/write.ts";
import {
  type Audience,
  admit,
  bearerOf,
  type Caller,
  identify,
  type KeyCaller,
  learnSession,
  requireRoot,
} from "../credentials/caller.ts";
import { expectNoFacts } from "../credentials/person.ts";
import { withCurrentHead } from "../objects.ts";
import type { Service } from "../service.ts";
import { expectFormat, readBody, readBytes } from "./input.ts";
import { Refused } from "./problem.ts";

type Format = v.GenericSchema;

/** All that a route says about itself. Its checks and its page of OpenAPI both come from this. */
interface Description<Allowed extends Audience, Body extends Format, Query extends Format, Result extends Format> {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly operation: string;
  readonly summary: string;
  readonly allow: readonly Allowed[];
  /** The route shows the tenant's own state, so it fetches the head rather than trust a lease. */
  readonly fresh?: true;
  readonly body?: Body;
  /** The body's whole format, where the handler checks more of it than `body` does. */
  readonly documentedBody?: Format;
  readonly bodyLimit?: LimitName;
  readonly query?: Query;
  readonly headers?: Readonly<Record<string, string>>;
  readonly status?: 201 | 202;
  readonly response: Result;
  /** The media type of a success that is not JSON. */
  readonly produces?: string;
}

export interface Route extends Description<Audience, Format, Format, Format> {
  serve(c: Context, service: Service): Promise<Response>;
}

/** One request, from a caller that its route admits. */
export interface Exchange<Who = Caller> {
  readonly c: Context;
  readonly service: Service;
  readonly caller: Who;
}

interface Input<Body extends Format, Query extends Format> {
  readonly c: Context;
  readonly service: Service;
  readonly body: v.InferOutput<Body>;
  readonly query: v.InferOutput<Query>;
}

const NO_QUERY = v.strictObject({});

type Handler<Given, Result extends Format> = { handle: (input: Given) => Promise<v.InferOutput<Result> | Response> };
type CallerFor<Allowed> = { readonly caller: "session" extends Allowed ? Caller : KeyCaller };

/** A route for a tenant's credentials. Its handler runs only for a caller that `allow` admits. */
export function route<
  Allowed extends Role | "session",
  Body extends Format,
  Query extends Format,
  Result extends Format,
>(
  description: Description<Allowed, Body, Query, Result> &
    Handler<Input<Body, Query> & CallerFor<Allowed>, NoInfer<Result>>,
): Route {
  const { allow, handle } = description;
  return {
    ...description,
    async serve(c, service) {
      const { trace } = service;
      // 1. Authenticate. A forged credential fails on its MAC, and the cached head has the roles of each live key.
      trace?.enter("authenticate");
      const credential = identify(service, bearerOf(c.req.raw), allow);
      trace?.note({ tenant: credential.tenant });
      checkOrigin(c, credential);
      if (description.fresh) await service.heads.fetch(service, credential.tenant);
      let caller = await admit(service, credential, allow);
      trace?.enter("parse");
      const input = await readInput(c, service, description);

      expectNoFacts(caller, input.body);

      const attempt = async () => {
        await learnSession(service, caller, Object(input.body).session_token);
        trace?.leave();
        // `admit` lets a session through only where `allow` names one.
        return handle({ ...input, caller: caller as KeyCaller });
      };
      const result = await withCurrentHead(attempt, async () => {
        trace?.enter("authenticate");
        await service.heads.fetch(service, credential.tenant);
        caller = await admit(service, credential, allow);
      });
      return respond(c, result, description.status);
    },
  };
}

/** A route that belongs to no tenant: for the root key, or for anyone. */
export function serviceRoute<Body extends Format, Query extends Format, Result extends Format>(
  description: Description<"root" | "anyone", Body, Query, Result> & Handler<Input<Body, Query>, NoInfer<Result>>,
): Route {
  return {
    ...description,
    async serve(c, service) {
      if (description.allow.includes("anyone")) c.header("Access-Control-Allow-Origin", "*");
      else requireRoot(service, bearerOf(c.req.raw));
      return respond(c, await description.handle(await readInput(c, service, description)), description.status);
    },
  };
}

/** A route that takes no credential. Its handler gets the body as it came, and must check the signature over it. */
export function signedRoute<Result extends Format>(
  description: Omit<Description<never, Format, Format, Result>, "allow" | "body" | "query"> & {
    handle: (c: Context, service: Service, body: Uint8Array) => Promise<v.InferOutput<Result>>;
  },
): Route {
  return {
    ...description,
    allow: ["anyone"],
    async serve(c, service) {
      const body = await readBytes(c, description.bodyLimit ?? "other_body_bytes");
      const result = await description.handle(c, service, body);
      return result === undefined ? c.body(null, 200) : respond(c, result);
    },
  };
}

async function readInput<Body extends Format, Query extends Format>(
  c: Context,
  service: Service,
  { allow, query, body, bodyLimit = "other_body_bytes" }: Description<Audience, Body, Query, Format>,
): Promise<Input<Body, Query>> {
  return {
    c,
    service,
    // Health checkers and caches add parameters of their own to public routes.
    query: allow.includes("anyone") ? undefined : expectFormat(query ?? NO_QUERY, { ...c.req.query() }, "The query"),
    body: body && expectFormat(body, await readBody(c, bodyLimit), "The body"),
  };
}

function respond(c: Context, result: unknown, status: 200 | 201 | 202 = 200): Response {
  return result instanceof Response ? result : jsonResponse(c, writeJson(result), status);
}

export function jsonResponse(c: Context, text: string, status: 200 | 201 | 202 = 200): Response {
  return c.body(text, status, { "Content-Type": "application/json", "Cache-Control": "no-store" });
}

// A preflight carries no credential, so it cannot know a session's origins and admits any. The request that follows is
// the one that is checked, before it has any effect. Hono's middleware decides by origin alone, so it does not fit.

const REQUEST_HEADERS = "Authorization, Content-Type, Idempotency-Key, traceparent, tracestate";

export function answerPreflight(c: Context, headers = REQUEST_HEADERS): Response {
  return c.body(null, 204, {
    "Access-Control-Allow-Origin": c.req.header("Origin") ?? "*",
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": headers,
    "Access-Control-Max-Age": "86400",
    Vary: "Origin",
  });
}

/** Lets a page read the response if its session lists its origin. No page may read what an API key fetched. */
function checkOrigin(c: Context, credential: Caller["credential"]): void {
  const origin = c.req.header("Origin");
  if (origin === undefined || credential.kind !== "session") return;
  if (!credential.claims.origins?.includes(origin)) {
    throw new Refused(refusal("origin_not_allowed", "The host must list this origin in the session's `origins`."));
  }
  c.header("Access-Control-Allow-Origin", origin);
  c.header("Access-Control-Expose-Headers", "Retry-After");
  c.header("Vary", "Origin");
}
