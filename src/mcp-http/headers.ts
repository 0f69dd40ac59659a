/** The headers in which a request of the current revision repeats parts of its body, for whoever routes by them. */
import type { Json, JsonObject } from "../../schemas/json.ts";
import { fromBase64, toBase64 } from "../core/base64.ts";
import { orNothing } from "../lang/or-nothing.ts";
import { fieldsOf, isCurrent, type Request } from "../mcp/protocol.ts";

export const SESSION_HEADER = "Mcp-Session-Id";
export const REVISION_HEADER = "MCP-Protocol-Version";

/** The parameter that each method has in `Mcp-Name`. */
const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ...["get", "update", "cancel"].map((verb) => [`tasks/${verb}`, "taskId"] as const),
  ...["poll", "stream", "subscribe", "unsubscribe"].map((verb) => [`events/${verb}`, "name"] as const),
]);

const ENCODED = /^=\?base64\?(.*)\?=$/s;
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

function encode(value: Json): string {
  const text = String(value);
  const isPlain = /^[!-~]([ -~\t]*[!-~])?$/.test(text) && !ENCODED.test(text);
  return isPlain ? text : `=?base64?${toBase64(new TextEncoder().encode(text))}?=`;
}

function decode(header: string): string | undefined {
  const [, encoded] = ENCODED.exec(header) ?? [];
  if (encoded === undefined) return header;
  const bytes = orNothing(() => fromBase64(encoded));
  return bytes && toBase64(bytes) === encoded ? new TextDecoder().decode(bytes) : undefined;
}

/** The arguments that a schema marks with `x-mcp-header`, under their headers' names. */
function marked(schema: Json | undefined, args: Json | undefined): [string, Json][] {
  return Object.entries(fieldsOf(fieldsOf(schema).properties)).flatMap(([key, property]) => {
    const [name, value] = [
      fieldsOf(property)["x-mcp-header"],
      Object.hasOwn(fieldsOf(args), key) ? fieldsOf(args)[key] : null,
    ];
    if (typeof value === "object") return marked(property, value);
    return typeof name === "string" && TOKEN.test(name) && value !== undefined ? [[`Mcp-Param-${name}`, value]] : [];
  });
}

function mirrored(request: Pick<Request, "method" | "params">, schema: JsonObject | undefined): [string, Json][] {
  if (!isCurrent(request)) return [];
  const { method, params = {} } = request;
  const name = params[NAMED_BY.get(method) ?? ""];
  const named: [string, Json][] = NAMED_BY.has(method) && typeof name === "string" ? [["Mcp-Name", name]] : [];
  return [["Mcp-Method", method], ...named, ...marked(schema, params.arguments)];
}

/** They are always made from the body that is sent, so a server that goes by them gets nothing that was not judged. */
export function headersOf(request: Pick<Request, "method" | "params">, schema?: JsonObject): Record<string, string> {
  return Object.fromEntries(mirrored(request, schema).map(([name, value]) => [name, encode(value)]));
}

/** The first header that a client left out, or gave another value than its body has. */
export function mismatchIn(given: Headers, request: Request, schema?: JsonObject): string | undefined {
  return mirrored(request, schema).find(([name, value]) => {
    const header = given.get(name);
    const text = header === null ? undefined : decode(header);
    return typeof value === "number" ? !text || Number(text) !== value : text !== String(value);
  })?.[0];
}
