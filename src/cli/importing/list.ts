import type { Client, RequestOptions } from "@modelcontextprotocol/client";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import { MCP_LIMITS } from "../../mcp/limits.ts";
import { hasNextPage } from "../../mcp/tools.ts";
import { listRemoteTools } from "../../mcp-http/connection.ts";
import type { Endpoint } from "../../mcp-http/remote.ts";
import { Failure, failedWith, reasonOf, WrongUse } from "../command.ts";
import { readText } from "../configuration/document.ts";
import { packageVersion } from "../package-files.ts";
import { serverEnvironment } from "./server.ts";

/** A server's tools, none of them checked yet, and what the reader should know about how they were obtained. */
export interface ToolList {
  readonly entries: readonly unknown[];
  readonly notes: string[];
}

const TOOL_LIST = {
  code: "invalid_tool_list",
  ifAbsent: "To start a server, put -- before its command.",
  ifFolder: "Name the saved tools/list in it, or put -- before a server's command.",
};

/** Reads a saved list: a bare array, the result of `tools/list`, its JSON-RPC response, or a request to a model. */
export function readSavedList(file: string, saved = readJson(file)): ToolList {
  const result = isJsonObject(saved) && saved.tools === undefined ? (saved.result ?? olderFunctions(saved)) : saved;
  const { tools, nextCursor } = isJsonObject(result) ? result : { tools: result, nextCursor: undefined };
  if (Array.isArray(tools)) {
    const notes =
      typeof nextCursor === "string"
        ? [`${file} is one page of a longer list. The later pages' tools are not in it.`]
        : [];
    return { entries: tools, notes };
  }
  if (isJsonObject(saved) && saved.error) throw invalid(`${file} holds an error: ${writeJson(saved.error)}`);
  throw invalid(`${file} has no list of tools. Give {"tools": [...]}, a JSON-RPC response with that, or an array.`);
}

/** Before `tools`, a request to OpenAI had `functions`. */
function olderFunctions({ functions }: JsonObject): Json | undefined {
  return Array.isArray(functions) ? functions.map((each) => ({ type: "function", function: each })) : undefined;
}

export function readJson(file: string): Json {
  const text = readText(file, TOOL_LIST);
  const parsed = parseJson(text);
  if (parsed.ok) return parsed.value;
  const lines = text.slice(0, parsed.error.offset).split(/\r\n?|\n/);
  const place = `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  throw invalid(`${place}: Not valid JSON. ${commonCause(text, parsed.error.offset) ?? parsed.error.message}`);
}

/** What people leave in JSON that they edit or paste. */
function commonCause(text: string, offset: number): string | undefined {
  const [before, rest] = [text.slice(0, offset).trimEnd(), text.slice(offset)];
  if (text.trim() === "") return "The file is empty.";
  if (rest.startsWith("```")) return "Remove the Markdown fence.";
  if (/^(\/[/*]|#)/.test(rest)) return "Remove the comment.";
  return before.endsWith(",") && /^[}\]]/.test(rest) ? "Remove the comma before this bracket." : undefined;
}

function invalid(message: string): Failure {
  return new Failure(TOOL_LIST.code, message);
}

/** Asks a remote server for its tools. It calls none. */
export async function readRemoteList(endpoint: Endpoint, timeoutSeconds: number): Promise<ToolList> {
  const signal = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  const settings = { idleMs: Infinity, keptBytes: LIMITS.configuration_bytes, mostBytes: LIMITS.configuration_bytes };
  try {
    return { entries: await listRemoteTools(endpoint, settings, signal), notes: [] };
  } catch (error) {
    const late = `The server did not list its tools in ${timeoutSeconds} s. --timeout allows longer.`;
    throw new Failure("server_failed", signal.aborted ? late : reasonOf(error));
  }
}

const MAX_STDERR_BYTES = 4096;

/** Starts a stdio MCP server, lists its tools and ends it. It calls no tool. */
export async function readLiveList(command: string, args: string[], timeoutSeconds: number): Promise<ToolList> {
  // A saved list need not wait for the SDK to load.
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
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
    const cause = deadline.signal.aborted
      ? `no answer in ${timeoutSeconds} s. --timeout allows longer.`
      : reasonOf(error);
    const lines = (stderr.toString().match(/[^\r\n]+/g) ?? []).map((line) => `  | ${line}`);
    throw new Failure("server_failed", `${command} did not list its tools: ${cause}`, { lines });
  } finally {
    await transport.close();
  }
}

async function requestPages(client: Client, deadline: RequestOptions): Promise<void> {
  let cursor: string | undefined;
  for (let page = 0; page < MCP_LIMITS.list_pages; page++) {
    const { nextCursor } = await client.request({ method: "tools/list", params: { cursor } }, deadline);
    if (!hasNextPage(nextCursor, cursor)) return;
    cursor = nextCursor;
  }
  throw new Error(`the list has more than ${MCP_LIMITS.list_pages} pages.`);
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
