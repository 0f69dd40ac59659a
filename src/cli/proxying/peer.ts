import type { Writable } from "node:stream";
import { INTERNAL_ERROR } from "@modelcontextprotocol/server";
import type { JsonObject } from "../../../schemas/json.ts";
import { type Answer, type Id, protocolError, type Request, toLine } from "./messages.ts";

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
}
