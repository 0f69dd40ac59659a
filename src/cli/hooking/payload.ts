/** What Claude Code sends a hook. The format is not ours, so fields and events that are not named here are ignored. */
import { isAbsolute } from "node:path";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import type { CallOutcome } from "../../../schemas/problems.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { Failure } from "../command.ts";
import { readUpTo } from "./transport.ts";

/** Far more than a call may have, since the event after a call holds the tool's whole response. */
const MOST_MEBIBYTES = 64;

interface InConversation {
  /** Claude Code's id for the session, which its subagents share. */
  readonly conversation: string;
}

interface ToolUse extends InConversation {
  readonly callId: string;
}

/** A `PreToolUse` event. */
export interface Proposal extends ToolUse {
  readonly kind: "proposal";
  readonly tool: string;
  readonly args: JsonObject;
  readonly cwd: string;
  readonly transcript: string | undefined;
  readonly scratchpad: string | undefined;
  /** An MCP tool's server, and the scope of the settings that configure it. */
  readonly mcpServer: { readonly name: string; readonly source: string | undefined } | undefined;
}

/** A `PostToolUse` or `PostToolUseFailure` event. */
interface Outcome extends ToolUse {
  readonly kind: "outcome";
  readonly status: CallOutcome;
}

/** A `SessionStart` event, of a conversation that begins as a copy of another. */
interface Fork extends InConversation {
  readonly kind: "fork";
}

/** A `DirectoryAdded` event, after `/add-dir`. */
interface AddedDirectory extends InConversation {
  readonly kind: "directory";
  readonly directory: string;
}

export type HookEvent = Proposal | Outcome | Fork | AddedDirectory;

/** Reads an event. One of another kind, or that does not say which use has ended, gives nothing. */
export async function readEvent(input: AsyncIterable<Buffer>): Promise<HookEvent | undefined> {
  const bytes = await readUpTo(input, MOST_MEBIBYTES * 2 ** 20);
  if (!bytes) throw unreadable(`is larger than ${MOST_MEBIBYTES} MiB.`);
  // Leniently at first: a response that was cut in the middle of a character must not cost its call the outcome.
  const event = readLeniently(bytes);
  const name = textAt(event, "hook_event_name");
  if (name === "PreToolUse") return readProposal(bytes);

  const { session_id: conversation, tool_use_id: callId, source, directory } = event;
  if (typeof conversation !== "string") return undefined;
  if (name === "SessionStart" && source === "fork") return { kind: "fork", conversation };
  if (name === "DirectoryAdded" && typeof directory === "string" && isAbsolute(directory)) {
    return { kind: "directory", conversation, directory };
  }
  if ((name !== "PostToolUse" && name !== "PostToolUseFailure") || typeof callId !== "string") return undefined;
  return { kind: "outcome", conversation, callId, status: outcomeOf(event) };
}

/** A tool that was cut short may have acted. A timeout has no field, and shows only in the error's text. */
export function outcomeOf({
  hook_event_name: name,
  tool_response: response,
  is_interrupt,
  error,
}: JsonObject): CallOutcome {
  if (name === "PostToolUse") return isJsonObject(response) && response.interrupted === true ? "unknown" : "succeeded";
  const isCutShort = typeof error === "string" && /timed? ?out|interrupted|aborted|cancell?ed|ECONNRESET/i.test(error);
  return is_interrupt === true || isCutShort ? "unknown" : "failed";
}

function readProposal(bytes: Buffer): Proposal {
  const parsed = parseJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (!parsed.ok) throw unreadable(`is not strict JSON. ${parsed.error.message}`);
  const event = parsed.value;
  if (!isJsonObject(event) || !isJsonObject(event.tool_input)) throw unreadable("has no tool_input.");
  const server = isJsonObject(event.mcp_server) ? event.mcp_server : {};
  return {
    kind: "proposal",
    conversation: textAt(event, "session_id"),
    callId: textAt(event, "tool_use_id"),
    tool: textAt(event, "tool_name"),
    args: event.tool_input,
    cwd: textAt(event, "cwd"),
    transcript: ifText(event.transcript_path),
    scratchpad: ifText(event.scratchpad_dir),
    mcpServer: typeof server.name === "string" ? { name: server.name, source: ifText(server.source) } : undefined,
  };
}

function readLeniently(bytes: Buffer): JsonObject {
  let event: unknown;
  try {
    event = JSON.parse(bytes.toString());
  } catch {
    throw unreadable("is not JSON.");
  }
  if (!isJsonObject(event)) throw unreadable("is not an object.");
  return event;
}

function textAt(event: JsonObject, field: string): string {
  const value = event[field];
  if (typeof value !== "string" || value === "") throw unreadable(`has no ${field}.`);
  return value;
}

function ifText(value: Json | undefined): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

function unreadable(fault: string): Failure {
  return new Failure("invalid_input", `The hook's input ${fault}`);
}
