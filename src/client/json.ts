import type { Json } from "../../schemas/json.ts";
import { fits64Bits, writeJson } from "../lang/json/write.ts";

/**
 * Reads JSON that the service wrote or has accepted, to the same value as the service's parser: an integer literal
 * beyond ±(2^53−1) that fits in 64 bits is a `bigint`. It leaves strictness to that parser, which a page need not load.
 *
 * @throws SyntaxError if the text is not JSON.
 */
export function readJson(text: string): Json {
  const value: Json = JSON.parse(text);
  if (!/\d{16}/.test(text)) return value;

  // Each large integer passes through `JSON.parse` as a string, under a mark that the text's author cannot know.
  const mark = randomId();
  let inString = false;
  const marked = text.replace(/\\.|"|[-\d][-+.\deE]*/g, (token) => {
    if (token === '"') inString = !inString;
    const isLarge = !inString && /^-?\d{16,20}$/.test(token) && !Number.isSafeInteger(+token);
    return isLarge && fits64Bits(BigInt(token)) ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, part: unknown) =>
    typeof part === "string" && part.startsWith(mark) ? BigInt(part.slice(mark.length)) : part,
  );
}

/** A call's arguments as they are sent. A model's own text is left as it is. */
export function argumentsText(args: object | string): string {
  return typeof args === "string" ? args : writeJson(args);
}

/** In UTF-16 code units. A shorter text fits in a request however much of it has to be escaped. */
const LONG_TEXT = 500_000;

/**
 * The member of a request that carries a call's arguments. Inside a string each quote and backslash is escaped again,
 * which can double the size. So a long text goes as a value, if that is written exactly as the text is.
 */
export function compactArguments(text: string): { arguments: Json } | { arguments_json: string } {
  try {
    const value = text.length > LONG_TEXT && readJson(text);
    if (value && writeJson(value) === text) return { arguments: value };
  } catch {
    // The service says what is wrong with the text.
  }
  return { arguments_json: text };
}

/** 128 random bits. `crypto.randomUUID` is missing from pages that are not served over HTTPS. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16).padStart(8, "0")).join("");
}
