import type { NewLabels } from "../../schemas/actions.ts";
import type {
  Call,
  Decision,
  Decisions,
  OutcomeReport,
  ProvenanceClaim,
  Receipt,
  RecordedOutcome,
} from "../../schemas/calls.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import type { Delegation, RevokedDelegation } from "../../schemas/delegations.ts";
import type { Edit } from "../../schemas/edits.ts";
import type { JsonObject } from "../../schemas/json.ts";
import type { Scope } from "../../schemas/scope.ts";
import type { OutputLabel } from "../../schemas/vocabulary.ts";
import { isCancelled, sleep } from "./abort.ts";
import { areDecisions, isChallenge } from "./answers.ts";
import { challengePath, deadlineOf, denialBy, pollChallenge, type WaitOptions } from "./challenges.ts";
import {
  Connection,
  type ConnectionOptions,
  isLost,
  newAttempt,
  type RequestOptions,
  type Sent,
} from "./connection.ts";
import { applyEdit, MOST_EDITS } from "./edits.ts";
import { ApprovalPending, type ChallengeLink, Denied } from "./errors.ts";
import { runOnce } from "./execution.ts";
import { Joiner } from "./joining.ts";
import { argumentsText, randomId, readJson } from "./json.ts";

export interface SessionOptions extends ConnectionOptions {
  /** The session's token, from the host that opened it. */
  token: string;
}

/** A call's arguments: a plain object, or the JSON text that the model wrote. */
export type Arguments = object | string;

/** What a tool is handed: arguments of the type that was proposed, or the model's text parsed. */
export type Approved<Args extends Arguments> = Args extends string ? JsonObject : Args;

export interface CallOptions {
  /** Names one logical call within the session, so that no retry or replay runs it again. Random, if absent. */
  callId?: string | undefined;
  /** Deny unless the tool's definition is at this version. */
  version?: number | undefined;
  /** Host only. What the host knows, for rules to read as `facts`. */
  facts?: object | undefined;
  /** Host only. Where each argument came from. */
  provenance?: readonly Sent<ProvenanceClaim>[] | undefined;
  /** Host only. The subset of the tool's capabilities that the host enforces. */
  capabilities?: readonly string[] | undefined;
  /** Host only. Where relative paths start, and so where the tool must run. */
  cwd?: string | undefined;
  /** Host only. Further roots of the session's workspace, for this call. */
  roots?: readonly string[] | undefined;
  /** Host only. The id of the receipt of the running call within which this one is made. */
  parent?: string | undefined;
  /** Host only. `false` has the service decide the call, even if it could be a local read. */
  local?: false | undefined;
}

export interface AuthorizeOptions extends CallOptions {
  /** Consume an allowed call at once, so that the decision holds a receipt in place of an authorization. */
  consume?: boolean | undefined;
}

/** One call of a batch. */
export interface ProposedCall extends AuthorizeOptions {
  tool: string;
  arguments: Arguments;
}

export type WireCall = { [Field in keyof Call]: unknown };

/** How a consumed call ended, and what it did on the way. */
export type Report = Sent<Omit<OutcomeReport, "receipt"> & { receipt: string }>;

export interface RunOptions extends CallOptions, WaitOptions {
  /**
   * Host only. A function is called before each decision, so that facts are fresh after an approval. After an edit it is
   * given the edited arguments.
   */
  facts?: object | ((edited?: JsonObject) => object | Promise<object>) | undefined;
  /** Called when the call starts to wait for a person: the place to show them the link. */
  onChallenge?: ((challenge: ChallengeLink) => unknown) | undefined;
}

/** Only `run` takes these, since only it hands the tool its arguments. */
export interface EditOptions {
  /** Go on with the arguments as an approver changed them. Otherwise an edit is a rejection. */
  acceptEdits?: boolean | undefined;
  /** Called with each edit that is taken up, before the edited call is decided. */
  onEdit?: ((edit: Edit) => unknown) | undefined;
}

/**
 * An agent's session. Made from a token it holds no key, and is safe in a browser.
 *
 * @example
 * const session = new Session({ url, token });
 * await session.run("page.fill", args, {}, (approved) => form.fill(approved));
 */
export class Session {
  #token: string;
  readonly #joiner: Joiner;
  /** The id, where the host has told it. A token is opaque. */
  declare readonly id: string | undefined;
  declare protected readonly connection: Connection;

  /** @param host How a `HostSession` sends its key. */
  constructor(options: SessionOptions, host?: { id: string; connection: Connection }) {
    this.#token = options.token;
    this.id = host?.id;
    this.connection = host?.connection ?? new Connection(options, options.token);
    this.#joiner = new Joiner(this.connection);
  }

  /** The agent's credential. It can propose calls, and can neither attest nor approve anything. */
  get token(): string {
    return this.#token;
  }

  /**
   * Authorizes a call, waits for a person if asked to, consumes the authorization, runs the tool once and reports how
   * it ended. No failure of any kind runs the tool. It returns before the service has the report: see `flush`. A tool
   * that is aborted, timed out or cut off may have acted, so its outcome stays `unknown`.
   *
   * @param execute The tool. It must use the arguments that it is handed, which are a copy of those authorized.
   * @returns What the tool returned. What the tool throws is thrown unchanged.
   * @throws {Denied} if the service or a person says no, or if this call id has already run.
   * @throws {ApprovalPending} if `wait` is over before a person answers.
   *
   * @example
   * await session.run("payments.transfer", args, { callId }, (approved) => bank.transfer(approved));
   */
  async run<Args extends Arguments, Result>(
    tool: string,
    args: Args,
    options: RunOptions & EditOptions,
    execute: (approved: Approved<Args>, receipt: Receipt) => Result | PromiseLike<Result>,
  ): Promise<Result> {
    // Taken before the first await. From here on, nothing that the caller does to `args` matters.
    const [receipt, text] = await this.#consume(tool, argumentsText(args), options, options.acceptEdits);
    return runOnce(() => execute(readJson(text) as Approved<Args>, receipt), {
      signal: options.signal,
      report: (status) => status !== "unknown" && this.connection.report(receipt, status, options.traceparent),
    });
  }

  /**
   * Waits until the service has the reports that `run` has left, and never throws. The session's own requests see to
   * that by themselves. Call it before `process.exit`, or before another client makes a call that depends on an outcome.
   */
  flush(): Promise<void> {
    return this.connection.flush();
  }

  /** Says how a consumed call ended. The first report stands, and is the one returned. */
  reportOutcome(body: Report, { traceparent }: Pick<RequestOptions, "traceparent"> = {}): Promise<RecordedOutcome> {
    return this.connection.send("POST", "/v1/outcomes", { body, repeatable: true, traceparent });
  }

  /** Says that a consumed call has met private or untrusted data. The session carries the labels from then on. */
  reportLabels({ id }: Pick<Receipt, "id">, labels: readonly OutputLabel[]): Promise<NewLabels> {
    return this.connection.send("POST", `/v1/receipts/${id}/labels`, { body: { labels }, repeatable: true });
  }

  /**
   * Asks for a decision and returns it, whatever its outcome.
   *
   * Calls made in the same tick share a request, in order, up to 64 calls or a million characters at a time. One that is
   * malformed or forbidden, or whose id conflicts, is sent again alone and throws `Refused`: the batch also logs it as a
   * denial, and counts it toward `calls_per_minute`. If the whole batch is refused its calls go alone, unless an earlier
   * answer was lost: then they may be spent, and all throw. A `signal` aborts only its own call.
   */
  async authorize(tool: string, args: Arguments, options: AuthorizeOptions & RequestOptions = {}): Promise<Decision> {
    return this.#joiner.decide(this.#tokenInBody(), this.toWire({ ...options, tool, arguments: args }), options);
  }

  /** Decides up to 64 calls in one request, and returns their decisions in order. A call's own problem is a `deny`. */
  async authorizeBatch(calls: readonly ProposedCall[], options?: RequestOptions): Promise<Decision[]> {
    const { decisions } = await this.connection.send<Decisions>("POST", "/v1/authorize/batch", {
      ...options,
      body: { session_token: this.#tokenInBody(), calls: calls.map(this.toWire) },
      headers: newAttempt(calls),
      repeatable: true,
      expect: ({ decisions }) => areDecisions(decisions, calls),
    });
    return decisions;
  }

  /** Waits until a decision's challenge is answered or ends, and returns it: still `pending`, if `wait` ended first. */
  async waitForChallenge(challenge: { id: string; expires_at: string }, options: WaitOptions = {}): Promise<Challenge> {
    return pollChallenge(this.connection, challenge, deadlineOf(options), options.signal);
  }

  /** Withdraws a request for approval. Whoever waits for it is denied with `challenge_cancelled`. */
  cancelChallenge(id: string): Promise<Challenge> {
    return this.connection.send("DELETE", challengePath(id), { expect: isChallenge });
  }

  /**
   * Makes a token with part of this one's authority, for a sub-agent: `new Session({ url, token })`.
   *
   * @throws CountersignError `capability_escalation` if the scope is wider than this token's.
   */
  delegate(scope: Sent<Scope>, { ttl }: { ttl?: string } = {}): Promise<Delegation> {
    return this.connection.send("POST", "/v1/delegations", {
      body: { session_token: this.#tokenInBody(), scope, ttl },
    });
  }

  /** Ends a delegation at once, and all below it. */
  revokeDelegation(id: string): Promise<RevokedDelegation> {
    return this.connection.send("DELETE", `/v1/delegations/${encodeURIComponent(id)}`, { repeatable: true });
  }

  protected replaceToken(token: string): void {
    this.#token = token;
  }

  /** Asks for a decision on fresh facts, and consumes the call if it is allowed. */
  protected async attempt(
    tool: string,
    text: string,
    { facts, ...options }: RunOptions,
    edited?: JsonObject,
  ): Promise<Decision> {
    return this.authorize(tool, text, {
      ...options,
      facts: typeof facts === "function" ? await facts(edited) : facts,
      consume: true,
    });
  }

  /**
   * The first half of `run`, for a caller that runs the tool and reports its outcome itself. It repeats the call until
   * that is consumed or cannot be: an approval only earns a fresh decision.
   *
   * @param text The arguments as JSON. The tool must run once, with exactly these.
   */
  async obtainReceipt(tool: string, text: string, options: RunOptions = {}): Promise<Receipt> {
    return (await this.#consume(tool, text, options))[0];
  }

  /** Gives the receipt, and the text of the arguments that it is for. */
  async #consume(
    tool: string,
    text: string,
    options: RunOptions & EditOptions,
    acceptEdits?: boolean,
  ): Promise<[Receipt, string]> {
    const { callId = randomId(), onChallenge, signal } = options;
    const deadline = deadlineOf(options);
    for (let edits = 0; ; ) {
      const decision = await this.attempt(
        tool,
        text,
        { ...options, callId },
        edits ? (readJson(text) as JsonObject) : undefined,
      );
      const { outcome, receipt, challenge: link } = decision;
      if (outcome === "allow" && receipt) return [receipt, text];

      let denied = new Denied(decision);
      if (outcome === "confirm" && link) {
        let challenge: Challenge;
        try {
          await onChallenge?.(link);
          challenge = await pollChallenge(this.connection, link, deadline, signal);
        } catch (error) {
          // Otherwise a late yes would let the next identical call run. A silent service delays the abort only briefly.
          if (isCancelled(signal)) await Promise.race([this.cancelChallenge(link.id).catch(() => {}), sleep(1000)]);
          // The challenge outlives an outage, so the caller can still take the call up later.
          throw isLost(error) && Date.now() >= deadline && this.id ? new ApprovalPending(this.id, callId, link) : error;
        }
        if (challenge.status === "pending") throw new ApprovalPending(challenge.session_id, callId, link);
        const denial = denialBy(challenge);
        if (!denial) continue;
        denied = new Denied(decision, [denial], challenge.edit);
      }

      const { edit } = denied;
      if (!acceptEdits || !edit || ++edits > MOST_EDITS) throw denied;
      text = applyEdit(text, edit);
      await options.onEdit?.(edit);
    }
  }

  /** Every call gets an id, which is what makes its request safe to repeat. */
  protected toWire(call: ProposedCall): WireCall {
    return {
      tool: call.tool,
      // As text, arguments that are not strict JSON earn a recorded denial and not a malformed request.
      arguments_json: argumentsText(call.arguments),
      call_id: call.callId ?? randomId(),
      version: call.version,
      consume: call.consume,
      facts: call.facts,
      provenance: call.provenance,
      capabilities: call.capabilities,
      cwd: call.cwd,
      roots: call.roots,
      parent: call.parent,
    };
  }

  /** With a host's key as the credential, the token travels in the body. */
  #tokenInBody(): string | undefined {
    return this.id && this.#token;
  }
}
