import { LIMITS } from "../../schemas/limits.ts";
import type { Attempt } from "./deliveries.ts";

/** Posts JSON once, to a URL that has been judged a destination. It follows no redirect, reads no body and never throws. */
export async function post(url: string, body: string, headers: Record<string, string> = {}): Promise<Attempt> {
  const abandon = new AbortController();
  // A timer that outlived the request would keep the object awake, and billed.
  const timer = setTimeout(() => abandon.abort(), LIMITS.delivery_seconds * 1000);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", "User-Agent": "Countersign", ...headers },
      body,
      redirect: "manual",
      signal: abandon.signal,
    });
    response.body?.cancel().catch(() => {});
    return { status: response.status, retryAfterMs: retryAfterMs(response.headers.get("Retry-After") ?? "") };
  } catch {
    return { error: abandon.signal.aborted ? "timeout" : "unreachable" };
  } finally {
    clearTimeout(timer);
  }
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string): number | undefined {
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return wait > 0 ? Math.min(wait, LIMITS.retry_after_seconds * 1000) : undefined;
}
