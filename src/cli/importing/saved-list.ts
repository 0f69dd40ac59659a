import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import { Failure } from "../command.ts";
import { readText } from "../configuration/text.ts";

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

/** Reads a saved `tools/list`: its result, the whole JSON-RPC response, or the bare array. */
export function readSavedList(file: string): ToolList {
  const saved = readJson(file);
  const result = isJsonObject(saved) && saved.tools === undefined ? saved.result : saved;
  const { tools, nextCursor } = isJsonObject(result) ? result : { tools: result, nextCursor: undefined };
  if (Array.isArray(tools)) {
    const notes = nextCursor ? [`${file} is one page of a longer list. The later pages' tools are not in it.`] : [];
    return { entries: tools, notes };
  }
  if (isJsonObject(saved) && saved.error) throw invalid(`${file} holds an error: ${writeJson(saved.error)}`);
  throw invalid(`${file} has no list of tools. Give {"tools": [...]}, a JSON-RPC response with that, or an array.`);
}

function readJson(file: string): Json {
  const text = readText(file, TOOL_LIST);
  const parsed = parseJson(text);
  if (parsed.ok) return parsed.value;
  const lines = text.slice(0, parsed.error.offset).split(/\r\n?|\n/);
  throw invalid(`${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: Not valid JSON. ${parsed.error.message}`);
}

function invalid(message: string): Failure {
  return new Failure(TOOL_LIST.code, message);
}
