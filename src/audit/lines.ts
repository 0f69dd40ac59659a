import { concatBytes } from "@noble/hashes/utils.js";

/** A file's bytes, as they arrive. */
export type Bytes = ReadableStream<Uint8Array> | AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Lines count from 1. */
export interface Line {
  readonly line: number;
  readonly text: string;
}

/** Words what is wrong with a line, in the terms of the file's reader. */
type Unreadable = (line: number, cause: "length" | "encoding") => Error;

const LF = 0x0a;
const CR = 0x0d;

const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The lines of UTF-8 text, with any line endings and no byte order mark. It holds one line of at most `limit` bytes.
 * Each is decoded by itself, so a part of one that is kept does not keep its whole chunk alive.
 */
export async function* splitLines(bytes: Bytes, limit: number, unreadable: Unreadable): AsyncGenerator<Line> {
  let held = new Uint8Array();
  let length = 0;
  let line = 1;
  let endedInCr = false;

  const hold = (piece: Uint8Array) => {
    const needed = length + piece.length;
    if (needed > limit) throw unreadable(line, "length");
    if (needed > held.length) held = concatBytes(held, new Uint8Array(needed));
    held.set(piece, length);
    length = needed;
  };
  const release = (): Line => {
    const text = decode(held.subarray(0, length));
    if (text === undefined) throw unreadable(line, "encoding");
    length = 0;
    return { line: line++, text };
  };

  for await (const chunk of chunksOf(bytes)) {
    let start = 0;
    for (const end of [...offsetsOf(LF, chunk), ...offsetsOf(CR, chunk)].sort((a, b) => a - b)) {
      hold(chunk.subarray(start, end));
      const completesCrLf = endedInCr && length === 0 && chunk[end] === LF;
      if (!completesCrLf) yield release();
      endedInCr = chunk[end] === CR;
      start = end + 1;
    }
    hold(chunk.subarray(start));
  }
  yield release();
}

/** The lines of a short text that are not blank, without the space or byte order mark around them. */
export function filledLines(text: string): string[] {
  return text.split(/[\r\n]+/).flatMap((line) => line.trim() || []);
}

/** Whether a line of an export is an entry, and not a header. */
export function isEntry(text: string): boolean {
  return text.startsWith('{"index":');
}

/** How a record's line starts. The record's own text follows, and a closing brace. */
export const RECORD_START = '{"record":';

/** Whether a line of an export is a record or a release. No checkpoint signs these: events have their digests. */
export function isAttachment(text: string): boolean {
  return text.startsWith(RECORD_START) || text.startsWith('{"release":');
}

function decode(bytes: Uint8Array): string | undefined {
  try {
    const text = utf8.decode(bytes);
    // Without a byte order mark, UTF-16 would pass for UTF-8 with a NUL beside each letter.
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

function* offsetsOf(byte: number, chunk: Uint8Array): Generator<number> {
  for (let at = chunk.indexOf(byte); at >= 0; at = chunk.indexOf(byte, at + 1)) yield at;
}

/** Not every browser can iterate over a stream. */
async function* chunksOf(bytes: Bytes): AsyncGenerator<Uint8Array> {
  if (!("getReader" in bytes)) return yield* bytes;
  const reader = bytes.getReader();
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    await reader.cancel();
  }
}
