import type { Evaluation } from "../../schemas/evaluation.ts";
import type { Intent, NewInfluence, RecordedInfluence, SessionState } from "../../schemas/sessions.ts";
import type { Connection, ConnectionOptions, Sent } from "./connection.ts";
import { CountersignError } from "./errors.ts";
import { type Arguments, type CallOptions, Session, toWire } from "./session.ts";

/**
 * A session in the hands of its host, from `Countersign.openSession` or `Countersign.session`. Its calls carry the host's
 * key, so they may attest facts and provenance.
 */
export class HostSession extends Session {
  declare readonly id: string;
  readonly #options: ConnectionOptions;

  constructor(options: ConnectionOptions, connection: Connection, state: SessionState) {
    super({ ...options, token: tokenOf(state) }, { id: state.id, connection });
    this.#options = options;
  }

  /** The session's claims, status and influence as they are now. */
  state(): Promise<SessionState> {
    return this.connection.send("GET", sessionPath(this.id));
  }

  /** Says what a call would get now, with each rule's and leaf's value. It changes nothing, and permits nothing. */
  evaluate(tool: string, args: Arguments, options: CallOptions = {}): Promise<Evaluation> {
    const body = { session_token: this.token, ...toWire({ ...options, tool, arguments: args }) };
    return this.connection.send("POST", "/v1/evaluate", {
      body,
      repeatable: true,
      expect: ({ rules }) => Array.isArray(rules),
    });
  }

  /** The same session under a delegation's token, so that the host can attest a sub-agent's calls. */
  actingAs({ token }: { token: string }): Session {
    return new Session({ ...this.#options, token }, { id: this.id, connection: this.connection });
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
