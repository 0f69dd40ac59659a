import type { JsonObject } from "../../../schemas/json.ts";
import { DEFAULTS, LIMITS } from "../../../schemas/limits.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import { isRewritten } from "../../mcp/guard.ts";
import type { Message, Request } from "../../mcp/protocol.ts";
import { headersOf, REVISION_HEADER, SESSION_HEADER } from "../../mcp-http/headers.ts";
import { type Endpoint, post, type ResponseHead, request, type Sending } from "../../mcp-http/remote.ts";
import type { Connection } from "./connection.ts";
import type { Reply } from "./reply.ts";

/** A longer message is passed on as it comes, and never held whole. */
const HELD_BYTES = 1024 * 1024;

/** For how long a server may be silent over what needs no work of a tool's. */
const BRIEF_MS = 20_000;
const MAY_BE_SLOW = ["tools/call", "tasks/result", "resources/read"];

export interface UpstreamParts {
  readonly endpoint: Endpoint;
  readonly timeout: string | undefined;
  /** The client's request. Of its headers, only the revision goes on. */
  readonly headers: Headers;
  readonly connection: Connection | undefined;
  readonly reply: Reply;
}

/** The server, as one request to the gateway reaches it. */
export class Upstream {
  readonly #parts: UpstreamParts;

  constructor(parts: UpstreamParts) {
    this.#parts = parts;
  }

  /** Sends the client's own message, and passes on to the client what the server says before its answer. */
  pass(message: Message, signal: AbortSignal, hooks: Pick<Sending, "onMessage" | "onHead">, schema?: JsonObject) {
    const { endpoint, reply } = this.#parts;
    const { id, method = "" } = message;
    // The gateway writes into a subscription too, so no message can be left half written there.
    const isHeld = id === undefined || isRewritten({ method }) || method === "subscriptions/listen";
    const streaming = {
      keptBytes: HELD_BYTES,
      overflow: (bytes: Uint8Array) => reply.overflow(bytes),
      onSpoiled: () => reply.spoil(),
    };
    const onHead = (head: ResponseHead) => {
      reply.head = head;
      hooks.onHead?.(head);
    };
    return post(endpoint, message, {
      ...this.#sending(message, signal, schema),
      ...(!isHeld && streaming),
      ...hooks,
      onHead,
    });
  }

  /** Asks something of the gateway's own. The client hears nothing of it, unless the server has ended their session. */
  ask(own: Request, signal: AbortSignal) {
    const { endpoint, reply, connection } = this.#parts;
    const onHead = (head: ResponseHead) => {
      if (head.status === 404 && connection?.upstream) reply.head = head;
    };
    return post(endpoint, own, { ...this.#sending(own, signal), onHead });
  }

  /** Reads a legacy server's stream, or ends its session. */
  request(method: "GET" | "DELETE", signal: AbortSignal, hooks: Partial<Pick<Sending, "onMessage" | "onHead">>) {
    const sending = this.#sending({}, signal);
    return request(this.#parts.endpoint, method, {
      ...sending,
      ...(method === "GET" && { idleMs: Infinity }),
      ...hooks,
    });
  }

  #sending(
    { method = "", params }: Partial<Pick<Message, "method" | "params">>,
    signal: AbortSignal,
    schema?: JsonObject,
  ): Sending {
    const { headers: given, connection, timeout = DEFAULTS.server_timeout } = this.#parts;
    const headers = headersOf({ method, params }, schema);
    const revision = given.get(REVISION_HEADER);
    if (revision !== null) headers[REVISION_HEADER] = revision;
    if (given.get("Mcp-Method") === method) headers["Mcp-Method"] = method;
    if (connection?.upstream !== undefined) headers[SESSION_HEADER] = connection.upstream;

    const most = MAY_BE_SLOW.includes(method) ? Infinity : BRIEF_MS;
    const idleMs = method === "subscriptions/listen" ? Infinity : Math.min(milliseconds(timeout), most);
    const sizes = { keptBytes: LIMITS.configuration_bytes, mostBytes: LIMITS.gateway_message_bytes };
    return { headers, signal, idleMs, ...sizes, onMessage() {} };
  }
}
