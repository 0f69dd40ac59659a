import { pipeline } from "node:stream/promises";
import { isHeader, readEntry, readHeader, readLines } from "../../audit/entries.ts";
import { Halt } from "../../audit/faults.ts";
import type { Bytes } from "../../audit/lines.ts";
import type { Countersign } from "../../client/index.ts";
import { Failure, failedWith } from "../command.ts";
import { print } from "../terminal.ts";

const CHARACTERS_PER_WRITE = 64 * 1024;

/** Prints an export. @throws Failure unless all of it arrived. */
export async function exportLogs(auditor: Countersign, log: string | undefined): Promise<void> {
  const due = log === undefined ? (await auditor.listLogs()).items.map(({ id }) => id) : [log];
  const lines = wholeExport(await auditor.exportLog({ log }), new Set(due));

  // A terminal is shown unseen characters spelled out. A file needs the bytes that were hashed.
  if (process.stdout.isTTY) {
    for await (const line of lines) print(line);
    return;
  }
  await pipeline(lines, joined, process.stdout, { end: false }).catch((error: unknown) => {
    if (!failedWith(error, "EPIPE")) throw error;
  });
}

/** A stream that was cut can end as a whole one does, so each log's entries are counted against its checkpoint. */
async function* wholeExport(bytes: Bytes, due: Set<string>): AsyncGenerator<string> {
  let [log, size, index] = ["", 0, 0];
  try {
    for await (const { text } of readLines(bytes)) {
      if (text === "") continue;
      if (index === size || isHeader(text)) {
        ({ log, size } = readHeader(text).note.claim);
        index = 0;
        due.add(log);
      } else if (++index === size) {
        readEntry(text, size - 1);
        due.delete(log);
      }
      yield text;
    }
  } catch (error) {
    throw cut(error instanceof Halt ? error.message : "The connection was lost.");
  }
  if (due.size > 0) throw cut(`It ended before the end of log ${[...due][0]}.`);
}

async function* joined(lines: AsyncIterable<string>): AsyncGenerator<string> {
  let text = "";
  for await (const line of lines) {
    text += `${line}\n`;
    if (text.length < CHARACTERS_PER_WRITE) continue;
    yield text;
    text = "";
  }
  yield text;
}

function cut(cause: string): Failure {
  return new Failure("export_cut", `The export is not whole. ${cause} Discard it, and export again.`);
}
