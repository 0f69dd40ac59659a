/** The quick way to read the texts that need none of the strict parser's care, which are nearly all. */
import { JSON_LIMITS, type Json, type JsonObject } from "../../../schemas/json.ts";

/** Too short to hold too many values, or to take much memory before anything has been checked. */
const LONGEST = 32 * 1024;

const ESCAPED_SURROGATE = /\\u[dD]/;

/** What the native parser makes of a text, if that is certain to be what the strict one would. It refuses nothing. */
export function parseOrdinary(text: string): Json | undefined {
  if (text.length > LONGEST || !text.isWellFormed() || ESCAPED_SURROGATE.test(text)) return undefined;
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  // Of a key that is repeated only one is kept, so the value then has fewer strings than the text.
  return stringsOfValue(value, 0) === stringsOfText(text) ? value : undefined;
}

/** Counts keys and strings. It is NaN if the value is too deep, or has a number that may have been rounded. */
function stringsOfValue(value: Json, depth: number): number {
  if (typeof value === "string") return 1;
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? 0 : NaN;
  if (typeof value !== "object" || value === null) return 0;
  if (depth === JSON_LIMITS.json_depth) return NaN;
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += stringsOfValue(item, depth + 1);
  else for (const key of Object.keys(value)) count += 1 + stringsOfValue((value as JsonObject)[key] as Json, depth + 1);
  return count;
}

/** Counts the keys and strings of a text that is JSON. */
function stringsOfText(text: string): number {
  let quotes = 0;
  for (let at = text.indexOf('"'); at >= 0; at = text.indexOf('"', at + 1)) {
    let start = at;
    while (start > 0 && text[start - 1] === "\\") start--;
    // An odd number of backslashes escapes it.
    if ((at - start) % 2 === 0) quotes++;
  }
  return quotes / 2;
}
