/**
 * A session stays open for a long approval, but a token ends when it was first meant to. This tells a host's session
 * when to fetch the later token, and whether it may take it.
 */
import type { SessionState } from "../../schemas/sessions.ts";
import { unlessAborted } from "./abort.ts";
import { isLost, isWorker } from "./connection.ts";

/** A token with less time than this may run out on its way to the service. */
const MARGIN_MS = 5000;

export class TokenExtension {
  readonly #read: () => Promise<SessionState>;
  readonly #replace: (token: string) => void;
  #held: SessionState;
  /** The session has ended, or its intent was renewed elsewhere, so no later token will ever do. */
  #isFinal = false;
  #fetching: Promise<void> | undefined;

  constructor(state: SessionState, read: () => Promise<SessionState>, replace: (token: string) => void) {
    this.#held = state;
    this.#read = read;
    this.#replace = replace;
  }

  /** Takes this state's token, whatever its intent. */
  hold(state: SessionState, token: string): void {
    this.#held = state;
    this.#isFinal = false;
    this.#replace(token);
  }

  /**
   * Sends a request that carries the token, after fetching a later one if this one is running out. Clocks differ, so a
   * request that the service finds too late is also sent once more, if there is a later token by then.
   */
  async send<Answer>(
    request: () => Promise<Answer>,
    wasTooLate: (answer: Answer) => boolean,
    signal?: AbortSignal,
  ): Promise<Answer> {
    const isDue = Date.now() >= Date.parse(this.#held.expires_at) - MARGIN_MS;
    if (isDue && !this.#isFinal) await this.#extend(signal);
    const used = this.#held;
    const answer = await request();
    if (isDue || this.#isFinal || !wasTooLate(answer)) return answer;
    if (this.#held === used) await this.#extend(signal);
    return outlasts(this.#held, used) ? request() : answer;
  }

  /** Calls that come together share one request, except in a Worker, where each may belong to another incoming one. */
  #extend(signal: AbortSignal | undefined): Promise<void> {
    return unlessAborted(signal, (resolve, reject) => {
      if (!this.#fetching || isWorker()) this.#fetching = this.#fetch().finally(() => (this.#fetching = undefined));
      this.#fetching.then(resolve, reject);
    });
  }

  async #fetch(): Promise<void> {
    const asked = this.#held;
    const state = await this.#read().catch((error: unknown) => {
      // An outage must not pass for the session's end. A refusal is left for the request itself to meet.
      if (isLost(error)) throw error;
    });
    if (!state || this.#held !== asked) return;
    if (state.token && outlasts(state, asked)) this.hold(state, state.token);
    else this.#isFinal = !state.token || !isSameIntent(state, asked);
  }
}

function outlasts(later: SessionState, earlier: SessionState): boolean {
  return isSameIntent(later, earlier) && Date.parse(later.expires_at) > Date.parse(earlier.expires_at);
}

/** A renewal ends the earlier tokens even if it repeats the intent word for word, so the intents are not compared. */
function isSameIntent(one: SessionState, other: SessionState): boolean {
  return one.generation === other.generation;
}
