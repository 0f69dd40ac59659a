/** The gateway's one way in: MCP over Streamable HTTP, at each server's `gateway_url`. */
import type { Context } from "hono";
import { TenantID } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import { ServerName } from "../../../schemas/servers.ts";
import { isLoopback } from "../../lang/loopback.ts";
import { readIncoming } from "../../mcp/incoming.ts";
import { ERRORS, type Id, protocolError } from "../../mcp/protocol.ts";
import { SESSION_HEADER } from "../../mcp-http/headers.ts";
import { pathParameter, readBytes } from "../http/input.ts";
import { problemResponse, Refused } from "../http/problem.ts";
import { answerPreflight } from "../http/route.ts";
import type { Service } from "../service.ts";
import { Access } from "./access.ts";
import { readConnection } from "./connection.ts";
import { Exchange } from "./exchange.ts";
import { Reply } from "./reply.ts";
import { endpointOf, gatewayPath, METADATA_PATH } from "./servers.ts";

export async function serveGateway(c: Context, service: Service): Promise<Response> {
  const [tenant, name] = [pathParameter(c, "tenant", TenantID), pathParameter(c, "name", ServerName)];
  if (c.req.method === "OPTIONS") return answerPreflight(c, c.req.header("Access-Control-Request-Headers"));
  const response = await answer(c, service, tenant, name).catch((error: unknown) => {
    if (!(error instanceof Refused)) throw error;
    return problemResponse(c, error.refusal);
  });
  if (response.status === 401) {
    const metadata = service.baseUrl() + METADATA_PATH + gatewayPath(tenant, name);
    const fault = c.req.header("Authorization") ? 'error="invalid_token", ' : "";
    response.headers.set("WWW-Authenticate", `Bearer ${fault}resource_metadata="${metadata}"`);
    response.headers.set("Access-Control-Allow-Origin", "*");
    response.headers.set("Access-Control-Expose-Headers", "WWW-Authenticate");
  }
  return response;
}

async function answer(c: Context, service: Service, tenant: string, name: string): Promise<Response> {
  const { raw } = c.req;
  if (!["GET", "POST", "DELETE"].includes(raw.method)) {
    c.header("Allow", "GET, POST, DELETE");
    throw new Refused(refusal("method_not_allowed", "The gateway takes GET, POST and DELETE."));
  }
  const access = await Access.of(service, tenant, name, raw);
  const [caller, reply] = [await access.caller(), new Reply(raw)];
  service.trace?.note({ tenant });
  Object.assign(reply.headers, corsHeaders(c, service, access));

  // Resources and prompts have no scope of their own, so they go with the server's tools.
  const { prefix = "", timeout } = access.server;
  const { names } = (await service.releases.of(service, caller.head)).registry;
  const reaches = (tool: string) => tool.startsWith(prefix) && access.reaches(caller, tool);
  if (!reaches(`${prefix}*`) && !names.some(reaches))
    throw new Refused(refusal("forbidden", "This session's intent has none of this server's tools."));

  const read = raw.method === "POST" ? readIncoming(await readBytes(c, "call_body_bytes")) : undefined;
  const id = read?.kind === "message" ? (read.message.id ?? null) : null;
  const given = raw.headers.get(SESSION_HEADER);
  const connection = given === null ? undefined : readConnection(service, access, given);
  if (given !== null && !connection) {
    await reply.end(protocolError(id, ERRORS.invalidRequest, "This MCP session is not known. Begin another."), 404);
    return reply.response;
  }

  const endpoint = await endpointOf(service, tenant, access.server);
  const exchange = new Exchange({
    service,
    access,
    caller,
    connection,
    endpoint,
    timeout,
    reply,
    headers: raw.headers,
  });
  const start = () => {
    if (!read) return raw.method === "GET" ? exchange.stream() : exchange.end();
    if (read.kind === "refused") {
      // The server would otherwise wait for ever for the answer that was refused.
      if (read.waiting === "server") return exchange.notice(read.error);
      return reply.end(read.error, read.error.result ? 200 : 400);
    }
    const { method, params, bytes } = read.message;
    return method !== undefined && id !== null
      ? exchange.request({ id: id as Id, method, params, bytes })
      : exchange.notice(read.message);
  };
  service.waitUntil(start());
  return reply.response;
}

/** MCP has every server check the origin, since a page can make its own name lead to a server on loopback. */
function corsHeaders(c: Context, { env }: Service, { origins }: Access): Record<string, string> {
  const origin = c.req.header("Origin");
  if (origin === undefined) return {};
  const isLocal = env.LOOPBACK_WEBHOOKS === true && isLoopback(URL.parse(origin)?.hostname ?? "");
  if (!isLocal && !origins.includes(origin))
    throw new Refused(refusal("origin_not_allowed", "A page needs a session token whose `origins` list its own."));
  return { "Access-Control-Allow-Origin": origin, "Access-Control-Expose-Headers": SESSION_HEADER, Vary: "Origin" };
}
