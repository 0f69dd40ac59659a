import { INVALID_PARAMS, inputRequired } from "@modelcontextprotocol/server";
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import { denialBy } from "../../client/challenges.ts";
import { failOpenWarning } from "../../client/fail-open.ts";
import type { ChallengeLink, Countersign, DecisionReason, HostSession } from "../../client/index.ts";
import { randomId } from "../../client/json.ts";
import { digestJson } from "../../core/digest.ts";
import { NO_DEFINITION } from "../../core/registry/unregistered.ts";
import { reasonOf } from "../command.ts";
import { takeLabels } from "../hooking/state.ts";
import { printError } from "../terminal.ts";
import type { Catalog } from "./catalog.ts";
import type { LastingSession } from "./lasting-session.ts";
import { PROXY_LIMITS, within } from "./limits.ts";
import {
  type Answer,
  Cancellation,
  capabilitiesOf,
  fieldsOf,
  isCurrent,
  type Peer,
  protocolError,
  type Request,
} from "./peer.ts";
import { withRealPaths } from "./real-paths.ts";
import { type Permit, RunningCalls } from "./running.ts";

export interface GateParts {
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
  readonly kind: "confirm";
  readonly link: ChallengeLink;
  readonly session: HostSession;
}

/** A call either goes to the server, or is answered by the proxy. */
type Admission =
  { readonly kind: "send"; readonly permit: Permit } | { readonly kind: "answer"; readonly answer: Answer };

/** Decides each `tools/call`. */
export class Gate {
  readonly #parts: GateParts;
  readonly #running: RunningCalls;
  readonly #closed = new AbortController();
  /** The calls that wait for a person, oldest first, each with the digest of its tool and arguments. */
  readonly #waiting: { digest: string; callId: string }[] = [];
  /** The challenge of each open request that has one. */
  readonly #asked = new Map<Request, Confirmation>();
  /** What a legacy client said that it can do. */
  #handshake: JsonObject = {};

  constructor(parts: GateParts) {
    this.#parts = parts;
    this.#running = new RunningCalls(parts.countersign, parts.server);
  }

  async call(call: Request, cancelled: AbortSignal): Promise<Answer> {
    const signal = AbortSignal.any([cancelled, this.#closed.signal]);
    const admission = await this.#admit(call, signal).catch((error: unknown) => {
      cancelled.throwIfAborted();
      printError(`A call could not be decided. ${reasonOf(error)}`);
      return refuse(call, `The call could not be authorized, and did not run. ${reasonOf(error)}`);
    });
    return admission.kind === "send" ? this.#running.send(call, admission.permit, cancelled) : admission.answer;
  }

  /** Passes through a request that is not a call, and learns from it. */
  forward(request: Request, signal: AbortSignal): Promise<Answer> {
    if (request.method === "initialize") this.#handshake = fieldsOf(request.params?.capabilities);
    return this.#running.forward(request, signal);
  }

  /** Gives up on the calls that have not been sent. */
  close(): void {
    this.#closed.abort(new Error("The proxy is ending."));
  }

  /** An approval only earns a fresh decision: the tool, or where a path leads, may have changed during the wait. */
  async #admit(call: Request, signal: AbortSignal): Promise<Admission> {
    const deadline = Date.now() + (wasDeclined(call) ? 0 : this.#parts.waitMs);
    try {
      for (;;) {
        const step = await within(PROXY_LIMITS.decision_ms, (limit) => this.#decide(call, limit), signal);
        if (step.kind !== "confirm") return step;
        this.#asked.set(call, step);
        const answer = askByRoundTrip(call, step.link) ?? (await this.#wait(call, step, deadline, signal));
        if (answer) return { kind: "answer", answer };
      }
    } finally {
      const asked = this.#asked.get(call);
      this.#asked.delete(call);
      if (asked && signal.reason instanceof Cancellation && !signal.reason.isTimeout) await this.#withdraw(asked);
    }
  }

  /** Keeps a late yes from letting the next identical call run, unless such a call is itself waiting for that yes. */
  async #withdraw({ link, session }: Confirmation): Promise<void> {
    if ([...this.#asked.values()].some((other) => other.link.id === link.id)) return;
    await within(PROXY_LIMITS.report_ms, () => session.cancelChallenge(link.id)).catch((error: unknown) =>
      printError(`The request for approval at ${link.url} was not cancelled. ${reasonOf(error)}`),
    );
  }

  /**
   * A challenge belongs to the tool and arguments, which is how an identical retry finds its approval. That retry also
   * takes over the waiting call's id, in case a late copy of its request has consumed it. No two calls share an id.
   */
  async #decide(call: Request, signal: AbortSignal): Promise<Admission | Confirmation> {
    const { catalog, workspace, data } = this.#parts;
    const proposed = call.params?.arguments ?? {};
    if (!isJsonObject(proposed)) return refuse(call, "The arguments must be a JSON object.");
    const found = await catalog.find(call, signal);
    if (!found.ok) return refuse(call, `Countersign does not offer this tool: ${found.reason}.`);
    const { tool } = found;
    this.#parts.session.learn(takeLabels(tool.name, proposed));

    // The server runs here, so this is where the paths in a shell line start.
    const cwd = process.cwd();
    const real = await withRealPaths(tool, proposed, { workspace, cwd }, data);
    if (!real.ok) return refuse(call, real.reason);
    const { args } = real;
    const digest = digestJson([tool.name, tool.digest, args]);
    const resumed = this.#running.resume(call, digest);
    if (resumed) return { kind: "send", permit: resumed };

    const index = this.#waiting.findIndex((waiting) => waiting.digest === digest);
    const callId = (index >= 0 && this.#waiting.splice(index, 1)[0]?.callId) || randomId();
    const isRegistered = tool.digest !== NO_DEFINITION;
    const options = { callId, version: isRegistered ? tool.version : undefined, cwd, consume: true, signal };
    const send = (receipt?: string): Admission => {
      const until = Date.now() + PROXY_LIMITS.rounds_ms;
      return { kind: "send", permit: { receipt, digest, arguments: args, until } };
    };
    const answered = found.isStale
      ? undefined
      : await this.#parts.session.authorize(tool.name, args, options).catch((error: unknown) => {
          if (!this.#parts.session.failsOpen(error)) throw error;
        });
    if (!answered) {
      printError(failOpenWarning(tool.name));
      return send();
    }

    const { decision, session } = answered;
    const { outcome, receipt, challenge: link, reasons } = decision;
    if (outcome === "allow" && receipt) {
      // A tool that was registered a moment ago has been judged with its links not followed.
      if (isRegistered || reasons[0]?.code === "unknown_tool") return send(receipt.id);
      await session.reportOutcome({ receipt: receipt.id, status: "failed" });
      return refuse(call, "The tool has just been registered. Repeat the call.");
    }
    // A late copy consumed the waiting call too long ago for its receipt to be repeated. The tool has not run.
    if (index >= 0 && reasons[0]?.code === "already_consumed") return this.#decide(call, signal);
    if (outcome !== "confirm" || !link) {
      printError(`${tool.name}: ${denial(reasons)}`);
      return refuse(call, denial(reasons));
    }
    if (this.#waiting.push({ digest, callId }) > PROXY_LIMITS.open_requests) this.#waiting.shift();
    printError(`${tool.name} is waiting for approval at ${link.url}`);
    return { kind: "confirm", link, session };
  }

  /** Gives the answer that says why the call cannot go on, or nothing once its challenge was approved. */
  async #wait(call: Request, { link, session }: Confirmation, deadline: number, signal: AbortSignal) {
    const wait = deadline - Date.now();
    const poll = (declined: AbortSignal) =>
      within(
        wait + PROXY_LIMITS.report_ms,
        (limit) => session.waitForChallenge(link, { wait, signal: limit }),
        AbortSignal.any([signal, declined]),
      );
    // The challenge outlives whatever cuts the wait short, so the link is still the thing to answer with.
    const asking = { call, handshake: this.#handshake, url: link.url };
    const challenge = wait > 0 && (await askWhile(this.#parts.client, asking, poll).catch(() => undefined));
    signal.throwIfAborted();
    if (!challenge || challenge.status === "pending") {
      const text = `The call has not run: it needs a person's approval at ${link.url} . Once they have approved it, repeat it with the same arguments.`;
      return toolError(call, text);
    }
    const reason = denialBy(challenge);
    return reason && toolError(call, denial([reason]));
  }
}

function refuse(call: Request, why: string): Admission {
  return { kind: "answer", answer: toolError(call, why) };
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

/** The proxy's own entry in `inputRequests`. Whatever the client answers to it, only the service knows of an approval. */
const INPUT_KEY = "countersign_approval";

const MESSAGE = "A tool call is waiting for approval in Countersign.";

function opensUrls(capabilities: JsonObject): boolean {
  return "url" in fieldsOf(capabilities.elicitation);
}

function replyIn({ params }: Request) {
  return fieldsOf(fieldsOf(params?.inputResponses)[INPUT_KEY]).action;
}

/**
 * In the current revision a client is asked by answering its call, which it then sends again. It is asked once, since
 * one that accepts at once would use up its rounds in no time.
 */
function askByRoundTrip(call: Request, { url }: ChallengeLink): Answer | undefined {
  if (!isCurrent(call) || !opensUrls(capabilitiesOf(call)) || replyIn(call) !== undefined) return undefined;
  const inputRequests = { [INPUT_KEY]: inputRequired.elicitUrl({ message: MESSAGE, url }) };
  return { result: inputRequired({ inputRequests }) as JsonObject };
}

/** Whether a call is the repeat that says that its person will not open the link. */
function wasDeclined(call: Request): boolean {
  return (replyIn(call) ?? "accept") !== "accept";
}

type Asking = { call: Request; handshake: JsonObject; url: string };

/**
 * Shows the link while `wait` runs: as progress, and to a legacy client that has it by URL elicitation. The signal that
 * `wait` is given aborts if the person declines.
 */
async function askWhile<Result>(client: Peer, asking: Asking, wait: (declined: AbortSignal) => Promise<Result>) {
  const { call, handshake, url } = asking;
  const { progressToken } = fieldsOf(call.params?._meta);
  if (progressToken !== undefined) {
    const params = { progressToken, progress: 0, message: `${MESSAGE} ${url}` };
    client.send({ method: "notifications/progress", params });
  }
  const over = new AbortController();
  if (isCurrent(call) || !opensUrls(handshake)) return wait(over.signal);

  const id = randomId();
  const params = { mode: "url", elicitationId: id, message: MESSAGE, url };
  const accepted = client.request({ id, method: "elicitation/create", params }, over.signal).then(
    (answer) => {
      if ("result" in answer && answer.result.action !== "accept") over.abort();
      return "result" in answer && !over.signal.aborted;
    },
    () => false,
  );
  try {
    return await wait(over.signal);
  } finally {
    over.abort();
    if (await accepted) client.send({ method: "notifications/elicitation/complete", params: { elicitationId: id } });
  }
}
