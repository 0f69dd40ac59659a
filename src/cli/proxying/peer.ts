/** JSON-RPC over stdio. The SDK's transports round long integers and let a repeated key pass, so lines are read here. */
import type { Readable, Writable } from "node:stream";
import { cancellationOf, cutOff, type Id, type Message, type Request } from "../../mcp/protocol.ts";
import { MessageReader, onOneLine } from "../../mcp/reading.ts";

/** The lines of a stream, blank ones apart. Of one that is too long, only the outline is kept. */
export async function* linesOf(stream: Readable, maxBytes: number): AsyncGenerator<MessageReader> {
  let line = new MessageReader(maxBytes);
  const take = () => {
    const taken = line;
    line = new MessageReader(maxBytes);
    return taken.bytes?.every((byte) => byte <= 0x20) ? [] : [taken];
  };
  for await (let chunk of stream as AsyncIterable<Buffer>) {
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n")) {
      await line.push(chunk.subarray(0, end));
      chunk = chunk.subarray(end + 1);
      yield* take();
    }
    await line.push(chunk);
  }
  yield* take();
}

/** The start of a line that is no message, for a person to read. */
export function textOf({ bytes }: MessageReader, most: number): string {
  return bytes ? new TextDecoder().decode(bytes.subarray(0, most)).trimEnd() : "(a line that is too long to show)";
}

/** The client or the server, as something to write to and to await answers from. */
export class Peer {
  readonly #output: Writable;
  readonly #awaited = new Map<Id | null | undefined, (answer: Message) => void>();

  constructor(output: Writable) {
    this.#output = output;
  }

  send({ bytes }: Message): void {
    if (bytes && this.#output.writable) this.#output.write(Buffer.concat([onOneLine(bytes), Buffer.from("\n")]));
  }

  /** Sends a request under its own id. An abort cancels it, and throws the signal's reason. */
  request(request: Request, signal: AbortSignal): Promise<Message> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const { id } = request;
      const cancel = () => {
        this.#awaited.delete(id);
        this.send(cancellationOf(id, signal.reason));
        reject(signal.reason);
      };
      signal.addEventListener("abort", cancel);
      this.#awaited.set(id, (answer) => {
        this.#awaited.delete(id);
        signal.removeEventListener("abort", cancel);
        resolve(answer);
      });
      this.send(request);
    });
  }

  /** Hands an answer to whoever awaits it, and says whether anyone did. */
  settle(answer: Message): boolean {
    const resolve = this.#awaited.get(answer.id);
    resolve?.(answer);
    return resolve !== undefined;
  }

  /** No more answers will come. */
  abandon(): void {
    for (const [id = null, resolve] of this.#awaited) resolve(cutOff(id, "The server ended before it answered."));
  }
}
