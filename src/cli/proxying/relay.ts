import type { Readable } from "node:stream";
import { INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR } from "@modelcontextprotocol/server";
import * as v from "valibot";
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import { parseJson, parseStored } from "../../lang/json/parse.ts";
import { reasonOf } from "../command.ts";
import { printError } from "../terminal.ts";
import { type Gate, type GateParts, toolError } from "./gate.ts";
import { PROXY_LIMITS, within } from "./limits.ts";
import { type Answer, Cancellation, Id, linesOf, protocolError, type Request } from "./peer.ts";

const TOO_LONG = `A message is longer than ${PROXY_LIMITS.message_bytes} bytes.`;

const Fields = v.custom<JsonObject>(isJsonObject);

/** Any other member is dropped: to a parser that ignores case, `Method` would be a second method. */
const Message = v.union([
  v.object({ id: v.optional(Id), method: v.string(), params: v.optional(Fields) }),
  v.object({ id: Id, result: Fields }),
  v.object({ id: Id, error: Fields }),
]);
type Message = v.InferOutput<typeof Message>;

type Parts = Pick<GateParts, "client" | "server" | "catalog"> & { readonly gate: Gate };

/** Carries messages both ways, whichever revision the two ends agree on. Only tools' lists and calls are changed. */
export class Relay {
  readonly #parts: Parts;
  /** The client's requests that have no answer yet. */
  readonly #open = new Map<Id, { cancel: AbortController; done: Promise<void> }>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Resolves when the client has closed its end. */
  async fromClient(input: Readable): Promise<void> {
    for await (const line of linesOf(input, PROXY_LIMITS.message_bytes)) {
      const parsed = line === undefined ? undefined : parseJson(line);
      const message = parsed?.ok ? toMessage(parsed.value) : undefined;
      if (message) this.#route(message);
      else if (!parsed) this.#refuse(undefined, INVALID_REQUEST, TOO_LONG);
      else if (parsed.ok) this.#refuse(undefined, INVALID_REQUEST, "A line must be one JSON-RPC message, not a batch.");
      else this.#refuse(parseLeniently(line ?? ""), PARSE_ERROR, `This is not strict JSON. ${parsed.error.message}`);
    }
  }

  /** Resolves when the server has closed its end. */
  async fromServer(output: Readable): Promise<void> {
    const { client, server } = this.#parts;
    for await (const line of linesOf(output, PROXY_LIMITS.message_bytes)) {
      const message = line === undefined ? undefined : parseLeniently(line);
      if (!message) printError(`| ${line?.slice(0, PROXY_LIMITS.log_line_bytes) ?? TOO_LONG}`);
      else if ("method" in message) client.send(message);
      // An answer that nobody awaits is dropped, or a second one to `tools/list` would pass unscreened.
      else server.settle(message);
    }
  }

  /** Once the server has ended, answers for it. */
  async close(): Promise<void> {
    this.#parts.server.abandon();
    const answered = () => Promise.all(Array.from(this.#open.values(), ({ done }) => done));
    await within(PROXY_LIMITS.report_ms, answered).catch(() => {});
  }

  #route(message: Message): void {
    const { client, server } = this.#parts;
    if (!("method" in message)) {
      if (!client.settle(message)) server.send(message);
      return;
    }
    const { id, method, params = {} } = message;
    if (id !== undefined) this.#accept({ ...message, id });
    else if (method === "notifications/cancelled") this.#cancel(params);
    else if (method === "tools/call") printError("A tools/call with no id was dropped.");
    else server.send(message);
  }

  #accept(request: Request): void {
    const { id } = request;
    const reply = (answer: Answer) => this.#parts.client.send({ id, ...answer });
    if (this.#open.has(id) || this.#open.size >= PROXY_LIMITS.open_requests) {
      reply(protocolError(INVALID_REQUEST, `The id is in use, or ${PROXY_LIMITS.open_requests} requests are open.`));
      return;
    }
    const cancel = new AbortController();
    const done = this.#answer(request, cancel.signal)
      .then(reply, (error: unknown) => {
        if (cancel.signal.aborted) return;
        printError(`A request failed. ${reasonOf(error)}`);
        reply(protocolError(INTERNAL_ERROR, reasonOf(error)));
      })
      .finally(() => this.#open.delete(id));
    this.#open.set(id, { cancel, done });
  }

  async #answer(request: Request, signal: AbortSignal): Promise<Answer> {
    const { catalog, gate } = this.#parts;
    if (request.method === "tools/call") return gate.call(request, signal);
    const answer = await gate.forward(request, signal);
    if (request.method !== "tools/list" || "error" in answer) return answer;
    return { result: await within(PROXY_LIMITS.decision_ms, () => catalog.screen(answer.result), signal) };
  }

  /** The server hears of it only if it has the request. */
  #cancel(params: JsonObject): void {
    if (v.is(Id, params.requestId)) this.#open.get(params.requestId)?.cancel.abort(new Cancellation(params));
  }

  /** Tells whoever would otherwise wait for an unreadable message, as far as that can be made out. */
  #refuse(guess: Message | undefined, code: number, reason: string): void {
    const { client } = this.#parts;
    printError(`A message from the client was refused. ${reason}`);
    const id = guess?.id;
    const error = protocolError(code, reason);
    if (!guess || id === undefined) client.send({ id: null, ...error });
    else if (!("method" in guess)) this.#route({ id, ...error });
    else client.send({ id, ...(guess.method === "tools/call" ? toolError({ ...guess, id }, reason) : error) });
  }
}

function toMessage(value: unknown): Message | undefined {
  const { success, output } = v.safeParse(Message, value);
  return success ? output : undefined;
}

/** Reads a line that nothing is authorized by, such as a result that was cut in the middle of a surrogate pair. */
function parseLeniently(line: string): Message | undefined {
  for (const parse of [parseStored, JSON.parse]) {
    try {
      return toMessage(parse(line));
    } catch {
      // The next parser may take it.
    }
  }
  return undefined;
}
