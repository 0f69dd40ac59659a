import { randomBytes } from "node:crypto";
import { accessSync, constants, linkSync, lstatSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { beforeStopping } from "../before-stopping.ts";
import { Failure, failedWith, readArgs, textOptions, WrongUse } from "../command.ts";
import { writeArchive } from "../local/archive.ts";
import { DataFolder, KEY_FILES, stateFolder } from "../local/data-folder.ts";
import { flush, isBesideDatabase, isDatabase, rebuild } from "../local/databases.ts";
import { type Snapshot, takeSnapshot, withWorkFolder } from "../local/snapshot.ts";
import { markRestored, ORIGIN_FILE } from "../local/voiding.ts";
import { printResult } from "../terminal.ts";

export const help = `Usage: countersign backup FILE [--data DIR] [--force] [--json]

Writes the data folder of \`countersign serve\` to one file, as it stood at one moment. A server that
is running pauses briefly. Deleted data is left out. The file holds the secrets and keys, unencrypted.

Requests wait during the pause. One of 30 s fails the backup, so a log of gigabytes under heavy
writing may need a quieter hour. On Windows, stop the server first. The working copy, in
state/backup-work, needs the folder's size plus its largest file.

FILE is a gzipped tar of countersign-backup.json ({format: 1, taken_at}), the folder's files and
SHA256SUMS. It has mode 600, and appears whole or not at all. kill -9 may leave a .partial beside it.

  --data DIR  The data folder (default ${stateFolder("countersign")})
  --force     Replace FILE if it exists`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, { ...textOptions("data"), force: { type: "boolean" } }, 1);
  if (!positionals[0]) throw new WrongUse("Name the file to write.");
  const [file, folder] = [resolve(positionals[0]), new DataFolder(values.data)];
  folder.expectWhole();
  if (KEY_FILES.some((name) => file === join(folder.path, name)) || file.startsWith(folder.statePath + sep)) {
    throw new WrongUse(`${file} is part of the data folder. Name another file.`);
  }
  const existing = lstatSync(file, { throwIfNoEntry: false });
  if (existing && !existing.isFile()) throw new WrongUse(`${file} is not a plain file. Name one.`);
  if (existing && !values.force) throw exists(file);
  accessSync(dirname(file), constants.W_OK);

  const draft = `${file}.${randomBytes(4).toString("hex")}.partial`;
  const temporaryPaths = new Set([draft]);
  beforeStopping(async () => {
    for (const path of temporaryPaths) rmSync(path, { recursive: true, force: true });
  });
  const { takenAt, pausedMs } = await withWorkFolder(folder.statePath, async (work) => {
    temporaryPaths.add(work);
    try {
      const snapshot = await takeSnapshot(folder, work);
      await writeArchive(draft, snapshot.takenAt, filesOf(snapshot, work));
      return snapshot;
    } finally {
      // From here on the work folder may be another backup's.
      temporaryPaths.delete(work);
    }
  });
  publish(draft, file, values.force);
  await flush(dirname(file));

  const result = { file, taken_at: takenAt.toISOString(), bytes: statSync(file).size, paused_ms: pausedMs };
  printResult(values, result, [
    `Wrote ${file}: ${result.bytes.toLocaleString("en")} bytes, as of ${result.taken_at}.`,
    ...(pausedMs > 0 ? [`The server paused for ${pausedMs} ms.`] : []),
    "It holds the root key, the master secret and the tenant's keys, unencrypted. Keep it as you keep those.",
  ]);
}

/** Each database is rebuilt when its turn comes, and removed after it. */
async function* filesOf({ paths, takenAt }: Snapshot, work: string) {
  // The mark comes first, so that even a part of a backup that was unpacked by hand is voided before it is served.
  markRestored(work, takenAt.toISOString());
  for (const path of [ORIGIN_FILE, ...paths.filter((each) => !isBesideDatabase(each))]) {
    const copy = join(work, path);
    const source = isDatabase(path) ? await rebuild(copy, true) : copy;
    if (source) yield { path, source };
    for (const used of [copy, source ?? copy]) rmSync(used, { force: true });
  }
}

/** A link, unlike a rename, fails if the name has been taken meanwhile. Not every file system has links. */
function publish(draft: string, file: string, replaces = false): void {
  try {
    if (replaces) renameSync(draft, file);
    else linkSync(draft, file);
  } catch (error) {
    if (replaces) throw error;
    if (failedWith(error, "EEXIST") || lstatSync(file, { throwIfNoEntry: false })) throw exists(file);
    renameSync(draft, file);
  }
}

function exists(file: string): Failure {
  return new Failure("file_exists", `${file} exists. Name another file, or replace it with --force.`);
}
