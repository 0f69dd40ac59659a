/**
 * Writers for values that may be megabytes long. While a text is put together from many small parts, it takes many
 * times its final size. These hand it over as it grows, so that the parts are garbage while they are still young.
 */
import { JSON_LIMITS } from "../../../schemas/json.ts";
import { canonicalJson, isPlain, writeJson } from "./write.ts";

const PARTS_IN_A_PIECE = 4096;
const CHARACTERS_IN_A_PIECE = 32 * 1024;

/** Takes the next piece of a text. None ends within a surrogate pair. */
export type Sink = (piece: string) => void;

/** Gives `sink` what `canonicalJson` would return, in pieces. */
export function streamCanonicalJson(value: unknown, sink: Sink): void {
  stream(value, "canonical", sink);
}

/** Returns what `writeJson` would. */
export function writeLongJson(value: unknown): string {
  const pieces: string[] = [];
  stream(value, "own order", (piece) => pieces.push(piece));
  return pieces.join("");
}

function stream(whole: unknown, form: "canonical" | "own order", sink: Sink): void {
  const write = form === "canonical" ? canonicalJson : writeJson;
  // Joined, not added up: a sum of strings is kept as a tree of its parts.
  let parts: string[] = [];
  const flush = (): void => {
    sink(parts.join(""));
    parts = [];
  };
  const add = (value: unknown, depth: number): void => {
    if (parts.length >= PARTS_IN_A_PIECE) flush();
    if (typeof value === "string" && value.length > CHARACTERS_IN_A_PIECE) {
      parts.push('"');
      flush();
      for (const slice of slicesOf(value)) sink(write(slice).slice(1, -1));
      parts.push('"');
    } else if (typeof value !== "object" || value === null || depth > JSON_LIMITS.json_depth) {
      // Whatever is out of the ordinary, a cycle for one, is left for `write` to refuse.
      parts.push(write(value));
    } else if (Array.isArray(value)) {
      parts.push("[");
      for (let at = 0; at < value.length; at++) {
        if (at > 0) parts.push(",");
        add(value[at], depth + 1);
      }
      parts.push("]");
    } else if (isPlain(value)) {
      let comma = "";
      parts.push("{");
      for (const key of form === "canonical" ? Object.keys(value).sort() : Object.keys(value)) {
        if (value[key] === undefined) continue;
        parts.push(comma, write(key), ":");
        add(value[key], depth + 1);
        comma = ",";
      }
      parts.push("}");
    } else {
      parts.push(write(value));
    }
  };
  add(whole, 0);
  flush();
}

function* slicesOf(text: string): Iterable<string> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + CHARACTERS_IN_A_PIECE;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield text.slice(start, end);
  }
}
