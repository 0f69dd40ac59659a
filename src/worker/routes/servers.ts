import * as v from "valibot";
import { type Head, NO_SERVER, type ServerRecord } from "../../../durable-objects/contract.ts";
import { TenantID } from "../../../schemas/ids.ts";
import { DeletedServer, NewServer, Server, ServerDrift, ServerName, ServerPage } from "../../../schemas/servers.ts";
import { gatewayPath, headWith, METADATA_PATH, serverIn } from "../gateway/servers.ts";
import { expectDestination } from "../http/destination.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route, serviceRoute } from "../http/route.ts";
import { changeTenant } from "../objects.ts";
import type { Service } from "../service.ts";

function show(service: Service, { tenant }: Head, { sealed: _, ...server }: ServerRecord): Server {
  return { ...server, gateway_url: service.baseUrl() + gatewayPath(tenant, server.name) };
}

/** RFC 9728. */
const ResourceMetadata = v.strictObject({
  resource: v.string(),
  resource_name: v.string(),
  authorization_servers: v.array(v.string()),
  bearer_methods_supported: v.array(v.literal("header")),
  scopes_supported: v.optional(v.array(v.string())),
});

export const serverRoutes = [
  route({
    method: "POST",
    path: "/v1/servers",
    operation: "createServer",
    summary: "Put a remote MCP server behind the gateway. It works within a second",
    allow: ["admin"],
    body: NewServer,
    bodyLimit: "server_bytes",
    status: 201,
    response: Server,
    async handle({ service, caller: { head, key, keyring }, body: { url, headers = {}, ...settings } }) {
      await expectDestination(service.env, url);
      const claim = { ...settings, origin: new URL(url).origin, sealed: await keyring.secrets.seal({ url, headers }) };
      const { server } = await changeTenant(service, head.tenant, (tenant) => tenant.createServer(key.id, claim));
      return show(service, head, server);
    },
  }),

  route({
    method: "GET",
    path: "/v1/servers",
    operation: "listServers",
    summary: "List the servers, without their headers",
    allow: ["admin"],
    fresh: true,
    response: ServerPage,
    handle: async ({ service, caller: { head } }) => ({
      items: (head.servers ?? []).map((server) => show(service, head, server)),
    }),
  }),

  route({
    method: "GET",
    path: "/v1/servers/{name}/drift",
    operation: "getServerDrift",
    summary: "Ask a server for its tools, and say how each stands to the active release",
    allow: ["admin"],
    fresh: true,
    response: ServerDrift,
    async handle({ c, service, caller: { head } }) {
      const server = serverIn(head, pathParameter(c, "name", ServerName));
      if (!server) throw new Refused(NO_SERVER);
      return (await import("../gateway/drift.ts")).driftOfServer(service, head, server);
    },
  }),

  route({
    method: "DELETE",
    path: "/v1/servers/{name}",
    operation: "deleteServer",
    summary: "Delete a server, with its credential",
    allow: ["admin"],
    response: DeletedServer,
    async handle({ c, service, caller: { head, key } }) {
      const name = pathParameter(c, "name", ServerName);
      const { effectiveAt } = await changeTenant(service, head.tenant, (tenant) => tenant.deleteServer(key.id, name));
      return { name, effective_at: effectiveAt };
    },
  }),

  serviceRoute({
    method: "GET",
    path: METADATA_PATH + gatewayPath("{tenant}", "{name}"),
    operation: "getResourceMetadata",
    summary: "Where an MCP client signs in for a gateway",
    allow: ["anyone"],
    response: ResourceMetadata,
    async handle({ c, service }) {
      const [tenant, name] = [pathParameter(c, "tenant", TenantID), pathParameter(c, "name", ServerName)];
      const head = await headWith(service, tenant, name);
      if (!head || !serverIn(head, name)) throw new Refused(NO_SERVER);
      const { providers = [] } = head;
      return {
        resource: service.baseUrl() + gatewayPath(tenant, name),
        resource_name: name,
        authorization_servers: [...new Set(providers.map(({ issuer }) => issuer))],
        bearer_methods_supported: ["header" as const],
        // A client signs in at the first provider.
        scopes_supported:
          providers[0] && (await (await import("../people/code-flow.ts")).scopesOf(service, providers[0])),
      };
    },
  }),
];
