import type { Head, ServerRecord } from "../../../durable-objects/contract.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { ServerDrift } from "../../../schemas/servers.ts";
import { reasonOf } from "../../lang/reason.ts";
import { MCP_LIMITS, within } from "../../mcp/limits.ts";
import { driftOf, type Listing, listingOf } from "../../mcp/tools.ts";
import { listRemoteTools } from "../../mcp-http/connection.ts";
import { isBarred, PRIVATE_ADDRESS } from "../../platform/outbound.ts";
import type { Service } from "../service.ts";
import { endpointOf } from "./servers.ts";

const SIZES = { keptBytes: LIMITS.configuration_bytes, mostBytes: LIMITS.configuration_bytes, idleMs: Infinity };

/** Each tool that a server lists and, if it has a prefix, each that is published under that and has gone. */
export async function driftOfServer(service: Service, head: Head, server: ServerRecord): Promise<ServerDrift> {
  const [{ registry }, { prefix = "" }] = [await service.releases.of(service, head), server];
  const endpoint = await endpointOf(service, head.tenant, server);
  let listing: Listing;
  try {
    listing = listingOf(await within(MCP_LIMITS.decision_ms, (signal) => listRemoteTools(endpoint, SIZES, signal)));
  } catch (error) {
    if (await isBarred(endpoint.url, service.env)) return { tools: [], error: `The server ${PRIVATE_ADDRESS}.` };
    return { tools: [], error: reasonOf(error).slice(0, LIMITS.message_length).toWellFormed() };
  }
  const longer = (head.servers ?? []).map((other) => other.prefix ?? "").filter(({ length }) => length > prefix.length);
  const isOwn = (name: string) => name.startsWith(prefix) && !longer.some((other) => name.startsWith(other));
  const published = prefix === "" ? [] : registry.names.filter(isOwn);
  const names = new Set([...Array.from(listing.keys(), (own) => prefix + own), ...published]);
  const tools = [...names].sort().map((name) => ({
    name: name.slice(0, LIMITS.name_length).toWellFormed(),
    ...(driftOf(listing.get(name.slice(prefix.length)), registry.definition(name)) ?? { status: "published" as const }),
  }));
  return { tools };
}
