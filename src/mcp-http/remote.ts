/** Streamable HTTP, from the client's side. It follows no redirect, and bounds every size and every silence. */
import { sleep } from "../client/abort.ts";
import { writeJson } from "../lang/json/write.ts";
import { edited } from "../mcp/editing.ts";
import { MCP_LIMITS } from "../mcp/limits.ts";
import { ERRORS, type Id, type Message, protocolError } from "../mcp/protocol.ts";
import { MessageReader, type Overflow } from "../mcp/reading.ts";
import { eventsOf } from "./events.ts";
import { SESSION_HEADER } from "./headers.ts";

const [JSON_TYPE, EVENTS_TYPE] = ["application/json", "text/event-stream"];

/** How often one request's stream is taken up again, and the bounds on the wait that the server asks for. */
const RESUMPTIONS = 1000;
const RETRY_MS = { least: 100, usual: 1000, most: 30_000 };

/** A remote server, and the credential for it. */
export interface Endpoint {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
}

/** One request to it. */
export interface Sending {
  readonly headers: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
  /** For how long the server may be silent. Once it has asked the client something, it has at least `rounds_ms`. */
  readonly idleMs: number;
  /** Of one message: how much is kept, and how much is read at all. */
  readonly keptBytes: number;
  readonly mostBytes: number;
  /** Takes the bytes of a message past `keptBytes`, which then comes with none. */
  readonly overflow?: Overflow | undefined;
  /** What `overflow` was given is no message, or not the answer. */
  onSpoiled?(): void;
  onHead?(head: ResponseHead): void;
  /** The server's own requests and notifications. */
  onMessage(message: Message): void | Promise<void>;
}

export interface ResponseHead {
  readonly status: number;
  readonly session: string | undefined;
  readonly isStream: boolean;
}

/** Something that the server did in place of answering, in words that follow its name. */
class ServerFault extends Error {
  /** The server cannot have carried the request out. */
  readonly wasRefused: boolean;

  constructor(words: string, wasRefused = false) {
    super(words);
    this.wasRefused = wasRefused;
  }
}

/** Sends a message. For a request it gives the server's answer, or an error that says why there is none. */
export async function post(endpoint: Endpoint, { id, method, bytes }: Message, sending: Sending) {
  const awaited = method === undefined ? undefined : (id ?? undefined);
  try {
    return await new Conversation(endpoint, sending, awaited).run({ method: "POST", body: bytes });
  } catch (error) {
    sending.signal.throwIfAborted();
    sending.onSpoiled?.();
    const { message, wasRefused } = error instanceof ServerFault ? error : new ServerFault("could not be reached");
    const rest = wasRefused || method !== "tools/call" ? "" : " The outcome is unknown.";
    return protocolError(
      awaited ?? null,
      wasRefused ? ERRORS.internal : ERRORS.cutOff,
      `The server ${message}.${rest}`,
    );
  }
}

/** Reads a legacy server's stream of its own messages, or ends its session. It gives up quietly, as a server may offer neither. */
export async function request(endpoint: Endpoint, method: "GET" | "DELETE", sending: Sending): Promise<void> {
  await new Conversation(endpoint, sending, undefined).run({ method }).catch(() => {});
}

class Conversation {
  readonly #endpoint: Endpoint;
  readonly #sending: Sending;
  readonly #awaited: Id | undefined;
  readonly #stop = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #idleMs: number;
  #isRead = false;
  #lastEventId: string | undefined;
  #retryMs = RETRY_MS.usual;

  constructor(endpoint: Endpoint, sending: Sending, awaited: Id | undefined) {
    this.#endpoint = endpoint;
    this.#sending = sending;
    this.#awaited = awaited;
    this.#idleMs = sending.idleMs;
  }

  async run(first: { method: string; body?: Uint8Array | undefined }): Promise<Message | undefined> {
    try {
      let answer = await this.#fetch(first);
      // A server may close a stream that has ids, and expect to be asked for the rest.
      for (let again = 0; !answer && this.#awaited !== undefined; again++) {
        if (this.#lastEventId === undefined || again === RESUMPTIONS) throw new ServerFault("ended before it answered");
        await sleep(this.#retryMs, this.#sending.signal);
        answer = await this.#fetch({ method: "GET" }, { "Last-Event-ID": this.#lastEventId });
      }
      return answer;
    } catch (error) {
      throw this.#stop.signal.reason ?? error;
    } finally {
      this.#restartTimer(false);
      // Drops whatever has not been read.
      if (!this.#isRead) this.#stop.abort();
    }
  }

  async #fetch({ method, body }: { method: string; body?: Uint8Array | undefined }, resuming?: Record<string, string>) {
    const headers = new Headers({ "User-Agent": "Countersign", Accept: `${JSON_TYPE}, ${EVENTS_TYPE}` });
    const given = { ...this.#endpoint.headers, ...this.#sending.headers, ...resuming };
    for (const [name, value] of Object.entries(given)) headers.set(name, value);
    if (body) headers.set("Content-Type", JSON_TYPE);
    const signal = AbortSignal.any([this.#sending.signal, this.#stop.signal]);
    this.#isRead = false;
    this.#restartTimer();
    const response = await fetch(this.#endpoint.url, { method, headers, body, signal, redirect: "manual" });

    const { status, ok } = response;
    const type = response.headers.get("Content-Type")?.split(";")[0]?.trim().toLowerCase();
    // A request that is being taken up again has been sent, whatever the server says now.
    const fault = (words: string) => new ServerFault(words, !resuming && status >= 300 && status < 500);
    if (status >= 300 && status < 400) throw fault("answered with a redirect, which is not followed");
    // The server's body could quote the credential, and its status would make a client discard its own credential.
    if (status === 401 || status === 403) throw fault(`refused the credential that is set for it (HTTP ${status})`);
    const session = response.headers.get(SESSION_HEADER) ?? undefined;
    if (!resuming) this.#sending.onHead?.({ status, session, isStream: ok && type === EVENTS_TYPE });

    const chunks = this.#chunksOf(response);
    if (ok && type === EVENTS_TYPE) return this.#readEvents(chunks);
    if (ok && this.#awaited === undefined) return undefined;
    const answer = type === JSON_TYPE ? await this.#readBody(chunks, ok) : undefined;
    if (answer && answer.method === undefined && answer.id === this.#awaited && (ok || !resuming)) return answer;
    // A server that could not read a request does not know its id.
    if (answer?.error && answer.bytes && !resuming && status < 500 && (answer.id ?? null) === null)
      return this.#awaited === undefined ? answer : edited(answer, ["id"], writeJson(this.#awaited));
    throw fault(ok ? "sent something other than an MCP answer" : `answered with HTTP ${status}`);
  }

  async #readBody(chunks: AsyncIterable<Uint8Array>, mayOverflow: boolean): Promise<Message | undefined> {
    const reader = new MessageReader(this.#sending.keptBytes, mayOverflow ? this.#sending.overflow : undefined);
    for await (const chunk of chunks) await this.#push(reader, chunk);
    return reader.end();
  }

  async #readEvents(chunks: AsyncIterable<Uint8Array>): Promise<Message | undefined> {
    const { keptBytes, overflow, onMessage, onSpoiled } = this.#sending;
    let reader = new MessageReader(keptBytes, overflow);
    let id = this.#lastEventId;
    const parts = eventsOf(chunks);
    for (let next = await parts.next(); !next.done; next = await parts.next()) {
      const part = next.value;
      if (part.kind === "data") await this.#push(reader, part.bytes);
      else if (part.kind === "field" && part.name === "id") id = /^[ -~]+$/.exec(part.value)?.[0];
      else if (part.kind === "field" && part.name === "retry" && /^\d+$/.test(part.value))
        this.#retryMs = Math.min(Math.max(Number(part.value), RETRY_MS.least), RETRY_MS.most);
      if (part.kind !== "end") continue;

      const message = reader.end();
      [reader, this.#lastEventId] = [new MessageReader(keptBytes, overflow), id];
      if (message?.method !== undefined) {
        const asksPerson = message.id !== undefined && message.method !== "ping";
        if (asksPerson) this.#idleMs = Math.max(this.#idleMs, MCP_LIMITS.rounds_ms);
        await onMessage(message);
      } else if (message && this.#awaited !== undefined && message.id === this.#awaited) return message;
      // An answer that nobody awaits is dropped, or a second one to `tools/list` would pass unscreened.
      else onSpoiled?.();
    }
    onSpoiled?.();
    return undefined;
  }

  #push(reader: MessageReader, chunk: Uint8Array): Promise<void> {
    const { mostBytes } = this.#sending;
    if (reader.length + chunk.length > mostBytes)
      throw new ServerFault(`sent a message of more than ${mostBytes} bytes`);
    return reader.push(chunk);
  }

  /** The server's time runs only while it is being waited for, and not while a slow client is. */
  async *#chunksOf({ body }: Response): AsyncGenerator<Uint8Array> {
    const reader = body?.getReader();
    for (;;) {
      this.#restartTimer();
      const read = await reader?.read().catch((error: unknown) => {
        // A stream that broke may be taken up again, as one that was closed.
        if (this.#stop.signal.aborted || this.#sending.signal.aborted) throw error;
      });
      this.#restartTimer(false);
      if (!read || read.done) break;
      yield read.value;
    }
    this.#isRead = true;
  }

  #restartTimer(isWaiting = true): void {
    const idleMs = this.#idleMs;
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    const giveUp = () => this.#stop.abort(new ServerFault(`was silent for ${idleMs / 1000} s`));
    this.#timer = isWaiting && idleMs < Infinity ? setTimeout(giveUp, idleMs) : undefined;
  }
}
