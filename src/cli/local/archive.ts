/** A backup's file: a gzipped tar of a header, a data folder's files, and their SHA-256 sums. */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { constants, createGunzip, createGzip } from "node:zlib";
import { extract, pack } from "tar-stream";
import * as v from "valibot";
import { Timestamp } from "../../../schemas/primitives.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { Failure, failedWith, reasonOf } from "../command.ts";
import { word } from "../terminal.ts";
import { KEY_FILES } from "./data-folder.ts";

const FORMAT = 1;
const HEADER = "countersign-backup.json";
const HEADER_BYTES = 4096;
const SUMS = "SHA256SUMS";
const Header = v.object({ format: v.literal(FORMAT), taken_at: Timestamp });

/** No part of such a path starts with a dot, so none leads out of the folder. */
const STATE_FILE = /^state(\/\w[\w.-]{0,199}){1,6}$/;

/** Passes chunks on, and at their end adds a line for them to `sums`, as `sha256sum` writes it. */
async function* summed(chunks: AsyncIterable<unknown> | Iterable<unknown>, name: string, sums: string[]) {
  const hash = createHash("sha256");
  for await (const chunk of chunks) {
    hash.update(chunk as Buffer);
    yield chunk;
  }
  sums.push(`${hash.digest("hex")}  ${name}\n`);
}

/** Writes a new private file. `files` gives each one's path in the data folder, and where to read it. */
export async function writeArchive(
  file: string,
  takenAt: Date,
  files: AsyncIterable<{ path: string; source: string }>,
): Promise<void> {
  const tar = pack();
  const sums: string[] = [];
  const add = (name: string, size: number, chunks: Readable | Buffer[]) => {
    const entry = tar.entry({ name, size, mode: 0o600, mtime: takenAt });
    return pipeline(summed(chunks, name, sums), entry as unknown as Writable);
  };
  const addText = (name: string, content: string) => add(name, Buffer.byteLength(content), [Buffer.from(content)]);
  const fill = async () => {
    await addText(HEADER, JSON.stringify({ format: FORMAT, taken_at: takenAt }));
    for await (const { path, source } of files) await add(path, statSync(source).size, createReadStream(source));
    await addText(SUMS, sums.join(""));
    tar.finalize();
  };

  const written = pipeline(
    Readable.from(tar as unknown as AsyncIterable<Buffer>),
    createGzip({ level: constants.Z_BEST_SPEED }),
    createWriteStream(file, { flags: "wx", mode: 0o600, flush: true }),
  );
  // Whichever fails first ends the other, which must be over before the caller removes their files.
  const filled = fill().catch((error: Error) => tar.destroy(error));
  await written.finally(() => filled);
}

/**
 * Unpacks a backup into an empty folder, and returns when it was taken. What it wrote is sound only if it returns.
 *
 * @throws Failure if the file is cut, altered or no backup.
 */
export async function readArchive(file: string, target: string): Promise<string> {
  const refused = (cause: string) => new Failure("bad_backup", `${file} ${cause} Nothing was restored.`);
  const foreign = refused("is not a backup that `countersign backup` made.");
  const [input, tar, gunzip, sums] = [createReadStream(file), extract(), createGunzip(), [] as string[]];
  const reading = pipeline(input, gunzip, tar as unknown as Writable);
  // The loop below gets the same error.
  reading.catch(() => {});

  let takenAt: string | undefined;
  let isWhole = false;
  try {
    for await (const entry of tar) {
      const { name, size, type } = entry.header;
      const chunks = entry as unknown as AsyncIterable<Buffer>;
      if (takenAt === undefined) {
        if (name !== HEADER || size > HEADER_BYTES) throw foreign;
        const parsed = parseJson(await text(summed(chunks, name, sums)));
        const header = parsed.ok ? parsed.value : undefined;
        if (Object(header).format > FORMAT) throw refused("was made by a later version of Countersign. Use that one.");
        if (!v.is(Header, header)) throw foreign;
        takenAt = header.taken_at;
      } else if (isWhole || type !== "file" || !(name === SUMS || KEY_FILES.includes(name) || STATE_FILE.test(name))) {
        throw refused(`holds ${word(name)}, which is no file of a data folder.`);
      } else if (name === SUMS) {
        const expected = sums.join("");
        isWhole = size === expected.length && (await text(chunks)) === expected;
        if (!isWhole) throw refused("was altered: its files do not match their checksums.");
      } else {
        const path = join(target, name);
        mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
        await pipeline(summed(chunks, name, sums), createWriteStream(path, { flags: "wx", mode: 0o600, flush: true }));
      }
    }
    await reading;
  } catch (error) {
    // A system call's failure, such as a full disk, is not the file's. One path given twice is.
    if (error instanceof Failure || (Object(error).syscall && !failedWith(error, "EEXIST", "ENOTDIR"))) throw error;
    const isForeign = takenAt === undefined && /header/.test(reasonOf(error));
    throw isForeign ? foreign : refused(`is cut short or damaged: ${reasonOf(error)}.`);
  }
  if (takenAt === undefined) throw foreign;
  if (!isWhole) throw refused("is cut short: it has no checksums.");
  if (gunzip.bytesWritten !== input.bytesRead) throw refused("was altered: it goes on after its end.");
  return takenAt;
}
