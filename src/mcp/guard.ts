import { Progress } from "./asking.ts";
import { Catalog, type CatalogParts } from "./catalog.ts";
import { Gate, type GateParts } from "./gate.ts";
import { MCP_LIMITS, within } from "./limits.ts";
import { LIST_CHANGED, ListChanges, wantsListChanges, withListChanged } from "./list-changes.ts";
import { ERRORS, type Message, protocolError, type Request } from "./protocol.ts";
import { isAboutTask, RunningCalls, type RunningParts } from "./running.ts";

export type GuardParts = CatalogParts & GateParts & Pick<RunningParts, "isShared">;

const HANDSHAKES = ["initialize", "server/discover"];

/** The requests whose answers are changed, and so must be read whole. */
export function isRewritten({ method }: Pick<Request, "method">): boolean {
  return method === "tools/list" || method === "tasks/list" || HANDSHAKES.includes(method);
}

/** The requests that bring no text of a resource's or a prompt's. Any other may, one of an extension included. */
const BRINGS_NO_TEXT =
  /^(initialize|ping|server\/discover|logging\/setLevel|(tasks|subscriptions)\/\w+|[\w/]+\/(list|(un)?subscribe)|completion\/complete)$/;

/**
 * Stands between an MCP client and a server, in whichever revision the two agree on. The stdio proxy has one for its
 * life, and the gateway one for each request. It knows no transport, and what it does not judge it leaves as written.
 */
export class Guard {
  readonly #parts: GuardParts;
  readonly #catalog: Catalog;
  readonly #running: RunningCalls;
  readonly #gate: Gate;
  readonly #changes: ListChanges;
  readonly #progress = new Progress();
  readonly #closed = new AbortController();

  constructor(parts: GuardParts) {
    const { server, notes, isShared, authority } = parts;
    this.#parts = parts;
    this.#catalog = new Catalog(parts);
    this.#running = new RunningCalls({ server, notes, isShared, report: (...outcome) => authority.report(...outcome) });
    this.#gate = new Gate(parts, this.#catalog, this.#running, this.#progress);
    this.#changes = new ListChanges(parts.client);
  }

  /** The one answer to a client's request. It throws if `signal` aborts, or if the service refuses or cannot be reached. */
  async answer(request: Request, signal: AbortSignal): Promise<Message> {
    const { server, admit } = this.#parts;
    const { id, method } = request;
    if (method === "tools/call") return this.#gate.call(request, signal, this.#closed.signal);

    // The labels come first, so that no call can follow the text and miss them.
    await admit(!BRINGS_NO_TEXT.test(method));
    const refusal = await this.#running.refuseOthersTasks(request);
    if (refusal) return refusal;
    if (wantsListChanges(request)) return this.#changes.listen(request, server, signal);
    if (isAboutTask(request)) return this.#running.aboutTask(request, signal);
    const answer = await server.request(request, signal);
    if (!answer.result || !isRewritten(request)) return answer;
    if (!answer.bytes) return protocolError(id, ERRORS.internal, `The server's answer to ${method} is too long.`);
    if (HANDSHAKES.includes(method)) return withListChanged(answer);
    if (method === "tasks/list") return this.#running.screenTasks(answer);
    return within(MCP_LIMITS.decision_ms, () => this.#catalog.screen(request, answer), signal);
  }

  /** A server's own request or notification, as the client is to get it. */
  fromServer(message: Message): Message {
    if (message.method === LIST_CHANGED) this.#catalog.forget();
    if (!message.bytes) return message;
    return message.method === "notifications/progress"
      ? this.#progress.fromServer(message)
      : this.#changes.fromServer(message);
  }

  /** Tells the client's subscriptions that a release has changed its tools. If it answers false, try again soon. */
  announceChange(): boolean {
    return this.#changes.announce();
  }

  /** Gives up on the calls that have not been sent. */
  close(reason: Error): void {
    this.#closed.abort(reason);
  }
}
