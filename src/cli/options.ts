import type { GenericSchema, InferOutput } from "valibot";
import { fromPointer } from "../../schemas/json.ts";
import { readFormat } from "../core/format.ts";
import { parseJson } from "../lang/json/parse.ts";
import { WrongUse } from "./command.ts";

/** One field of a request: what the user calls it, what they gave, and whether that is JSON text. */
type Given = readonly [option: string, value: unknown, form?: "json"];

/**
 * Builds a request from a command's options and checks it as the service will, so that a fault is told in the words of
 * the command line.
 *
 * @throws WrongUse, such as "--principal is required for an approver key."
 */
export function readOptions<Format extends GenericSchema>(
  format: Format,
  fields: Readonly<Record<string, Given>>,
): InferOutput<Format> {
  const present = Object.entries(fields).filter(([, [, value]]) => value !== undefined);
  const read = readFormat(format, Object.fromEntries(present.map(([field, given]) => [field, decode(given)])));
  if (read.ok) return read.value;

  const [{ path, message }] = read.errors;
  const [field = "", ...within] = fromPointer(path);
  const [option = "The request", , form] = fields[field] ?? [];
  throw new WrongUse([option, ...(form === "json" ? within : []), message].join(" "));
}

function decode([option, value, form]: Given): unknown {
  if (form !== "json") return value;
  const parsed = parseJson(String(value));
  if (!parsed.ok) throw new WrongUse(`${option} must be JSON. ${parsed.error.message}`);
  return parsed.value;
}
