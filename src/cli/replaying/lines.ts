import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { splitLines } from "../../audit/lines.ts";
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

const UNREADABLE = {
  length: `The line ${pastLimit("call_body_bytes")}. Each call needs a line of its own.`,
  encoding: "This is not UTF-8 text. Save the file as UTF-8.",
};

/** The lines of a file of calls, each with its place. */
export async function* readLines(file: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Place & { text: string }> {
  const lines = splitLines(
    bytes,
    LIMITS.call_body_bytes,
    (line, cause) => new FaultyLine({ file, line }, UNREADABLE[cause]),
  );
  for await (const line of lines) yield { file, ...line };
}
