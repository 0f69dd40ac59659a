import type { Decision, DecisionReason, Receipt } from "../../schemas/calls.ts";
import type { Delegation } from "../../schemas/delegations.ts";
import type { Edit } from "../../schemas/edits.ts";
import type { Evaluation } from "../../schemas/evaluation.ts";
import type { JsonObject } from "../../schemas/json.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import type { Scope } from "../../schemas/scope.ts";
import type { Intent, NewInfluence, RecordedInfluence, SessionState } from "../../schemas/sessions.ts";
import type { ConnectionOptions, RequestOptions, Sent } from "./connection.ts";
import { ApprovalPending, CountersignError, Denied, Refused } from "./errors.ts";
import { failOpenWarning, isObservedOutage } from "./fail-open.ts";
import type { HostConnection } from "./host-connection.ts";
import { argumentsText, compactArguments, randomId, readJson } from "./json.ts";
import {
  type Approved,
  type Arguments,
  type AuthorizeOptions,
  type CallOptions,
  type EditOptions,
  type ProposedCall,
  type RunOptions,
  Session,
  type WireCall,
} from "./session.ts";
import { TokenExtension } from "./token-extension.ts";

export interface AssertOptions extends RunOptions {
  /** Milliseconds to wait for a person. Not at all, if absent. */
  wait?: number | undefined;
}

type ReceiptOf<FailsOpen extends boolean> = Receipt | (FailsOpen extends true ? undefined : never);

export interface HostRunOptions<FailsOpen extends boolean = boolean> extends RunOptions, EditOptions {
  /**
   * While the policy has `observe: "*"`, run the tool even if the service does not answer. That run has no receipt, is
   * in no log, and is not held to its call id. Each one is announced on `console.error`.
   */
  failOpen?: FailsOpen | undefined;
}

/**
 * A session in the hands of its host, from `Countersign.openSession` or `Countersign.session`. Its calls carry the host's
 * key, so they may attest facts and provenance.
 */
export class HostSession extends Session {
  declare readonly id: string;
  declare protected readonly connection: HostConnection;
  readonly #options: ConnectionOptions;
  readonly #extension: TokenExtension;
  #observingUntil: string | undefined;

  constructor(options: ConnectionOptions, connection: HostConnection, state: SessionState) {
    super({ ...options, token: tokenOf(state) }, { id: state.id, connection });
    this.#options = options;
    this.#extension = new TokenExtension(
      state,
      () => this.state(),
      (token) => this.replaceToken(token),
    );
    this.#observingUntil = state.observing_until;
  }

  /** The `observing_until` of the service's latest answer about this session. */
  get observingUntil(): string | undefined {
    return this.#observingUntil;
  }

  /** Whether a call that asked to fail open may run after this error. If so, it says so on `console.error`. */
  failsOpen(tool: string, error: unknown): boolean {
    const mayRun = isObservedOutage(error, this.#observingUntil);
    if (mayRun) console.error(failOpenWarning(tool));
    return mayRun;
  }

  /** As a `Session` runs a call, with the option `failOpen`. */
  override async run<Args extends Arguments, Result, FailsOpen extends boolean = false>(
    tool: string,
    args: Args,
    options: HostRunOptions<FailsOpen>,
    execute: (approved: Approved<Args>, receipt: ReceiptOf<FailsOpen>) => Result | PromiseLike<Result>,
  ): Promise<Result> {
    const text = argumentsText(args);
    let mayFailOpen = options.failOpen;
    const onEdit = (edit: Edit) => {
      // A person has said no to `text`.
      mayFailOpen = undefined;
      return options.onEdit?.(edit);
    };
    const start = (approved: unknown, receipt?: Receipt) => {
      // A tool may itself throw what looks like an outage.
      mayFailOpen = undefined;
      return execute(approved as Approved<Args>, receipt as ReceiptOf<FailsOpen>);
    };
    try {
      return await super.run(tool, text, { ...options, onEdit }, start);
    } catch (error) {
      if (!mayFailOpen || !this.failsOpen(tool, error)) throw error;
      return start(readJson(text));
    }
  }

  override async authorize(
    tool: string,
    args: Arguments,
    options?: AuthorizeOptions & RequestOptions,
  ): Promise<Decision> {
    const text = argumentsText(args);
    const local = options?.consume && this.#decideLocally(tool, text, options, false);
    this.#noteCall(options);
    if (local) return local;
    const decide = () => super.authorize(tool, text, options);
    return this.#note(this.#extension.send(decide, hasEnded, options?.signal), (decision) => decision);
  }

  /** Whether a call would now be a local read, and so allowed with no request. It permits nothing. */
  decidesLocally(tool: string, args: Arguments, options: CallOptions & RequestOptions = {}): boolean {
    return this.#decideLocally(tool, argumentsText(args), options, true) !== undefined;
  }

  /** Reports an outcome as `run` does, for a caller that ran the tool itself and need not wait. See `flush`. */
  async reportOutcomeLater(receipt: Receipt, status: CallOutcome): Promise<void> {
    await this.connection.report(receipt, status);
  }

  #decideLocally(tool: string, text: string, options: CallOptions & RequestOptions, isDryRun: boolean) {
    const { backlogs } = this.connection;
    if (!backlogs.local || options.local === false || options.signal?.aborted) return undefined;
    if (options.callId !== undefined && backlogs.local.knowsCall(this.id, options.callId)) return undefined;
    return backlogs.of(this.id).decide?.(this.token, super.toWire({ ...options, tool, arguments: text }), isDryRun);
  }

  #noteCall({ callId }: CallOptions = {}): void {
    if (callId !== undefined) this.connection.backlogs.local?.noteCall(this.id, callId);
  }

  override authorizeBatch(calls: readonly ProposedCall[], options?: RequestOptions): Promise<Decision[]> {
    for (const call of calls) this.#noteCall(call);
    const decide = () => super.authorizeBatch(calls, options);
    const wasTooLate = (all: Decision[]) => all.some(hasEnded) && all.every(({ outcome }) => outcome === "deny");
    return this.#note(this.#extension.send(decide, wasTooLate, options?.signal), (decisions) => decisions.at(-1));
  }

  override delegate(scope: Sent<Scope>, options?: { ttl?: string }): Promise<Delegation> {
    return this.#extension.send(
      () => super.delegate(scope, options),
      () => false,
    );
  }

  /** Each answer replaces what was known of observing. A refusal, such as of a revoked key, leaves nothing known. */
  async #note<Answer>(pending: Promise<Answer>, latest: (answer: Answer) => Decision | undefined): Promise<Answer> {
    try {
      const answer = await pending;
      this.#observingUntil = latest(answer)?.observing_until;
      return answer;
    } catch (error) {
      if (error instanceof Refused && error.code !== "unavailable") this.#observingUntil = undefined;
      throw error;
    }
  }

  /** The session's claims, status and influence as they are now. */
  state(): Promise<SessionState> {
    return this.connection.send("GET", sessionPath(this.id));
  }

  /** Says what a call would get now, with each rule's and leaf's value. It changes nothing, and permits nothing. */
  evaluate(tool: string, args: Arguments, options: CallOptions = {}): Promise<Evaluation> {
    const call = this.toWire({ ...options, tool, arguments: args });
    const expect = ({ rules }: JsonObject) => Array.isArray(rules);
    const decide = () => {
      const body = { session_token: this.token, ...call };
      return this.connection.send<Evaluation>("POST", "/v1/evaluate", { body, repeatable: true, expect });
    };
    return this.#extension.send(decide, hasEnded);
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
   * @throws {Denied} unless it is allowed. Where a confirmation is unmet, the code is `quorum_not_met` if a quorum or a
   * group has yet to approve, `ttl_expired` if a covering grant or the challenge has expired, and else `no_grant_found`.
   * `decision.challenge` is then the challenge that stays open, if the session has anyone to ask.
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
    await this.connection.backlogs.of(this.id).stop?.(this.token);
    const state = await this.connection.send<SessionState>("POST", `${sessionPath(this.id)}/intent`, {
      body: { intent },
    });
    this.#extension.hold(state, tokenOf(state));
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
  async close(): Promise<SessionState> {
    this.#observingUntil = undefined;
    await this.connection.backlogs.of(this.id).stop?.(this.token);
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

function hasEnded({ reasons }: Decision | Evaluation): boolean {
  return reasons.some(({ code }) => code === "session_ended");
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
