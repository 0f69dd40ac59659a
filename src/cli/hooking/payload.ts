/** What Claude Code sends a hook. The format is not ours, so fields and events that are not named here are ignored. */
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import type { CallOutcome } from "../../../schemas/problems.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { Failure } from "../command.ts";
import { readUpTo } from "./transport.ts";

/** Far more than a call may have, since the event after a call holds the tool's whole response. */
const MOST_MEBIBYTES = 64;

interface ToolUse {
  /** Claude Code's id for the session, which its subagents share. */
  readonly conversation: string;
  readonly callId: string;
}

/** A `PreToolUse` event. */
export interface Proposal extends ToolUse {
  readonly kind: "proposal";
  readonly tool: string;
  readonly args: JsonObject;
  readonly cwd: string;
}

/** A `PostToolUse` or `PostToolUseFailure` event. */
export interface Outcome extends ToolUse {
  readonly kind: "outcome";
  readonly status: CallOutcome;
}

/** Reads an event. One that is not about a tool's use, or does not say which use has ended, gives nothing. */
export async function readEvent(input: AsyncIterable<Buffer>): Promise<Proposal | Outcome | undefined> {
  const bytes = await readUpTo(input, MOST_MEBIBYTES * 2 ** 20);
  if (!bytes) throw unreadable(`is larger than ${MOST_MEBIBYTES} MiB.`);
  // Leniently at first: a response that was cut in the middle of a character must not cost its call the outcome.
  const event = readLeniently(bytes);
  const name = textAt(event, "hook_event_name");
  if (name === "PreToolUse") return readProposal(bytes);
  if (name !== "PostToolUse" && name !== "PostToolUseFailure") return undefined;

  const { session_id: conversation, tool_use_id: callId } = event;
  if (typeof conversation !== "string" || typeof callId !== "string") return undefined;
  return { kind: "outcome", conversation, callId, status: outcomeOf(event) };
}

/** A tool that was cut short may have acted. A timeout has no field, and shows only in the error's text. */
function outcomeOf({ hook_event_name: name, tool_response: response, is_interrupt, error }: JsonObject): CallOutcome {
  if (name === "PostToolUse") return isJsonObject(response) && response.interrupted === true ? "unknown" : "succeeded";
  const isCutShort = typeof error === "string" && /timed? ?out|interrupted|aborted|cancell?ed|ECONNRESET/i.test(error);
  return is_interrupt === true || isCutShort ? "unknown" : "failed";
}

function readProposal(bytes: Buffer): Proposal {
  const parsed = parseJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (!parsed.ok) throw unreadable(`is not strict JSON. ${parsed.error.message}`);
  const event = parsed.value;
  if (!isJsonObject(event) || !isJsonObject(event.tool_input)) throw unreadable("has no tool_input.");
  return {
    kind: "proposal",
    conversation: textAt(event, "session_id"),
    callId: textAt(event, "tool_use_id"),
    tool: textAt(event, "tool_name"),
    args: event.tool_input,
    cwd: textAt(event, "cwd"),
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

function unreadable(fault: string): Failure {
  return new Failure("invalid_input", `The hook's input ${fault}`);
}
