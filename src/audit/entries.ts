/** The lines of an export: headers and entries. */
import { StoredEvent } from "../../schemas/audit.ts";
import { EXPORT_FORMAT, ExportHeader } from "../../schemas/logs.ts";
import { digestText } from "../core/digest.ts";
import { type FormatError, readFormat } from "../core/format.ts";
import { parseJson } from "../lang/json/parse.ts";
import { canonicalJson } from "../lang/json/write.ts";
import { BOUNDS } from "./bounds.ts";
import { Halt } from "./faults.ts";
import { type Bytes, type Line, splitLines } from "./lines.ts";
import { type Note, readNote } from "./notes.ts";

export interface Entry {
  readonly event: StoredEvent;
  readonly hash: string;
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

export function isEntry(text: string): boolean {
  return text.startsWith('{"index":');
}

export function isHeader(text: string): boolean {
  return !isEntry(text) && text.includes(`"${EXPORT_FORMAT}"`);
}

export function readHeader(text: string): Header {
  const parsed = parseJson(text);
  if (!parsed.ok || !isHeader(text)) {
    throw new Halt(
      "invalid_header",
      "This is not a log's header, as `countersign audit export` writes it on one line.",
    );
  }
  const header = readFormat(ExportHeader, parsed.value);
  if (!header.ok) throw new Halt("invalid_header", inWords("header", header.errors[0]));

  const { tenant, log, checkpoint, keys } = header.value;
  const note = readNote(checkpoint);
  if (note.claim.tenant === tenant && note.claim.log === log) return { note, keys };
  throw new Halt("wrong_origin", "The header names another tenant or log than its checkpoint does.");
}

/**
 * Reads the entry that belongs at `index`. Its text must be the very one that was hashed, and that the one canonical
 * form of an event, so that no reader can take it to say anything else.
 */
export function readEntry(text: string, index: number, digest = digestText): Entry {
  const [front, statedIndex, statedHash] = FRONT.exec(text) ?? [];
  if (!front) throw new Halt("invalid_entry", "The line does not start with an index and a hash, as exported.");
  if (Number(statedIndex) !== index) {
    const message = `Entry ${statedIndex} stands where entry ${index} belongs. One was removed, added or moved.`;
    throw new Halt("wrong_index", message);
  }
  const line = `{${text.slice(front.length)}`;
  const hash = digest(line);
  if (hash !== statedHash) {
    throw new Halt("wrong_hash", "The entry does not match its hash. It was changed or cut short.");
  }
  return { event: readCanonical(line), hash };
}

function readCanonical(line: string): StoredEvent {
  try {
    const event = readFormat(StoredEvent, JSON.parse(line));
    if (!event.ok) throw new Halt("invalid_entry", inWords("event", event.errors[0]));
    if (canonicalJson(event.value) === line) return event.value;
  } catch (error) {
    // It is not JSON, or has a value with no canonical form.
    if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
  }
  throw new Halt("invalid_entry", "The event is not JSON in its canonical form.");
}

export function inWords(what: string, { path, message, unknownKey }: FormatError): string {
  const words = unknownKey === undefined ? message : "has a field that this version does not know.";
  return `The ${what}${path && `'s ${path}`} ${words}`;
}
