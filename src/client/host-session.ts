import type { Intent, NewInfluence, RecordedInfluence, SessionState } from "../../schemas/sessions.ts";
import type { Connection, ConnectionOptions, Sent } from "./connection.ts";
import { CountersignError } from "./errors.ts";
import { Session } from "./session.ts";

/**
 * A session in the hands of its host, from `Countersign.openSession` or `Countersign.session`. Its calls carry the host's
 * key, so they may attest facts and provenance.
 */
export class HostSession extends Session {
  declare readonly id: string;

  constructor(options: ConnectionOptions, connection: Connection, state: SessionState) {
    super({ ...options, token: tokenOf(state) }, { id: state.id, connection });
  }

  /** The session's claims, status and influence as they are now. */
  state(): Promise<SessionState> {
    return this.connection.send("GET", sessionPath(this.id));
  }

  /** Replaces the intent, and `token` with it. Every earlier token stops working. */
  async renewIntent(intent: Sent<Intent>): Promise<SessionState> {
    const state = await this.connection.send<SessionState>("POST", `${sessionPath(this.id)}/intent`, {
      body: { intent },
    });
    this.replaceToken(tokenOf(state));
    return state;
  }

  /**
   * Records that something reached the model. Its labels stay on the session for good.
   *
   * @example
   * await session.reportInfluence({ kind: "retrieval", labels: ["untrusted"] });
   */
  reportInfluence(influence: Sent<NewInfluence>): Promise<RecordedInfluence> {
    return this.connection.send("POST", `${sessionPath(this.id)}/influences`, { body: influence });
  }

  /** Ends the session at once, and with it every authorization that is not yet consumed. */
  close(): Promise<SessionState> {
    return this.connection.send("DELETE", sessionPath(this.id), { repeatable: true });
  }
}

export function sessionPath(id: string): string {
  return `/v1/sessions/${encodeURIComponent(id)}`;
}

function tokenOf({ token, status }: SessionState): string {
  if (token === undefined) throw new CountersignError("session_ended", `The session is ${status}.`);
  return token;
}
