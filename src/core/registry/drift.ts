/** What the command line and the console both say of how a remote server's tools stand to the active release. */
import { type ServerDrift, ServerTool } from "../../../schemas/servers.ts";

/** Whether a tool was published, and is no longer offered because of what its server did. */
export function hasDrifted({ status }: ServerTool): boolean {
  return status === "changed" || status === "missing";
}

/** The statuses that occur, each with its words, such as "3 published". */
export function statusCounts({ tools }: ServerDrift): { status: ServerTool["status"]; words: string }[] {
  return ServerTool.entries.status.options.flatMap((status) => {
    const { length } = tools.filter((tool) => tool.status === status);
    return length > 0 ? { status, words: `${length} ${status}` } : [];
  });
}

/** The tools that have drifted come first, and those that are offered last. */
export function toolsByUrgency({ tools }: ServerDrift): ServerTool[] {
  const rank = (tool: ServerTool) => (hasDrifted(tool) ? 0 : tool.status === "published" ? 2 : 1);
  return tools.toSorted((a, b) => rank(a) - rank(b));
}

/** Whether `import` would add or update a tool. */
export function needsImport({ tools }: ServerDrift): boolean {
  return tools.some(({ status }) => status === "unregistered" || status === "changed");
}
