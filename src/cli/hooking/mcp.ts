/** Claude Code's names for MCP tools, `mcp__SERVER__TOOL`, and which servers already stand behind `countersign mcp`. */
import { homedir } from "node:os";
import { join } from "node:path";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { MAIN_FILE } from "../package-files.ts";
import type { Proposal } from "./payload.ts";
import { memberAt, readJsonFile, textsIn } from "./settings.ts";

export interface McpTool {
  /** As in the tool's name, where it may differ from the configured one. */
  readonly server: string;
  readonly tool: string;
  /** The `--prefix` of the proxy that guards the server, if one does. */
  readonly proxyPrefix?: string | undefined;
}

/** Claude Code puts an underscore for every other character in a server's or a tool's name. */
export function asInToolName(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}

/** A server's own name may hold two underscores, so one that is `stated` comes first. */
export function splitMcpName(name: string, stated?: string): McpTool | undefined {
  const server = stated && name.startsWith(`mcp__${stated}__`) ? stated : /^mcp__(.+?)__./.exec(name)?.[1];
  return server === undefined ? undefined : { server, tool: name.slice(`mcp__${server}__`.length) };
}

export function readMcpTool({ tool: name, mcpServer }: Proposal, project: string): McpTool | undefined {
  const split = splitMcpName(name, mcpServer && asInToolName(mcpServer.name));
  return split && { ...split, proxyPrefix: prefixOfProxy(configurationOf(split.server, mcpServer?.source, project)) };
}

/**
 * The one registered tool that an MCP tool is. Unless a prefix is known, it must start with the server's name: any
 * server can call a tool `Read`, and would get that tool's rules.
 */
export function findMcpTool<Tool extends { readonly name: string }>(
  { server, tool, proxyPrefix }: McpTool,
  registry: readonly Tool[],
  given?: ReadonlyMap<string, string>,
): Tool | undefined {
  const known = proxyPrefix ?? given?.get(server);
  const prefixes = known === undefined ? [".", "_", "__", "-"].map((separator) => server + separator) : [known];
  const found = registry.filter(({ name }) =>
    prefixes.some((prefix) => name.startsWith(prefix) && asInToolName(name.slice(prefix.length)) === tool),
  );
  return found.length === 1 ? found[0] : undefined;
}

/** A server's entry, from the scope that the event names, or else from the first that has one. */
function configurationOf(server: string, source: string | undefined, project: string): Json | undefined {
  const user = readJsonFile(join(process.env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json"));
  const scopes = {
    local: memberAt(user, "projects", process.platform === "win32" ? project.replaceAll("\\", "/") : project),
    project: readJsonFile(join(project, ".mcp.json")),
    user,
  };
  for (const [scope, file] of Object.entries(scopes)) {
    const servers = memberAt(file, "mcpServers");
    if ((source ?? scope) !== scope || !isJsonObject(servers)) continue;
    const entries = Object.entries(servers).filter(([name]) => asInToolName(name) === server);
    if (entries.length > 0) return entries.length === 1 ? entries[0]?.[1] : undefined;
  }
  return undefined;
}

const LAUNCHER = /^(-[-\w]+|\/c|exec|dlx|(.*[/\\])?(node|npx|npm|pnpm|pnpx|yarn|bun|bunx|cmd)(\.exe|\.cmd)?|--)$/i;
const COUNTERSIGN = /(^|[/\\])countersign(@[^/\\]+|\.cmd|[/\\]dist[/\\]cli[/\\]main\.js)?$/;

function prefixOfProxy(entry: Json | undefined): string | undefined {
  const command = memberAt(entry, "command");
  if (typeof command !== "string" || (memberAt(entry, "type") ?? "stdio") !== "stdio") return undefined;
  const words = [command, ...textsIn(memberAt(entry, "args"))];
  const [program = "", action, ...rest] = words.slice(words.findIndex((word) => !LAUNCHER.test(word)));
  if (action !== "mcp" || !(program === MAIN_FILE || COUNTERSIGN.test(program))) return undefined;

  const own = rest.includes("--") ? rest.slice(0, rest.indexOf("--")) : rest;
  const options = own.flatMap((word) => (word.startsWith("--prefix=") ? word.split("=") : word));
  return options.includes("--prefix") ? options[options.lastIndexOf("--prefix") + 1] : "";
}
