/**
 * JSON-RPC over stdio. The SDK's transports round 64-bit integers and let a repeated key pass, so lines are read here.
 * Each message is written anew from what was read, so its receiver cannot find more in it than the proxy did.
 */
import type { Readable, Writable } from "node:stream";
import { CLIENT_CAPABILITIES_META_KEY, INTERNAL_ERROR, PROTOCOL_VERSION_META_KEY } from "@modelcontextprotocol/server";
import * as v from "valibot";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { writeJson } from "../../lang/json/write.ts";

export const Id = v.union([v.string(), v.number(), v.bigint()]);
export type Id = v.InferOutput<typeof Id>;

export interface Request {
  readonly id: Id;
  readonly method: string;
  readonly params?: JsonObject | undefined;
}

export type Answer = { result: JsonObject } | { error: JsonObject };

function toLine(message: object): string {
  const whole = { jsonrpc: "2.0", ...message };
  try {
    return `${writeJson(whole)}\n`;
  } catch {
    // What `writeJson` refuses was read by `JSON.parse`.
    return `${JSON.stringify(whole)}\n`;
  }
}

/** The lines of a stream, blank ones apart. One that is too long is not kept, and is given as `undefined`. */
export async function* linesOf(stream: Readable, maxBytes: number): AsyncGenerator<string | undefined> {
  let parts: Buffer[] = [];
  let bytes = 0;
  const add = (part: Buffer) => {
    bytes += part.length;
    if (bytes <= maxBytes) parts.push(part);
  };
  const take = () => {
    const line = bytes > maxBytes ? undefined : Buffer.concat(parts).toString().trimEnd();
    [parts, bytes] = [[], 0];
    return line === "" ? [] : [line];
  };
  for await (let chunk of stream as AsyncIterable<Buffer>) {
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n")) {
      add(chunk.subarray(0, end));
      chunk = chunk.subarray(end + 1);
      yield* take();
    }
    add(chunk);
  }
  yield* take();
}

/** A value's members, of which anything but an object has none. */
export function fieldsOf(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** In the current revision there is no handshake, and each request names its revision. */
export function isCurrent({ params }: Request): boolean {
  return PROTOCOL_VERSION_META_KEY in fieldsOf(params?._meta);
}

/** What a request in the current revision says that its client can do. */
export function capabilitiesOf({ params }: Request): JsonObject {
  return fieldsOf(fieldsOf(params?._meta)[CLIENT_CAPABILITIES_META_KEY]);
}

export function protocolError(code: number, message: string): Answer {
  return { error: { code, message } };
}

const GONE = protocolError(INTERNAL_ERROR, "The server ended before it answered. The outcome is unknown.");

/** The client or the server, as something to write to and to await answers from. */
export class Peer {
  readonly #output: Writable;
  readonly #awaited = new Map<Id, (answer: Answer) => void>();

  constructor(output: Writable) {
    this.#output = output;
  }

  /** Whether an answer stands in for one that never came. */
  static isLost(answer: Answer): boolean {
    return answer === GONE;
  }

  send(message: object): void {
    if (this.#output.writable) this.#output.write(toLine(message));
  }

  /** Sends a request under its own id. An abort cancels it, and throws the signal's reason. */
  request(request: Request, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const { id } = request;
      const cancel = () => {
        this.#awaited.delete(id);
        const params = signal.reason instanceof Cancellation ? signal.reason.params : {};
        this.send({ method: "notifications/cancelled", params: { ...params, requestId: id } });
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
  settle({ id, ...answer }: Answer & { id: Id }): boolean {
    const resolve = this.#awaited.get(id);
    resolve?.(answer);
    return resolve !== undefined;
  }

  /** No more answers will come. */
  abandon(): void {
    for (const resolve of this.#awaited.values()) resolve(GONE);
  }
}

/** The client's own `notifications/cancelled`, as the reason of an abort. */
export class Cancellation extends Error {
  readonly params: JsonObject;

  constructor(params: JsonObject) {
    super("The client cancelled the request.");
    this.params = params;
  }

  /** A client also cancels a request whose time is up, and says so only in the reason. Its model may then try again. */
  get isTimeout(): boolean {
    return /timed? ?out|deadline/i.test(String(this.params.reason));
  }
}
