import type { Message } from "../../mcp/protocol.ts";
import { onOneLine } from "../../mcp/reading.ts";
import type { ResponseHead } from "../../mcp-http/remote.ts";

const utf8 = new TextEncoder();
const [EVENT_START, EVENT_END, COMMENT] = ["event: message\ndata: ", "\n\n", ":\n\n"].map((text) =>
  utf8.encode(text),
) as [Uint8Array, Uint8Array, Uint8Array];
/** Ends an event that has begun, so that no client can read it as JSON. */
const SPOILED_END = utf8.encode('"!"!\n\n');

/** workerd finds that a client has gone only when a write fails, so a stream is written to this often. */
const PING_MS = 1000;
/**
 * After this, a reply becomes a stream whatever the server may yet say, so that no proxy in between closes the
 * connection.
 */
const SILENCE_MS = 10_000;

/**
 * The response to one request. It begins as late as it can, so that an answer which comes alone has the server's own
 * status and form. Anything that must come before the answer makes it a stream of events.
 */
export class Reply {
  readonly response: Promise<Response>;
  readonly headers: Record<string, string> = { "Cache-Control": "no-store" };
  /** What the server answered, as far as it is to be passed on. */
  head: Pick<ResponseHead, "status" | "isStream"> | undefined;
  readonly #left = new AbortController();
  #begin!: (response: Response) => void;
  #writer: WritableStreamDefaultWriter<Uint8Array> | undefined;
  #isEvents = false;
  /** A long message is partly written. */
  #isOpen = false;
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(request: Request) {
    this.response = new Promise((resolve) => {
      this.#begin = resolve;
    });
    request.signal.addEventListener("abort", () => this.#left.abort());
  }

  /** Aborts once the client is found to have gone. */
  get left(): AbortSignal {
    return this.#left.signal;
  }

  keepAlive(): void {
    const latest = Date.now() + SILENCE_MS;
    this.#timer ??= setInterval(() => {
      if (this.#writer || this.head?.isStream || Date.now() >= latest) void this.ping();
    }, PING_MS);
  }

  /** Writes nothing that a client reads, and so finds out whether it is still there. */
  async ping(): Promise<void> {
    if (!this.#isOpen) await this.#write(true, COMMENT);
  }

  /** A message that has no bytes has been written as it came, and needs only its end. */
  async send({ bytes }: Message): Promise<void> {
    const wasOpen = this.#isOpen;
    this.#isOpen = false;
    if (bytes) await this.#write(true, EVENT_START, onOneLine(bytes), EVENT_END);
    else if (wasOpen && this.#isEvents) await this.#write(true, EVENT_END);
  }

  /** Takes the next part of a message that is too long to hold. */
  overflow(bytes: Uint8Array): Promise<void> {
    const isEvents = this.#writer ? this.#isEvents : Boolean(this.head?.isStream);
    const start = isEvents && !this.#isOpen ? [EVENT_START] : [];
    this.#isOpen = true;
    return this.#write(isEvents, ...start, isEvents ? onOneLine(bytes) : bytes);
  }

  /**
   * Takes back the long message that is being written. Outside a stream of events, the response can only be broken off.
   */
  spoil(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    if (this.#isEvents) void this.#write(true, SPOILED_END);
    else this.#writer?.abort(new Error("The server's answer broke off.")).catch(() => {});
  }

  /** Ends with the answer, or with none for a notification or a client that has gone. */
  async end(answer?: Message, status = this.#status): Promise<void> {
    if (this.#timer !== undefined) clearInterval(this.#timer);
    if (this.#writer) {
      if (answer) await this.send(answer);
      return this.#writer.close().catch(() => {});
    }
    const { bytes } = answer ?? {};
    if (!bytes)
      return this.#begin(new Response(null, { status: status === 200 ? 202 : status, headers: this.headers }));
    const isEvents = status === 200 && Boolean(this.head?.isStream);
    const body = isEvents ? new Blob([EVENT_START, onOneLine(bytes), EVENT_END]) : bytes;
    this.#begin(new Response(body, { status, headers: this.#headersFor(isEvents) }));
  }

  /**
   * The server's 4xx is passed on, since a client acts on it: it begins a new session, or tries another revision. Any
   * other failure is told in words.
   */
  get #status(): number {
    const { status = 200 } = this.head ?? {};
    return status >= 400 && status < 500 ? status : 200;
  }

  #headersFor(isEvents: boolean) {
    const streaming = { "Content-Type": "text/event-stream", "X-Accel-Buffering": "no" };
    return { ...this.headers, ...(isEvents ? streaming : { "Content-Type": "application/json" }) };
  }

  /** Resolves once the client has taken the parts, so that a slow one slows the server and fills no memory. */
  async #write(isEvents: boolean, ...parts: Uint8Array[]): Promise<void> {
    if (!this.#writer) {
      const { readable, writable } = new IdentityTransformStream();
      [this.#writer, this.#isEvents] = [writable.getWriter(), isEvents];
      this.#begin(new Response(readable, { headers: this.#headersFor(isEvents) }));
    }
    const writer = this.#writer;
    await Promise.all(parts.map((part) => writer.write(part))).catch(() => this.#left.abort());
  }
}
