import { Client, type RequestOptions } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { isJsonObject } from "../../../schemas/json.ts";
import { Failure, failedWith, WrongUse } from "../command.ts";
import { packageVersion } from "../package-files.ts";
import type { ToolList } from "./saved-list.ts";
import { MAX_PAGES, serverEnvironment } from "./server.ts";

const MAX_STDERR_BYTES = 4096;

/** Starts a stdio MCP server, lists its tools and ends it. It calls no tool. */
export async function readLiveList(command: string, args: string[], timeoutSeconds: number): Promise<ToolList> {
  const transport = new StdioClientTransport({ command, args, env: serverEnvironment(), stderr: "pipe" });
  let stderr = Buffer.alloc(0);
  transport.stderr?.on("data", (chunk: Buffer) => {
    stderr = Buffer.concat([stderr, chunk]).subarray(-MAX_STDERR_BYTES);
  });

  // The client fails a whole page for one malformed tool, so the tools are taken out before it sees them.
  const entries: unknown[] = [];
  transport.onmessage = (message) => {
    if (!("result" in message && Array.isArray(message.result.tools))) return;
    for (const entry of message.result.tools.splice(0)) entries.push(entry);
  };

  const timeout = Math.ceil(timeoutSeconds * 1000);
  const deadline = { timeout, signal: AbortSignal.timeout(timeout) };
  // Some legacy servers never answer the probe for a newer revision, so it must leave time for their handshake.
  const client = new Client(
    { name: "countersign", version: packageVersion() },
    { versionNegotiation: { mode: "auto", probe: { timeoutMs: timeout / 2 } } },
  );
  try {
    await client.connect(transport, deadline);
    await requestPages(client, deadline);
    return { entries, notes: entries.flatMap(roundingNote) };
  } catch (error) {
    if (failedWith(error, "ENOENT")) throw new WrongUse(`There is no program ${command}.`);
    const reason = error instanceof Error ? error.message : error;
    const cause = deadline.signal.aborted ? `no answer in ${timeoutSeconds} s. --timeout allows longer.` : reason;
    const lines = stderr.toString().match(/[^\r\n]+/g) ?? [];
    throw new Failure("server_failed", `${command} did not list its tools: ${cause}`, {
      lines: lines.map((line) => `  | ${line}`),
    });
  } finally {
    await transport.close();
  }
}

async function requestPages(client: Client, deadline: RequestOptions): Promise<void> {
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES; page++) {
    cursor = (await client.request({ method: "tools/list", params: { cursor } }, deadline)).nextCursor;
    if (!cursor) return;
  }
  throw new Error(`the list has more than ${MAX_PAGES} pages.`);
}

/** The SDK's transport reads every number as a double. */
function roundingNote(entry: unknown): string[] {
  if (!isJsonObject(entry) || !mayBeRounded(entry.inputSchema)) return [];
  return [`${entry.name}: an integer past 2^53 in its schema may be rounded. Import a saved list for exact digits.`];
}

function mayBeRounded(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 64;
  return typeof value === "object" && value !== null && Object.values(value).some(mayBeRounded);
}
