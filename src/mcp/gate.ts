import type { Decision, DecisionReason } from "../../schemas/calls.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import type { ToolDefinition } from "../../schemas/configuration.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { denialBy } from "../client/challenges.ts";
import type { ChallengeLink } from "../client/errors.ts";
import { digestJson } from "../core/digest.ts";
import { NO_DEFINITION } from "../core/registry/unregistered.ts";
import { reasonOf } from "../lang/reason.ts";
import { askByRoundTrip, elicitWhile, type Progress, wasDeclined } from "./asking.ts";
import type { Catalog } from "./catalog.ts";
import { MCP_LIMITS, within } from "./limits.ts";
import {
  Cancellation,
  type Client,
  ERRORS,
  isCurrent,
  type Message,
  protocolError,
  type Request,
  toolError,
} from "./protocol.ts";
import type { Notes, Permit, RunningCalls, RunningParts } from "./running.ts";

/** A call as it is put to the service. */
export interface Proposal {
  readonly tool: ToolDefinition;
  readonly args: JsonObject;
  /** Equal for identical calls. */
  readonly digest: string;
  /** The service was found to be down when the tool was looked up. */
  readonly isStale: boolean | undefined;
}

export type Verdict = Pick<Decision, "outcome" | "reasons" | "challenge"> & { readonly receipt?: { id: string } };

/** Countersign, as the proxy reaches it over HTTP and the gateway from within. */
export interface Authority extends Pick<RunningParts, "report"> {
  /** Consumes a call that is allowed. It gives nothing if the call may run with no decision, having failed open. */
  decide(proposal: Proposal, signal: AbortSignal): Promise<Verdict | undefined>;
  /** A dry run's reasons, or none if the proxy has failed open. */
  rehearse(proposal: Proposal): Promise<readonly DecisionReason[]>;
  /** Answers once the challenge is no longer pending, or after `ms`. */
  wait(link: ChallengeLink, ms: number, signal: AbortSignal): Promise<Challenge>;
  cancel(link: ChallengeLink): Promise<unknown>;
}

export interface GateParts {
  readonly authority: Authority;
  readonly client: Client;
  readonly notes: Notes;
  readonly waitMs: number;
  /** Whether a legacy client said in its handshake that it opens links. */
  opensUrls(): boolean;
  /** The arguments that are to be judged and sent, or why the call is refused. Those of the call, if absent. */
  prepare?(
    tool: ToolDefinition,
    args: JsonObject,
  ): Promise<{ ok: true; args: JsonObject } | { ok: false; reason: string }>;
  /** Tells the operator. */
  log?(line: string): void;
}

/** A call either goes to the server, or is answered here. */
type Admission =
  { readonly kind: "send"; readonly permit: Permit } | { readonly kind: "answer"; readonly answer: Message };

/** The denials which show that a definition that was remembered is out of date. */
const OUTDATED: readonly unknown[] = ["definition_changed", "unknown_tool", "tool_retired"];

/** The denials which also stop a call that has begun. No other does, since the call may itself have filled a counter. */
const STOPPED: readonly unknown[] = ["frozen", "session_ended", "denied_by_grant"];

/** Decides each `tools/call`. */
export class Gate {
  readonly #parts: GateParts;
  readonly #catalog: Catalog;
  readonly #running: RunningCalls;
  readonly #progress: Progress;

  constructor(parts: GateParts, catalog: Catalog, running: RunningCalls, progress: Progress) {
    this.#parts = parts;
    this.#catalog = catalog;
    this.#running = running;
    this.#progress = progress;
  }

  /** `closed` gives up on a call only until it is sent. */
  async call(call: Request, cancelled: AbortSignal, closed: AbortSignal): Promise<Message> {
    try {
      const admission = await this.#admit(call, AbortSignal.any([cancelled, closed])).catch((error: unknown) => {
        cancelled.throwIfAborted();
        this.#parts.log?.(`A call could not be decided. ${reasonOf(error)}`);
        return refuse(call, `The call could not be authorized, and did not run. ${reasonOf(error)}`);
      });
      return admission.kind === "send" ? await this.#running.send(call, admission.permit, cancelled) : admission.answer;
    } finally {
      this.#progress.end(call);
    }
  }

  /** An approval only earns a fresh decision: the tool, or where a path leads, may have changed during the wait. */
  async #admit(call: Request, signal: AbortSignal): Promise<Admission> {
    const deadline = Date.now() + (wasDeclined(call) ? 0 : this.#parts.waitMs);
    let asked: ChallengeLink | undefined;
    try {
      for (;;) {
        const step = await within(MCP_LIMITS.decision_ms, (limit) => this.#decide(call, limit), signal);
        if (step.kind !== "confirm") return step;
        asked = step.link;
        const answer = askByRoundTrip(call, step.link.url) ?? (await this.#wait(call, step.link, deadline, signal));
        if (answer) return { kind: "answer", answer };
      }
    } finally {
      if (asked && signal.reason instanceof Cancellation && !signal.reason.isTimeout) await this.#withdraw(asked);
    }
  }

  /** Keeps a late yes from letting the next identical call run, unless such a call is itself waiting for that yes. */
  async #withdraw(link: ChallengeLink): Promise<void> {
    const { notes, authority } = this.#parts;
    const cancel = async () => (await notes.get(waiterKey(link), false)) ?? authority.cancel(link);
    await within(MCP_LIMITS.report_ms, cancel).catch((error: unknown) =>
      this.#parts.log?.(`The request for approval at ${link.url} was not cancelled. ${reasonOf(error)}`),
    );
  }

  /** A challenge belongs to the tool and arguments, which is how an identical retry finds its approval. */
  async #decide(
    call: Request,
    signal: AbortSignal,
    skipsCache = false,
  ): Promise<Admission | { kind: "confirm"; link: ChallengeLink }> {
    const { authority, prepare, log } = this.#parts;
    const proposed = call.params?.arguments ?? {};
    if (!isJsonObject(proposed)) return refuse(call, "The arguments must be a JSON object.");
    const found = await this.#catalog.find(call, signal, skipsCache);
    if (!found.ok) return refuse(call, `Countersign does not offer this tool: ${found.reason}.`);
    const { tool, isStale } = found;
    const prepared = (await prepare?.(tool, proposed)) ?? { ok: true, args: proposed };
    if (!prepared.ok) return refuse(call, prepared.reason);

    const { args } = prepared;
    const digest = digestJson([tool.name, tool.digest, args]);
    const send = (receipt: string | undefined, until = Date.now() + MCP_LIMITS.rounds_ms, isLaterRound = false) =>
      ({
        kind: "send",
        permit: { receipt, digest, arguments: args, schema: tool.inputSchema, until, isLaterRound },
      }) as const;
    const proposal = { tool, args, digest, isStale };
    const resumed = await this.#running.resume(call, digest);
    if (resumed) {
      const stops = (await authority.rehearse(proposal)).filter(({ code }) => STOPPED.includes(code));
      return stops.length > 0 ? refuse(call, denial(stops)) : send(resumed.receipt, resumed.until, true);
    }
    // A server's state may stand for other arguments than these, so none goes back to it but with its own call.
    if (call.params?.requestState !== undefined)
      return { kind: "answer", answer: protocolError(call.id, ERRORS.invalidParams, UNKNOWN_STATE) };

    const verdict = await authority.decide(proposal, signal);
    if (!verdict) return send(undefined);
    const { outcome, receipt, challenge: link, reasons } = verdict;
    if (outcome === "allow" && receipt) {
      if (tool.digest !== NO_DEFINITION || reasons[0]?.code === "unknown_tool") return send(receipt.id);
      // A tool that was registered a moment ago has been judged with its links not followed.
      await authority.report(receipt.id, "failed");
      this.#catalog.forget();
      return refuse(call, "The tool has just been registered. Repeat the call.");
    }
    if (outcome === "confirm" && link) {
      log?.(`${tool.name} is waiting for approval at ${link.url}`);
      return { kind: "confirm", link };
    }
    if (!skipsCache && OUTDATED.includes(reasons[0]?.code)) return this.#decide(call, signal, true);
    log?.(`${tool.name}: ${denial(reasons)}`);
    return refuse(call, denial(reasons));
  }

  /** Gives the answer that says why the call cannot go on, or nothing once its challenge was approved. */
  async #wait(call: Request, link: ChallengeLink, deadline: number, signal: AbortSignal) {
    const { authority, client, notes, opensUrls } = this.#parts;
    const ms = deadline - Date.now();
    const poll = (declined?: AbortSignal) => {
      const over = declined ? AbortSignal.any([signal, declined]) : signal;
      return within(ms + MCP_LIMITS.report_ms, (limit) => authority.wait(link, ms, limit), over);
    };
    let challenge: Challenge | undefined;
    if (ms > 0) {
      await notes.put(waiterKey(link), { until: deadline + MCP_LIMITS.report_ms }, true).catch(() => {});
      const progress = this.#progress.waiting(call, link.url);
      if (progress) client.send(progress);
      const polling = !isCurrent(call) && opensUrls() ? elicitWhile(client, link.url, poll) : poll();
      // The challenge outlives whatever cuts the wait short, so the link is still the thing to answer with.
      challenge = await polling.catch(() => undefined);
      await notes.get(waiterKey(link), true).catch(() => {});
    }
    signal.throwIfAborted();
    if (!challenge || challenge.status === "pending") {
      const text = `The call has not run: it needs a person's approval at ${link.url} . Once they have approved it, repeat it with the same arguments.`;
      return toolError(call, text);
    }
    const reason = denialBy(challenge);
    return reason && toolError(call, denial([reason]));
  }
}

/** Each call that waits for a challenge has a note under this. */
const waiterKey = ({ id }: ChallengeLink) => `waiter/${id}`;

const UNKNOWN_STATE = "This requestState is not that of a call which waits for input. Make the call again without it.";

function refuse(call: Request, why: string): Admission {
  return { kind: "answer", answer: toolError(call, why) };
}

function denial(reasons: readonly DecisionReason[]): string {
  const causes = reasons.map(({ code, rule, message }) => `${message} (${rule ? `${code}: ${rule}` : code})`);
  return `Countersign denied the call. ${causes.join(" ")}`;
}
