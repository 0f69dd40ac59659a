import type { Readable } from "node:stream";
import * as v from "valibot";
import type { JsonObject } from "../../../schemas/json.ts";
import { opensUrls } from "../../mcp/asking.ts";
import { Guard, type GuardParts } from "../../mcp/guard.ts";
import { readIncoming, refuse } from "../../mcp/incoming.ts";
import { MCP_LIMITS, within } from "../../mcp/limits.ts";
import { LIST_CHANGED } from "../../mcp/list-changes.ts";
import {
  Cancellation,
  ERRORS,
  fieldsOf,
  Id,
  type Message,
  protocolError,
  type Request,
  type Server,
  toolError,
  written,
} from "../../mcp/protocol.ts";
import { reasonOf } from "../command.ts";
import { printError } from "../terminal.ts";
import { PROXY_LIMITS } from "./limits.ts";
import { linesOf, type Peer } from "./peer.ts";

const TOO_LONG = `longer than the proxy's limit of ${PROXY_LIMITS.message_bytes} bytes`;

type Parts = Omit<GuardParts, "opensUrls" | "client" | "server"> & {
  readonly client: Peer;
  readonly server: Server & { send(message: Message): void };
};

/** Carries messages between a stdio client and its server, through a guard. Each request gets exactly one answer. */
export class Relay {
  readonly #parts: Parts;
  readonly #guard: Guard;
  /** The client's requests that have no answer yet. */
  readonly #open = new Map<Id, { cancel: AbortController; done: Promise<void> }>();
  /** What a legacy client said that it can do. */
  #handshake: JsonObject | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#guard = new Guard({ ...parts, opensUrls: () => opensUrls(this.#handshake ?? {}) });
  }

  /** Resolves when the client has closed its end. */
  async fromClient(input: Readable): Promise<void> {
    for await (const line of linesOf(input, PROXY_LIMITS.message_bytes)) {
      const { bytes } = line;
      const read = bytes ? readIncoming(bytes) : refuse(line.end(), ERRORS.invalidRequest, `This is ${TOO_LONG}.`);
      if (read.kind === "refused") printError(`A message from the client was refused. ${read.reason}`);
      if (read.kind === "message") this.#route(read.message);
      else if (read.waiting === "client") this.#parts.client.send(read.error);
      else this.#answerOf(read.error);
    }
  }

  /** Takes one of the server's own requests or notifications. */
  fromServer(message: Message): void {
    const { client, server } = this.#parts;
    const { id, bytes } = message;
    if (bytes) client.send(this.#guard.fromServer(message));
    else if (id === undefined) printError(`A notification from the server was dropped: it is ${TOO_LONG}.`);
    else server.send(protocolError(id, ERRORS.invalidRequest, `This is ${TOO_LONG}.`));
  }

  announceChange(): void {
    if (this.#handshake) this.#parts.client.send(written({ method: LIST_CHANGED }));
    this.#guard.announceChange();
  }

  /** Gives up on the calls that have not been sent. */
  stop(): void {
    this.#guard.close(new Error("The proxy is ending."));
  }

  /** Waits a little for the last answers, once the server has ended. */
  async drain(): Promise<void> {
    const answered = () => Promise.all(Array.from(this.#open.values(), ({ done }) => done));
    await within(MCP_LIMITS.report_ms, answered).catch(() => {});
  }

  #route(message: Message & { bytes: Uint8Array }): void {
    const { id, method, params = {}, bytes } = message;
    if (method === undefined) this.#answerOf(message);
    else if (id !== undefined) this.#accept({ id: id as Id, method, params, bytes });
    else if (method !== "notifications/cancelled") this.#parts.server.send(message);
    // The server hears of it only if it has the request.
    else if (v.is(Id, params.requestId)) this.#open.get(params.requestId)?.cancel.abort(new Cancellation(params));
  }

  /** The client's answer is to a request of the proxy's, or else of the server's. */
  #answerOf(message: Message): void {
    if (!this.#parts.client.settle(message)) this.#parts.server.send(message);
  }

  #accept(request: Request): void {
    const { client } = this.#parts;
    const { id, method, params } = request;
    if (this.#open.has(id) || this.#open.size >= PROXY_LIMITS.open_requests) {
      const reason = `The id is in use, or ${PROXY_LIMITS.open_requests} requests are open.`;
      client.send(protocolError(id, ERRORS.invalidRequest, reason));
      return;
    }
    if (method === "initialize") this.#handshake = fieldsOf(params?.capabilities);
    const cancel = new AbortController();
    const done = this.#guard
      .answer(request, cancel.signal)
      .then(
        (answer) => client.send(answer.bytes ? answer : inPlaceOfLong(request)),
        (error: unknown) => {
          if (cancel.signal.aborted) return;
          printError(`A request failed. ${reasonOf(error)}`);
          client.send(protocolError(id, ERRORS.internal, reasonOf(error)));
        },
      )
      .finally(() => this.#open.delete(id));
    this.#open.set(id, { cancel, done });
  }
}

function inPlaceOfLong(request: Request): Message {
  if (request.method === "tools/call") return toolError(request, `The tool ran, but its result is ${TOO_LONG}.`);
  return protocolError(request.id, ERRORS.internal, `The server's answer is ${TOO_LONG}.`);
}
