/** `countersign/local`: reads that a host decides in its own process, under a lease from the service. */
import type { Dispute } from "../../schemas/backlog.ts";
import { isMalformed, type LocalReads } from "../client/backlog.ts";
import { isWorker } from "../client/connection.ts";
import { BoundedCache } from "../lang/bounded-cache.ts";
import { LocalBacklog } from "./backlog.ts";
import { KEPT_SESSIONS, Leases } from "./leases.ts";

export type { Dispute, LocalReads };

/** For each session. A read whose id was forgotten may run again. */
const KEPT_CALL_IDS = 256;

export interface LocalReadsOptions {
  /** Called for each read that has run, and that the service would not have let this host decide. The log flags it too. */
  onDispute?: ((dispute: Dispute) => unknown) | undefined;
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
