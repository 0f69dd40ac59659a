/** `countersign/local`: reads that a host decides in its own process, under a lease from the service. */
import type { BacklogAnswer, Dispute } from "../../schemas/backlog.ts";
import type { SessionState } from "../../schemas/sessions.ts";
import { type BacklogParts, isMalformed } from "../client/backlog.ts";
import { isWorker } from "../client/connection.ts";
import { BoundedCache } from "../lang/bounded-cache.ts";
import { LocalBacklog } from "./backlog.ts";
import { KEPT_SESSIONS, Leases } from "./leases.ts";

export type { Dispute };

/** For each session. A read whose id was forgotten may run again. */
const KEPT_CALL_IDS = 256;

export interface LocalReadsOptions {
  /** Called for each read that has run, and that the service would not have let this host decide. The log flags it too. */
  onDispute?: ((dispute: Dispute) => unknown) | undefined;
}

/** What a `Countersign` takes as its option `local`. Only it calls these methods. */
export interface LocalReads {
  newBacklog(parts: BacklogParts): LocalBacklog;
  /** Opens a session by `open`, with a lease if the service gives one. */
  openSession(open: (more: object) => Promise<SessionState & BacklogAnswer>): Promise<SessionState>;
  /** Remembers a call's id, wherever it is decided. Only the service knows what became of a call that was made before. */
  noteCall(session: string, callId: string): void;
  knowsCall(session: string, callId: string): boolean;
}

/**
 * Lets a `Countersign` decide the reads that the policy lists under `local` without waiting for the service, which
 * records them afterwards. docs/local-reads.md says what that gives up.
 *
 * @example
 * const countersign = new Countersign({ url, key, local: localReads() });
 */
export function localReads({ onDispute }: LocalReadsOptions = {}): LocalReads {
  const leases = new Leases(onDispute);
  const callIds = new BoundedCache<BoundedCache<true>>(KEPT_SESSIONS);
  return {
    newBacklog(parts) {
      if (isWorker() && !parts.waitUntil) throw new TypeError("In a Worker, local reads need the option waitUntil.");
      return new LocalBacklog(parts, leases);
    },
    async openSession(open) {
      const { holds, onAnswer } = leases.ask();
      const { local, ...state } = await open({ local: { holds } }).catch((error: unknown) => {
        if (!isMalformed(error)) throw error;
        return open({});
      });
      if (state.token && local) onAnswer(local, state.token);
      // A service that knows no leases would refuse each call that asked for one.
      else if (state.token) leases.stop(state.token);
      return state;
    },
    noteCall(session, callId) {
      (callIds.get(session) ?? callIds.set(session, new BoundedCache(KEPT_CALL_IDS))).set(callId, true);
    },
    knowsCall: (session, callId) => callIds.get(session)?.get(callId) ?? false,
  };
}
