/** An export that goes on from where it was cut. It goes by index, since an entry's line gets shorter when it is dropped. */
import { createReadStream, existsSync } from "node:fs";
import { open, rename, stat, writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { EXPORT_FORMAT } from "../../schemas/logs.ts";
import { readHeader, readLines } from "../audit/entries.ts";
import { Halt } from "../audit/faults.ts";
import { isAttachment } from "../audit/lines.ts";
import type { Checkpoint } from "../audit/notes.ts";
import { type Countersign, CountersignError } from "../client/index.ts";
import { placeOf } from "../core/audit/logs.ts";
import { Failure, WrongUse } from "./command.ts";
import { isOutage } from "./service.ts";
import { printError } from "./terminal.ts";

const LF = 0x0a;
const CHARACTERS_PER_WRITE = 64 * 1024;
/** The waits between tries. They start over once a try has brought a line. */
const WAITS_MS = [0, 500, 1000, 2000, 4000, 8000, 16_000, 30_000];

/** How far an export has come. */
export class ExportProgress {
  /** The size of each log that it has begun. */
  readonly sizes = new Map<string, number>();
  /** The last of those logs, and the index that comes next in it. */
  header: string | undefined;
  checkpoint: Checkpoint | undefined;
  index = 0;
  lines = 0;

  get isWithinLog(): boolean {
    return this.index < (this.checkpoint?.size ?? 0);
  }

  begin(header: string): void {
    this.header = header;
    this.checkpoint = readHeader(header).note.claim;
    this.sizes.set(this.checkpoint.log, this.checkpoint.size);
  }

  /** @throws Halt unless the line is the next. The verifier checks what it says. */
  add(line: string): void {
    if (!this.isWithinLog) {
      const { log } = readHeader(line).note.claim;
      if (this.sizes.has(log)) throw new Halt("invalid_header", `Log ${log} comes twice.`);
      this.begin(line);
      this.index = 0;
    } else if (line.startsWith(`{"index":${this.index},`)) this.index++;
    else throw new Halt("wrong_index", `Entry ${this.index} of log ${this.checkpoint?.log} is not where it belongs.`);
    this.lines++;
  }
}

/** The lines that end in a line feed. What follows the last one was cut, perhaps within a character. */
async function* wholeLines(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  async function* ended() {
    let held: Uint8Array[] = [];
    for await (const chunk of bytes) {
      const end = chunk.lastIndexOf(LF) + 1;
      if (end > 0) yield* [...held, chunk.subarray(0, end)];
      held = [...(end > 0 ? [] : held), chunk.subarray(end)];
    }
  }
  for await (const line of readLines(ended())) if (line.text !== "") yield line.text;
}

/** Reads a file that may hold the start of an export, and takes off its end whatever follows the last whole entry. */
export async function reopenExport(file: string, asked: { log: string | undefined; records: boolean }) {
  const progress = new ExportProgress();
  if (!existsSync(file)) return progress;
  const unfit = (cause: string) => new WrongUse(`${file} cannot be continued, and is as it was. ${cause}`);
  const handle = await open(file, "r+");
  try {
    const start = Buffer.from(`{"format":"${EXPORT_FORMAT}"`);
    const { bytesRead, buffer } = await handle.read(Buffer.alloc(start.length), 0, start.length, 0);
    if (start.compare(buffer, 0, bytesRead, 0, bytesRead) !== 0) throw unfit("It does not start as an export does.");

    let kept = 0;
    let length = 0;
    for await (const line of wholeLines(createReadStream(file))) {
      length += Buffer.byteLength(line) + 1;
      if (isAttachment(line) && !asked.records) throw unfit("It was begun with --records.");
      // A record comes before its entry, and will come again with that.
      if (isAttachment(line)) continue;
      progress.add(line);
      kept = length;
    }
    const other = [...progress.sizes.keys()].find((id) => id !== (asked.log ?? id));
    if (other) throw unfit(`It holds log ${other}.`);
    // Lengths were counted for bare line feeds. With any other ending, or a blank line, one is left over.
    for await (const rest of createReadStream(file, { start: length }))
      if (rest.includes(LF)) throw unfit("Its line endings were changed.");
    await handle.truncate(kept);
    return progress;
  } catch (error) {
    throw error instanceof Halt ? unfit(error.message) : error;
  } finally {
    await handle.close();
  }
}

/**
 * Entries that were dropped since a file was cut verify only with the event that says so, which its checkpoint does not
 * reach. The log that was cut then gets its latest checkpoint, which holds for the entries in the file too.
 */
export async function renewCheckpoint(auditor: Countersign, file: string, progress: ExportProgress): Promise<void> {
  const { checkpoint, header } = progress;
  if (!checkpoint || !progress.isWithinLog) return;
  const { log, size } = checkpoint;
  const latest = (await auditor.listLogs()).items.find(({ id }) => id === log);
  if (!latest || latest.size <= size) return;
  const [dropping] = (await auditor.listEvents({ log, type: "log.dropped", order: "desc", limit: 1 })).items;
  // What a sealed log drops is recorded in a later part.
  if (!latest.sealed && (dropping?.index ?? 0) < size) return;

  const headerAt = async (size: number) => (await text(await auditor.exportLog({ log, size, from: size }))).trimEnd();
  if (!isDeepStrictEqual(readHeader(await headerAt(size)).note.claim, checkpoint)) return;
  const renewed = await headerAt(latest.size);
  progress.begin(renewed);
  async function* lines() {
    for await (const line of wholeLines(createReadStream(file))) yield line === header ? renewed : line;
  }
  const copy = `${file}.${process.pid}.tmp`;
  await writeFile(copy, joined(lines()), { flag: "wx", mode: (await stat(file)).mode, flush: true });
  await rename(copy, file);
}

/** Lines as text, in pieces that are worth a write. */
export async function* joined(lines: AsyncIterable<string>): AsyncGenerator<string> {
  let piece = "";
  for await (const line of lines) {
    piece += `${line}\n`;
    if (piece.length < CHARACTERS_PER_WRITE) continue;
    yield piece;
    piece = "";
  }
  yield piece;
}

/** The lines that an export lacks, of one log or of all. It asks again when a stream breaks. */
export async function* restOfExport(auditor: Countersign, only: string | undefined, progress: ExportProgress) {
  // A file's last log is asked for even if it is whole, to learn that this service has the same.
  let isChecked = progress.checkpoint === undefined;
  let hasAnswered = false;

  async function* linesOf(log: string | undefined, resumed?: Checkpoint) {
    const before = progress.lines;
    const bytes = await auditor.exportLog({ log, size: resumed?.size, from: resumed && progress.index });
    hasAnswered = true;
    const lines = wholeLines(bytes);
    if (resumed) {
      const { value: header } = await lines.next();
      if (header === undefined) throw new EndedEarly();
      if (!isDeepStrictEqual(readHeader(header).note.claim, resumed))
        throw new Halt("wrong_origin", `The service has another log ${log} than the one that was begun.`);
      isChecked = true;
    }
    for await (const line of lines) {
      progress.add(line);
      yield line;
    }
    if (progress.isWithinLog || (!resumed && progress.lines === before)) throw new EndedEarly();
  }

  for (let fruitless = 0; ; ) {
    const { checkpoint, lines } = progress;
    try {
      if (!checkpoint) yield* linesOf(only);
      else if (progress.isWithinLog || !isChecked) yield* linesOf(checkpoint.log, checkpoint);
      else {
        const next = only === undefined ? await nextLog(auditor, progress.sizes) : undefined;
        if (next === undefined) return;
        yield* linesOf(next);
      }
    } catch (error) {
      if (error instanceof Halt) throw cut(`${error.message} Discard it, and export again.`);
      const isRefused = error instanceof CountersignError && !isOutage(error);
      if (!hasAnswered && !(isRefused && checkpoint)) throw error;
      if (isRefused) throw cut(`The service will not go on with it. ${error.message}`);

      fruitless = progress.lines > lines ? 0 : fruitless;
      const wait = WAITS_MS[fruitless++];
      if (wait === undefined) throw cut("The connection was lost. Go on later with --resume FILE.");
      if (fruitless === 1) printError("The export was cut off. Going on from where it stopped.");
      await sleep(wait);
    }
  }
}

/** A log's next part belongs to the export only if that has all of the log, up to its seal. */
async function nextLog(auditor: Countersign, sizes: ReadonlyMap<string, number>): Promise<string | undefined> {
  const { items } = await auditor.listLogs();
  const isDue = (id: string, at: number) => {
    const before = items[at - 1];
    return !sizes.has(id) && (placeOf(id).part === 0 || (before && sizes.get(before.id) === before.size));
  };
  return items.map(({ id }) => id).find(isDue);
}

/** A stream that was cut can end as a whole one does. */
class EndedEarly extends Error {
  override readonly name = "EndedEarly";
}

function cut(cause: string): Failure {
  return new Failure("export_cut", `The export is not whole. ${cause}`);
}
