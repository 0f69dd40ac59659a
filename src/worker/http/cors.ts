/**
 * A preflight carries no credential, so it cannot know a session's origins and admits any. The request that follows is
 * the one that is checked, before it has any effect. Hono's middleware decides by origin alone, so it does not fit.
 */
import type { Context } from "hono";
import { refusal } from "../../../schemas/problems.ts";
import type { Caller } from "../credentials/caller.ts";
import { Refused } from "./problem.ts";

export function answerPreflight(c: Context): Response {
  return c.body(null, 204, {
    "Access-Control-Allow-Origin": c.req.header("Origin") ?? "*",
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key, traceparent, tracestate",
    "Access-Control-Max-Age": "86400",
    Vary: "Origin",
  });
}

/** Lets a page read the response if its session lists its origin. No page may read what an API key fetched. */
export function checkOrigin(c: Context, credential: Caller["credential"]): void {
  const origin = c.req.header("Origin");
  if (origin === undefined || credential.kind !== "session") return;
  if (!credential.claims.origins?.includes(origin)) {
    throw new Refused(refusal("origin_not_allowed", "The host must list this origin in the session's `origins`."));
  }
  c.header("Access-Control-Allow-Origin", origin);
  c.header("Access-Control-Expose-Headers", "Retry-After");
  c.header("Vary", "Origin");
}
