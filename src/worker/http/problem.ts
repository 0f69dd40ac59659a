import type { Context } from "hono";
import { reportFailure } from "../../../durable-objects/report.ts";
import { PROBLEMS, type Problem, type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Trace } from "../telemetry/trace.ts";

/** Ends a request with a problem. A denied call is not one: that is a decision, and a 200. */
export class Refused extends Error {
  override readonly name = "Refused";
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.detail);
    this.refusal = refusal;
  }
}

/** Calls a part of the service. If it fails, so does the request: the work may or may not have been done. */
export async function reach<T>(
  trace: Trace | undefined,
  part: "tenant" | "ledger" | "inbox" | "audit log",
  call: () => Promise<T>,
): Promise<T> {
  try {
    return await call();
  } catch (error) {
    reportFailure("object.failed", error, { part, trace_id: trace?.id });
    throw new Refused(refusal("unavailable", `The ${part} did not answer. Try again.`, { retry_after: 1 }));
  }
}

export function problemResponse(c: Context, { refused: code, ...details }: Refusal): Response {
  const [status, title] = PROBLEMS[code];
  const problem: Problem = { type: `urn:countersign:problem:${code}`, title, status, code, ...details };
  if (status === 401) c.header("WWW-Authenticate", "Bearer");
  if (details.retry_after !== undefined) c.header("Retry-After", String(details.retry_after));
  return c.body(JSON.stringify(problem), status, {
    "Content-Type": "application/problem+json",
    "Cache-Control": "no-store",
  });
}
