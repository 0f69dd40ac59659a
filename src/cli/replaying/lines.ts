import { isUtf8 } from "node:buffer";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { Failure } from "../command.ts";

/** Where something is written. Lines count from 1. */
export interface Place {
  readonly file: string;
  readonly line: number;
}

/** A line that cannot be replayed. It ends the replay, since each later decision may turn on the ones before. */
export class FaultyLine extends Failure {
  constructor({ file, line }: Place, message: string) {
    super("invalid_calls", `${file}:${line}: ${message}`, { details: { file, line } });
  }
}

/** A CR that ends a chunk may be half of a CRLF, so it waits for the next chunk. */
const LINE_BREAK = /\r\n|\n|\r(?!$)/;

/** The lines of UTF-8 text, with no byte order mark. Unlike `readline`, it holds no more than one bounded line. */
export async function* readLines(file: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Place & { text: string }> {
  const decoder = new TextDecoder();
  let line = 1;
  const bounded = (raw: string) => {
    if (raw.length <= LIMITS.call_body_bytes) return raw;
    throw new FaultyLine(
      { file, line },
      `The line ${pastLimit("call_body_bytes")}. Each call needs a line of its own.`,
    );
  };
  const decoded = (raw: string) => {
    const encoded = Buffer.from(bounded(raw), "latin1");
    if (!isUtf8(encoded)) throw new FaultyLine({ file, line }, "This is not UTF-8 text. Save the file as UTF-8.");
    return { file, line: line++, text: decoder.decode(encoded) };
  };

  // Latin-1 keeps one character for each byte, so lines are split and measured before they are decoded.
  let unfinished = "";
  for await (const chunk of bytes) {
    const lines = (unfinished + chunk.toString("latin1")).split(LINE_BREAK);
    unfinished = lines.pop() ?? "";
    for (const raw of lines) yield decoded(raw);
    bounded(unfinished);
  }
  yield decoded(unfinished);
}
