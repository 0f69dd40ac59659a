/** The few words of MCP and JSON-RPC that the proxy and the gateway must know. */
import * as v from "valibot";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";
import { writeLongJson } from "../lang/json/pieces.ts";

export const CURRENT_REVISION = "2026-07-28";
export const LEGACY_REVISION = "2025-11-25";

/** The members of `_meta` by which the current revision does without a handshake. */
export const META = {
  revision: "io.modelcontextprotocol/protocolVersion",
  capabilities: "io.modelcontextprotocol/clientCapabilities",
  client: "io.modelcontextprotocol/clientInfo",
  subscription: "io.modelcontextprotocol/subscriptionId",
} as const;

export const ERRORS = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  /** The request was cut off, so it may have been carried out. */
  cutOff: -32000,
  headerMismatch: -32020,
  missingCapability: -32021,
} as const;

export const Id = v.union([v.string(), v.number(), v.bigint()]);
export type Id = v.InferOutput<typeof Id>;

const Fields = v.custom<JsonObject>(isJsonObject);
const Absent = v.optional(v.never());

/** A request or a notification, a result, or an error. Nothing may be two of these, since its receiver could choose. */
export const MessageFields = v.union([
  v.object({ id: v.optional(Id), method: v.string(), params: v.optional(Fields), result: Absent, error: Absent }),
  v.object({ id: Id, result: Fields, method: Absent, params: Absent, error: Absent }),
  v.object({ id: v.nullish(Id), error: Fields, method: Absent, params: Absent, result: Absent }),
]);

/**
 * A message, with the bytes that its sender wrote. Those are what is passed on. One that was too long to keep has none,
 * and only the fields of its outline.
 */
export type Message = v.InferOutput<typeof MessageFields> & { readonly bytes?: Uint8Array | undefined };

export interface Request {
  readonly id: Id;
  readonly method: string;
  readonly params?: JsonObject | undefined;
  readonly bytes: Uint8Array;
}

/** A message of our own. */
export function written<const Own extends v.InferOutput<typeof MessageFields>>(fields: Own) {
  return { ...fields, bytes: new TextEncoder().encode(writeLongJson({ jsonrpc: "2.0", ...fields })) };
}

export function protocolError(id: Id | null, code: number, message: string): Message {
  return written({ id, error: { code, message: message.toWellFormed() } });
}

/** Stands for an answer that will not come, to a request that the server may have carried out. */
export function cutOff(id: Id | null, cause = "The connection to the server ended before it answered."): Message {
  return protocolError(id, ERRORS.cutOff, `${cause} The outcome is unknown.`);
}

/** An answer that the model gets to read. A legacy client that asked for a task could not take a tool's result. */
export function toolError(call: Pick<Request, "id" | "params">, text: string): Message {
  if (call.params?.task && !isCurrent(call)) return protocolError(call.id, ERRORS.invalidParams, text);
  const result = { content: [{ type: "text", text: text.toWellFormed() }], isError: true };
  return written({ id: call.id, result: isCurrent(call) ? { ...result, resultType: "complete" } : result });
}

/** A value's members, of which anything but an object has none. */
export function fieldsOf(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** A keyword's value as a list, whether it is one, a single value or absent. */
export function listOf(value: Json | undefined): readonly Json[] {
  return Array.isArray(value) ? value : value === undefined ? [] : [value];
}

export function metaOf({ params }: Pick<Request, "params">): JsonObject {
  return fieldsOf(params?._meta);
}

/** In the current revision there is no handshake, and each request names its revision. */
export function isCurrent(request: Pick<Request, "params">): boolean {
  return META.revision in metaOf(request);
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

/** What tells a server that the request `id` was given up, for the reason of an abort. */
export function cancellationOf(id: Id, reason: unknown): Message {
  const params = reason instanceof Cancellation ? reason.params : {};
  return written({ method: "notifications/cancelled", params: { ...params, requestId: id } });
}

/** The server, as the shared code asks it. A failure comes back as an error of our own, and only an abort throws. */
export interface Server {
  /** @param schema A tool's input schema, which may ask for some of its arguments in headers too. */
  request(request: Request, signal: AbortSignal, schema?: JsonObject): Promise<Message>;
}

export interface Client {
  send(message: Message): void;
  request(request: Request, signal: AbortSignal): Promise<Message>;
}
