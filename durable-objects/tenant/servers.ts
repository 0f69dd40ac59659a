/** The remote MCP servers behind a tenant's gateway. They are part of the head. */
import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { NO_SERVER, type ServerClaim, type ServerRecord } from "../contract.ts";
import { storedRecords, versionOf } from "../storage/sql.ts";
import type { Change } from "./changes.ts";
import { HAS_SERVERS } from "./migrations.ts";

export function readServers(sql: SqlStorage): ServerRecord[] {
  if (versionOf(sql) < HAS_SERVERS) return [];
  return storedRecords(sql, "SELECT record FROM servers ORDER BY name");
}

export function createServer(
  { sql, now, record, head }: Change,
  claim: ServerClaim,
): { server: ServerRecord } | Refusal {
  const { servers = [] } = head;
  if (servers.some(({ name }) => name === claim.name))
    return refusal("server_exists", "A server has this name. Delete it first.", { path: "/name" });
  if (servers.length >= LIMITS.servers) return overLimit("too_many", "The number of servers", "servers");
  const server = { ...claim, created_at: timestamp(now) };
  sql.exec("INSERT INTO servers (name, record) VALUES (?, ?)", server.name, JSON.stringify(server));
  record({ type: "server.created", target: server.name });
  return { server };
}

export function deleteServer({ sql, record, head }: Change, name: string): { name: string } | Refusal {
  if (!head.servers?.some((server) => server.name === name)) return NO_SERVER;
  sql.exec("DELETE FROM servers WHERE name = ?", name);
  record({ type: "server.deleted", target: name });
  return { name };
}
