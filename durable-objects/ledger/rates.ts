import type { SessionID } from "../../schemas/ids.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";

const WINDOW_MS = 60_000;

/**
 * Counts each session's calls by the minute. The counts live in memory: they guard against a runaway agent and are
 * not a budget, so they are not worth a row written for every call.
 */
export class CallRates {
  /** In the order in which the windows end. */
  readonly #windows = new Map<SessionID, { endsAt: number; calls: number }>();

  /** Counts `calls` more, unless that would pass `perMinute`. */
  admit(session: SessionID, calls: number, perMinute: number, now: number): Refusal | undefined {
    for (const [id, { endsAt }] of this.#windows) {
      if (endsAt > now) break;
      this.#windows.delete(id);
    }
    const window = this.#windows.get(session) ?? { endsAt: now + WINDOW_MS, calls: 0 };
    this.#windows.set(session, window);
    if (window.calls + calls <= perMinute) {
      window.calls += calls;
      return undefined;
    }
    return refusal("rate_limited", `The session is past its limit calls_per_minute (${perMinute}).`, {
      limit: { name: "calls_per_minute", value: perMinute },
      retry_after: Math.ceil((window.endsAt - now) / 1000),
    });
  }
}
