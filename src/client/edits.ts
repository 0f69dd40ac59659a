/** Makes an approver's changes to a call's arguments. The result permits nothing: the service decides it afresh. */
import type { Edit } from "../../schemas/edits.ts";
import type { Json, JsonObject } from "../../schemas/json.ts";
import { writeJson } from "../lang/json/write.ts";
import { readJson } from "./json.ts";

/** The service's limit `edits`. */
export const MOST_EDITS = 8;

/** The text of the arguments, with the edit made. */
export function applyEdit(text: string, { changes }: Edit): string {
  let args: Json | undefined = readJson(text);
  for (const { path, value } of changes) args = withValue(args, path.split("/").slice(1), value);
  return writeJson(args);
}

/** Copies and never assigns, so that `__proto__` is a key like any other. The writer leaves out an undefined member. */
function withValue(parent: Json | undefined, [token, ...rest]: string[], value: Json | undefined): Json | undefined {
  if (token === undefined) return value;
  const key = token.replaceAll("~1", "/").replaceAll("~0", "~");
  const member = withValue((parent as JsonObject)[key], rest, value) as Json;
  return Array.isArray(parent) ? parent.with(+key, member) : { ...(parent as JsonObject), [key]: member };
}
