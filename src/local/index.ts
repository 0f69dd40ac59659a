/** `countersign/local`: reads that a host decides in its own process, under a lease from the service. */
import type { BacklogAnswer, Dispute } from "../../schemas/backlog.ts";
import type { SessionState } from "../../schemas/sessions.ts";
import { type BacklogParts, isMalformed } from "../client/backlog.ts";
import { isWorker } from "../client/connection.ts";
import { LocalBacklog } from "./backlog.ts";
import { Leases } from "./leases.ts";

export type { Dispute };

export interface LocalReadsOptions {
  /** Called for each read that has run, and that the service would not have let this host decide. The log flags it too. */
  onDispute?: ((dispute: Dispute) => unknown) | undefined;
}

/** What a `Countersign` takes as its option `local`. Only it calls these methods. */
export interface LocalReads {
  newBacklog(parts: BacklogParts): LocalBacklog;
  /** Opens a session by `open`, with a lease if the service gives one. */
  openSession(open: (more: object) => Promise<SessionState & BacklogAnswer>): Promise<SessionState>;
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
  return {
    newBacklog(parts) {
      if (isWorker() && !parts.waitUntil) throw new TypeError("In a Worker, local reads need the option waitUntil.");
      return new LocalBacklog(parts, leases);
    },
    async openSession(open) {
      const { holds, hear } = leases.ask();
      const { local, ...state } = await open({ local: { holds } }).catch((error: unknown) => {
        if (!isMalformed(error)) throw error;
        return open({});
      });
      if (state.token) hear(local, state.token);
      return state;
    },
  };
}
