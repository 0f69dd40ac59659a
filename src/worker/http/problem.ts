import type { Context } from "hono";
import { PROBLEMS, type Problem, type Refusal, refusal } from "../../../schemas/problems.ts";

/** Ends a request with a problem. A denied call is not one: that is a decision, and a 200. */
export class Refused extends Error {
  override readonly name = "Refused";
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.detail);
    this.refusal = refusal;
  }
}

export function unauthenticated(detail: string, path?: string): Refused {
  return new Refused(refusal("unauthenticated", detail, { path }));
}

export function problemOf({ refused: code, ...details }: Refusal): Problem {
  const [status, title] = PROBLEMS[code];
  return { type: `urn:countersign:problem:${code}`, title, status, code, ...details };
}

export function problemResponse(c: Context, details: Refusal): Response {
  const [status] = PROBLEMS[details.refused];
  if (status === 401) c.header("WWW-Authenticate", "Bearer");
  if (details.retry_after !== undefined) c.header("Retry-After", String(details.retry_after));
  return c.body(JSON.stringify(problemOf(details)), status, {
    "Content-Type": "application/problem+json",
    "Cache-Control": "no-store",
  });
}
