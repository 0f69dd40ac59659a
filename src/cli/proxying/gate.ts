import { INVALID_PARAMS } from "@modelcontextprotocol/server";
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import { denialBy } from "../../client/challenges.ts";
import type { ChallengeLink, Countersign, DecisionReason, HostSession } from "../../client/index.ts";
import { digestJson } from "../../core/digest.ts";
import { printError } from "../terminal.ts";
import { askByRoundTrip, askWhile, wasDeclined } from "./asking.ts";
import type { Catalog } from "./catalog.ts";
import type { LastingSession } from "./lasting-session.ts";
import { PROXY_LIMITS, within } from "./limits.ts";
import { type Answer, fieldsOf, isCurrent, protocolError, type Request, reasonOf } from "./messages.ts";
import type { Peer } from "./peer.ts";
import { withRealPaths } from "./real-paths.ts";
import { type Permit, RunningCalls } from "./running.ts";

interface Parts {
  readonly countersign: Countersign;
  readonly session: LastingSession;
  readonly catalog: Catalog;
  readonly client: Peer;
  readonly server: Peer;
  readonly workspace: Workspace;
  /** The folder that `--data` names. */
  readonly data: string | undefined;
  readonly waitMs: number;
}

interface Confirmation {
  readonly link: ChallengeLink;
  readonly session: HostSession;
}

/** Decides each `tools/call`. Throughout, a string is why the call does not run, in words for the model. */
export class Gate {
  readonly #parts: Parts;
  readonly #running: RunningCalls;
  readonly #closed = new AbortController();
  /** What a legacy client said that it can do. */
  #handshake: JsonObject = {};

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#running = new RunningCalls(parts.countersign, parts.server);
  }

  async call(call: Request, cancelled: AbortSignal): Promise<Answer> {
    const signal = AbortSignal.any([cancelled, this.#closed.signal]);
    const verdict = await this.#admit(call, signal).catch((error: unknown) => {
      cancelled.throwIfAborted();
      printError(`A call could not be decided. ${reasonOf(error)}`);
      return `The call could not be authorized, and did not run. ${reasonOf(error)}`;
    });
    if (typeof verdict === "string") return toolError(call, verdict);
    return "receipt" in verdict ? this.#running.send(call, verdict, cancelled) : verdict;
  }

  /** Learns from a request that was passed through. */
  async observe(request: Request, answer: Answer): Promise<void> {
    if (request.method === "initialize") this.#handshake = fieldsOf(request.params?.capabilities);
    await this.#running.observe(request, answer);
  }

  /** Gives up on the calls that have not been sent. */
  close(): void {
    this.#closed.abort(new Error("The proxy is ending."));
  }

  /** An approval only earns a fresh decision: the tool, or where a path leads, may have changed during the wait. */
  async #admit(call: Request, signal: AbortSignal): Promise<Permit | Answer | string> {
    const deadline = Date.now() + (wasDeclined(call) ? 0 : this.#parts.waitMs);
    for (;;) {
      const verdict = await within(PROXY_LIMITS.decision_ms, (limit) => this.#decide(call, limit), signal);
      if (typeof verdict === "string" || "receipt" in verdict) return verdict;
      const unmet = askByRoundTrip(call, verdict.link) ?? (await this.#wait(call, verdict, deadline, signal));
      if (unmet) return unmet;
    }
  }

  /**
   * Each attempt has a call id of its own, so no two share a receipt. A challenge belongs to the tool and arguments,
   * which is how an identical retry finds its approval.
   */
  async #decide(call: Request, signal: AbortSignal): Promise<Permit | Confirmation | string> {
    const { catalog, workspace, data } = this.#parts;
    const proposed = call.params?.arguments ?? {};
    if (!isJsonObject(proposed)) return "The arguments must be a JSON object.";
    const tool = await catalog.find(call, signal);
    if (typeof tool === "string") return `Countersign does not offer this tool: ${tool}.`;

    // The server runs here, so this is where the paths in a shell line start.
    const cwd = process.cwd();
    const args = await withRealPaths(tool, proposed, { workspace, cwd }, data);
    if (typeof args === "string") return args;
    const digest = digestJson([tool.digest, args]);
    const resumed = this.#running.resume(call, digest);
    if (resumed) return resumed;

    const options = { version: tool.version, cwd, consume: true, signal };
    const { decision, session } = await this.#parts.session.authorize(tool.name, args, options);
    const { outcome, receipt, challenge: link, reasons } = decision;
    if (outcome === "allow" && receipt) {
      return { receipt: receipt.id, digest, arguments: args, until: Date.now() + PROXY_LIMITS.rounds_ms };
    }
    if (outcome !== "confirm" || !link) {
      printError(`${tool.name}: ${denial(reasons)}`);
      return denial(reasons);
    }
    printError(`${tool.name} is waiting for approval at ${link.url}`);
    return { link, session };
  }

  /** Says why the call cannot go on, or nothing once its challenge was approved. */
  async #wait(call: Request, { link, session }: Confirmation, deadline: number, signal: AbortSignal) {
    const wait = deadline - Date.now();
    const poll = (declined: AbortSignal) =>
      within(
        wait + PROXY_LIMITS.report_ms,
        (limit) => session.waitForChallenge(link, { wait, signal: limit }),
        AbortSignal.any([signal, declined]),
      );
    // The challenge outlives whatever cuts the wait short, so the link is still the thing to answer with.
    const challenge =
      wait > 0 &&
      (await askWhile(this.#parts.client, { call, handshake: this.#handshake, link }, poll).catch(() => undefined));
    signal.throwIfAborted();
    if (!challenge || challenge.status === "pending") {
      return `The call has not run: it needs a person's approval at ${link.url} . Once they have approved it, repeat it with the same arguments.`;
    }
    const reason = denialBy(challenge);
    return reason && denial([reason]);
  }
}

function denial(reasons: readonly DecisionReason[]): string {
  const causes = reasons.map(({ code, rule, message }) => `${message} (${rule ? `${code}: ${rule}` : code})`);
  return `Countersign denied the call. ${causes.join(" ")}`;
}

/** An answer that the model gets to read. A client that asked for a task could not take a tool's result. */
export function toolError(call: Request, text: string): Answer {
  if (call.params?.task) return protocolError(INVALID_PARAMS, text);
  const result = { content: [{ type: "text", text }], isError: true };
  return { result: isCurrent(call) ? { ...result, resultType: "complete" } : result };
}
