import { type Refusal, refusal } from "../../schemas/problems.ts";

const WINDOW_MS = 60_000;

/** An idle object loses its memory after ten seconds, which is six times in a window. */
const SLEEPS_PER_WINDOW = 6;

/**
 * Counts calls by the minute. The counts live in memory: they guard against a runaway agent and are not a budget, so
 * they are not worth a row written for every call.
 */
export class CallRates {
  /** In the order in which the windows end. */
  readonly #windows = new Map<string, { readonly endsAt: number; calls: number; timer?: unknown }>();

  /** Counts `calls` more under `name`, unless that would pass `perMinute` by more than `slack`. */
  admit(name: string, calls: number, perMinute: number, now: number, slack = 0): Refusal | undefined {
    for (const [each, { endsAt }] of this.#windows) {
      if (endsAt > now) break;
      this.#windows.delete(each);
    }
    const window = this.#windows.get(name) ?? { endsAt: now + WINDOW_MS, calls: 0 };
    this.#windows.set(name, window);
    if (calls > 0 && window.calls + calls > perMinute + slack) {
      return refusal("rate_limited", `The session is past its limit calls_per_minute (${perMinute}).`, {
        limit: { name: "calls_per_minute", value: perMinute },
        retry_after: Math.ceil((window.endsAt - now) / 1000),
      });
    }
    window.calls += calls;
    // A timer keeps the object awake, once there is enough to forget for a pause to get round the limit.
    if (window.calls * SLEEPS_PER_WINDOW > perMinute) window.timer ??= setTimeout(() => {}, window.endsAt - now);
    return undefined;
  }

  left(name: string, perMinute: number, now: number): number {
    const window = this.#windows.get(name);
    return Math.max(0, perMinute - (window && now < window.endsAt ? window.calls : 0));
  }
}
