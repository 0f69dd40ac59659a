/** Finds the tool calls in what agents save: Claude Code's transcripts and hook payloads, and OpenAI's and Anthropic's messages. */
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import type { CallOutcome } from "../../../schemas/problems.ts";
import { outcomeOf } from "../hooking/payload.ts";
import { memberAt } from "../hooking/settings.ts";

/** A call in another program's format, or how one ended. */
export type Found = FoundCall | FoundResult;

export interface FoundCall {
  readonly type: "call";
  readonly id: string | undefined;
  /** Whether another call with its id is a copy of it. Some models give many calls one id. */
  readonly isUnique?: boolean;
  /** Some of a recorded call's fields. A call with no `arguments` was saved without them. */
  readonly fields: { readonly [field: string]: Json | undefined };
}

export interface FoundResult {
  readonly type: "result";
  readonly id: string | undefined;
  readonly outcome: CallOutcome;
  readonly answer?: "rejected" | undefined;
}

export function textAt(value: Json | undefined, ...keys: string[]): string | undefined {
  const member = memberAt(value, ...keys);
  return typeof member === "string" && member !== "" ? member : undefined;
}

export function listAt(value: Json | undefined, ...keys: string[]): readonly Json[] {
  const member = memberAt(value, ...keys);
  return Array.isArray(member) ? member : [];
}

/** A line of a transcript, or of `claude --output-format stream-json`. A resumed conversation repeats earlier lines. */
export function inTranscript(line: JsonObject): Found[] | undefined {
  const session = textAt(line, "sessionId") ?? textAt(line, "session_id");
  const isOwn = session !== undefined || ["uuid", "leafUuid", "messageId"].some((key) => Object.hasOwn(line, key));
  if (typeof line.type !== "string" || !isOwn) return undefined;
  const about = { session, time: line.timestamp, cwd: line.cwd };
  return inMessage(line.message, about).map((found) => ({ ...found, isUnique: true }));
}

export function inHookPayload(event: JsonObject, hasProposals: boolean): Found[] | undefined {
  const name = textAt(event, "hook_event_name");
  if (name === undefined) return undefined;
  const id = textAt(event, "tool_use_id");
  const { session_id: session, tool_name: tool, tool_input: args, cwd } = event;
  const call: Found = { type: "call", id, isUnique: true, fields: { session, tool, arguments: args, cwd } };
  if (name === "PreToolUse") return [call];
  if (name !== "PostToolUse" && name !== "PostToolUseFailure") return [];
  // Some people save only what comes after a call, and older versions gave no id by which to tell a copy.
  return [...(id === undefined && hasProposals ? [] : [call]), { type: "result", id, outcome: outcomeOf(event) }];
}

const ITEM_TYPES = /^(function_call|function_call_output|reasoning|message|tool_use|tool_result)$/;

export function isMessage(value: Json): boolean {
  return textAt(value, "role") !== undefined || ITEM_TYPES.test(textAt(value, "type") ?? "");
}

/** A request, a response or a line of a training file, of OpenAI's two APIs or of Anthropic's. */
export function messagesOf(value: JsonObject): readonly Json[] | undefined {
  const lists = ["messages", "input", "output", "choices"].filter((key) => Array.isArray(value[key]));
  const messages = lists.flatMap((key) =>
    key === "choices" ? [memberAt(listAt(value, key)[0], "message") ?? null] : listAt(value, key),
  );
  return messages.some(isMessage) ? messages : undefined;
}

/** What Claude Code tells the model of a call that its user turned down. */
const TURNED_DOWN = /^The user doesn't want to (proceed with this tool use|take this action)/;

export function inMessage(message: Json | undefined, about: FoundCall["fields"]): Found[] {
  const call = (id: string | undefined, of: Json | undefined, key: string): Found => {
    const fields = { ...about, tool: memberAt(of, "name"), arguments: memberAt(of, key) };
    return { type: "call", id, fields };
  };
  const calls = [...listAt(message, "tool_calls"), { function: memberAt(message, "function_call") ?? null }]
    .filter((each) => isJsonObject(memberAt(each, "function")))
    .map((each) => call(textAt(each, "id"), memberAt(each, "function"), "arguments"));

  const blocks = [message, ...listAt(message, "content")].flatMap((block): Found | [] => {
    switch (textAt(block, "type")) {
      case "function_call":
        return call(textAt(block, "call_id"), block, "arguments");
      case "tool_use":
        return call(textAt(block, "id"), block, "input");
      case "tool_result": {
        const hasFailed = memberAt(block, "is_error") === true;
        const said = textAt(block, "content") ?? textAt(listAt(block, "content")[0], "text") ?? "";
        const answer = hasFailed && TURNED_DOWN.test(said) ? "rejected" : undefined;
        return {
          type: "result",
          id: textAt(block, "tool_use_id"),
          outcome: hasFailed ? "failed" : "succeeded",
          answer,
        };
      }
      default:
        return [];
    }
  });
  return [...calls, ...blocks];
}
