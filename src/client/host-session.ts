import type { DecisionReason, Receipt } from "../../schemas/calls.ts";
import type { Evaluation } from "../../schemas/evaluation.ts";
import type { JsonObject } from "../../schemas/json.ts";
import type { Intent, NewInfluence, RecordedInfluence, SessionState } from "../../schemas/sessions.ts";
import type { Connection, ConnectionOptions, Sent } from "./connection.ts";
import { ApprovalPending, CountersignError, Denied } from "./errors.ts";
import { argumentsText, compactArguments, randomId } from "./json.ts";
import {
  type Arguments,
  type CallOptions,
  type ProposedCall,
  type RunOptions,
  Session,
  type WireCall,
} from "./session.ts";

export interface AssertOptions extends RunOptions {
  /** Milliseconds to wait for a person. Not at all, if absent. */
  wait?: number | undefined;
}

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
    const body = { session_token: this.token, ...this.toWire({ ...options, tool, arguments: args }) };
    const expect = ({ rules }: JsonObject) => Array.isArray(rules);
    return this.connection.send("POST", "/v1/evaluate", { body, repeatable: true, expect });
  }

  /**
   * Whether a call would be allowed now, with nobody asked. It is a dry run, which spends nothing and permits nothing.
   * It is `false` if the service refuses or cannot be reached: `evaluate` says why.
   */
  async isAllowed(tool: string, args: Arguments, options?: CallOptions): Promise<boolean> {
    try {
      return (await this.evaluate(tool, args, options)).outcome === "allow";
    } catch (error) {
      if (error instanceof CountersignError) return false;
      throw error;
    }
  }

  /**
   * Authorizes and consumes a call, for a caller that runs the tool itself: once, and with exactly these arguments.
   *
   * @throws {Denied} unless it is allowed. Where a confirmation is unmet, the code is `quorum_not_met`, `ttl_expired` or
   * `no_grant_found`, and `decision.challenge` is the challenge that stays open, if the session has anyone to ask.
   */
  async assertAllowed(tool: string, args: Arguments, options: AssertOptions = {}): Promise<Receipt> {
    const text = argumentsText(args);
    const call = { ...options, callId: options.callId ?? randomId() };
    try {
      if (call.wait !== undefined) return await this.obtainReceipt(tool, text, call);
    } catch (error) {
      // One more decision says what is still missing.
      if (!(error instanceof ApprovalPending)) throw error;
    }
    const decision = await this.attempt(tool, text, call);
    const { outcome, receipt, reasons } = decision;
    if (outcome === "allow" && receipt) return receipt;
    throw new Denied(decision, outcome === "confirm" ? unmetFirst(reasons) : reasons);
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

  protected override toWire(call: ProposedCall): WireCall {
    const text = argumentsText(call.arguments);
    return { ...super.toWire({ ...call, arguments: text }), arguments_json: undefined, ...compactArguments(text) };
  }
}

export function sessionPath(id: string): string {
  return `/v1/sessions/${encodeURIComponent(id)}`;
}

/** Leads a `confirm`'s reasons with why it is unmet, which is then the denial's code. */
function unmetFirst(reasons: readonly DecisionReason[]): DecisionReason[] {
  const unmet = reasons.find(({ code }) => code === "quorum_not_met" || code === "ttl_expired") ?? {
    code: "no_grant_found",
    message: "No approval or grant covers this call.",
  };
  return [unmet, ...reasons.filter((reason) => reason !== unmet)];
}

function tokenOf({ token, status }: SessionState): string {
  if (token === undefined) throw new CountersignError("session_ended", `The session is ${status}.`);
  return token;
}
