/** The lines of an export: headers and entries. */
import type * as v from "valibot";
import { EventEnvelope, LogEntry, type StoredEvent } from "../../schemas/audit.ts";
import { EXPORT_FORMAT, ExportHeader } from "../../schemas/logs.ts";
import { isDropped, writeDropped } from "../core/audit/entry.ts";
import { type ReadEvent, readEvent } from "../core/audit/stored.ts";
import { digestText } from "../core/digest.ts";
import { readFormat } from "../core/format.ts";
import { parseJson } from "../lang/json/parse.ts";
import { canonicalJson } from "../lang/json/write.ts";
import { BOUNDS } from "./bounds.ts";
import { type FaultCode, Halt } from "./faults.ts";
import { type Bytes, isEntry, type Line, splitLines } from "./lines.ts";
import { type Note, readNote } from "./notes.ts";

export interface Entry extends ReadEvent {
  readonly hash: string;
}

interface DroppedEntry {
  readonly hash: string;
  readonly event?: undefined;
}

interface Header {
  readonly note: Note;
  /** The keys that it says signed the note. Nothing vouches for this list. */
  readonly keys: readonly string[];
}

/** What `writeEntry` puts in front of an event's members. */
const FRONT = /^\{"index":(0|[1-9]\d{0,14}),"hash":"([\w-]{43})",/;

const NOT_UTF8 =
  "This is not UTF-8 text. It may be compressed, damaged or another kind of file, or UTF-16, as Windows PowerShell's > writes.";

export function readLines(bytes: Bytes): AsyncGenerator<Line> {
  return splitLines(bytes, BOUNDS.line_bytes, (line, cause) => {
    const message = cause === "length" ? `The line is longer than ${BOUNDS.line_bytes} bytes.` : NOT_UTF8;
    return new Halt("invalid_line", message, { line });
  });
}

export function isHeader(text: string): boolean {
  return !isEntry(text) && text.includes(`"${EXPORT_FORMAT}"`);
}

export function readHeader(text: string): Header {
  const parsed = parseJson(text);
  if (!parsed.ok || !isHeader(text)) {
    const message = "This is not a log's header, as `countersign audit export` writes it on one line.";
    throw new Halt("invalid_header", message);
  }
  const { tenant, log, checkpoint, keys } = readOrHalt(ExportHeader, parsed.value, "invalid_header", "header");
  const note = readNote(checkpoint);
  if (note.claim.tenant === tenant && note.claim.log === log) return { note, keys };
  throw new Halt("wrong_origin", "The header names another tenant or log than its checkpoint does.");
}

/**
 * Reads the entry that belongs at `index`. Its text must be the very one that was hashed, and that the one canonical
 * form of an event, so that no reader can take it to say anything else.
 */
export function readEntry(text: string, index: number, digest = digestText): Entry | DroppedEntry {
  const [front, statedIndex, statedHash = ""] = FRONT.exec(text) ?? [];
  if (!front) throw new Halt("invalid_entry", "The line does not start with an index and a hash, as exported.");
  if (Number(statedIndex) !== index) {
    const message = `Entry ${statedIndex} stands where entry ${index} belongs. One was removed, added or moved.`;
    throw new Halt("wrong_index", message);
  }
  if (isDropped(text) && text === writeDropped(index, statedHash)) return { hash: statedHash };
  const line = `{${text.slice(front.length)}`;
  const hash = digest(line);
  if (hash !== statedHash) {
    throw new Halt("wrong_hash", "The entry does not match its hash. It was changed or cut short.");
  }
  const read = checkEvent(parseCanonical(line), "invalid_entry");
  // A reader of the entry would take such a field for the log's own.
  const reserved = Object.keys(LogEntry.entries).find((name) => name in read.event);
  if (reserved) throw new Halt("invalid_entry", `The event has a second ${reserved}, beside its entry's.`);
  return { ...read, hash };
}

function parseCanonical(line: string): unknown {
  try {
    const value: unknown = JSON.parse(line);
    if (canonicalJson(value) === line) return value;
  } catch (error) {
    // It is not JSON, or has a value with no canonical form.
    if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
  }
  throw new Halt("invalid_entry", "The event is not JSON in its canonical form.");
}

/** Accepts an event of this version or a later one. Of an unknown type, it asks only for what chains it. */
export function checkEvent(stored: unknown, code: FaultCode): ReadEvent {
  readOrHalt(EventEnvelope, stored, code, "event");
  const read = readEvent(stored as StoredEvent);
  const [malformed] = read.malformed;
  if (read.isKnownType && malformed) throw new Halt(code, `The event's ${malformed} is not in that field's format.`);
  return read;
}

export function readOrHalt<S extends v.GenericSchema>(format: S, value: unknown, code: FaultCode, what: string) {
  const read = readFormat(format, value);
  if (read.ok) return read.value;
  const [{ path, message }] = read.errors;
  throw new Halt(code, `The ${what}${path && `'s ${path}`} ${message}`);
}
