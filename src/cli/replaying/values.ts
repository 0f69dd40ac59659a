/** The JSON values of a file, which has one on each line, or else indents them over many. */
import type { Json } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { splitLines } from "../../audit/lines.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { Failure } from "../command.ts";

/** Where something is written. Lines count from 1. */
export interface FileLine {
  readonly file: string;
  readonly line: number;
}

/** A line that cannot be replayed. It ends the replay, since each later decision may depend on the ones before. */
export class FaultyLine extends Failure {
  constructor({ file, line }: FileLine, message: string) {
    super("invalid_calls", `${file}:${line}: ${message}`, { details: { file, line } });
  }
}

export interface Written {
  readonly place: FileLine;
  readonly value: Json;
  /** Present if the value is JSON, but not strictly so. A transcript may hold a tool's output that was cut anywhere. */
  readonly fault?: FaultyLine;
}

const UNREADABLE = {
  length: `The JSON value ${pastLimit("replay_value_bytes")}. Save it in smaller parts.`,
  encoding: "This is not UTF-8 text. Save the file as UTF-8.",
};

const BLANK_OR_COMMENT = /^\s*($|#|\/\/)/;

export async function* readValues(file: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Written> {
  const unreadable = (line: number, cause: keyof typeof UNREADABLE) =>
    new FaultyLine({ file, line }, UNREADABLE[cause]);
  let isIndented: boolean | undefined;
  let [held, length, depth] = [[] as string[], 0, 0];
  let place = { file, line: 1 };

  for await (const { line, text } of splitLines(bytes, LIMITS.replay_value_bytes, unreadable)) {
    const isBlank = BLANK_OR_COMMENT.test(text);
    if (held.length === 0) {
      if (isBlank) continue;
      place = { file, line };
    }
    isIndented ??= /[[{,]\s*$/.test(text.slice(-80));
    held.push(isBlank ? "" : text);
    length += text.length;
    if (length > LIMITS.replay_value_bytes) throw unreadable(place.line, "length");
    if (isIndented && !isBlank) depth += opened(text);
    if (depth > 0) continue;
    yield parse(place, held.join("\n"));
    [held, length, depth] = [[], 0, 0];
  }
  if (held.length > 0) yield parse(place, held.join("\n"));
}

/** How many more brackets a line opens than it closes. No string of JSON goes on to another line. */
function opened(line: string): number {
  let [depth, isQuoted] = [0, false];
  for (const [token] of line.matchAll(/\\.|["[\]{}]/g)) {
    if (token === '"') isQuoted = !isQuoted;
    else if (!isQuoted) depth += "[{".includes(token) ? 1 : -1;
  }
  return depth;
}

function parse(place: FileLine, text: string): Written {
  const parsed = parseJson(text);
  if (parsed.ok) return { place, value: parsed.value };
  const { code, message, offset } = parsed.error;
  const before = text.slice(0, offset).split("\n");
  const hint = offset >= text.length ? " The line ends early: a call must be whole on one line." : "";
  const fault = new FaultyLine(
    { ...place, line: place.line + before.length - 1 },
    `Not strict JSON, at column ${(before.at(-1)?.length ?? 0) + 1}. ${message}${text.includes("\n") ? "" : hint}`,
  );
  // Two parsers may differ on which of two keys counts.
  if (code === "syntax" || code === "duplicate_key") throw fault;
  try {
    return { place, value: JSON.parse(text), fault };
  } catch {
    throw fault;
  }
}
