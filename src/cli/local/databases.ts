/**
 * The objects' SQLite files, while no workerd has them open. workerd's SQLite has neither `secure_delete` nor
 * `auto_vacuum`: a deleted row stays in the `-wal` file, in free pages and within pages, and no file ever shrinks.
 */
import { closeSync, existsSync, openSync, readdirSync, rmSync, statSync, writeFileSync, writeSync } from "node:fs";
import { open, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Failure, reasonOf } from "../command.ts";
import { showProgress } from "../terminal.ts";

/** Rebuilt this many at a time, so that they wait for the disk together. */
const AT_ONCE = 32;

/** The files of the objects and of KV, as paths within `statePath`. */
export function stateFiles(statePath: string): string[] {
  const within = (folder: string): string[] =>
    readdirSync(join(statePath, folder), { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? within(`${folder}/${entry.name}`) : `${folder}/${entry.name}`,
    );
  return ["objects", "kv"].filter((folder) => existsSync(join(statePath, folder))).flatMap(within);
}

export function isDatabase(path: string): boolean {
  return path.endsWith(".sqlite");
}

/** Whether this is a database's log or index, or what an interrupted `rebuild` left. */
export function isBesideDatabase(path: string): boolean {
  return /\.sqlite[-.]/.test(path);
}

/**
 * Writes the live rows of a database to a new file, and returns its path. Returns nothing for an object that stores
 * nothing: it was only asked about, or has called `deleteAll()`. Either way `file` no longer has a `-wal`.
 *
 * @param isCopy Whether nothing is lost if `file` is.
 */
export async function rebuild(file: string, isCopy: boolean): Promise<string | undefined> {
  const { default: sqlite } = await import("node-sqlite3-wasm");
  const draft = `${file}.new`;
  // The library locks a file by making a folder, which a kill leaves behind.
  for (const stale of [`${file}.lock`, draft, `${draft}.lock`, `${draft}-journal`]) {
    rmSync(stale, { recursive: true, force: true });
  }

  const database = new sqlite.Database(file, { fileMustExist: true });
  try {
    // It has no shared memory, without which SQLite reads a `-wal` only in this mode.
    database.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = ${isCopy ? "OFF" : "FULL"}`);
    database.exec("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA synchronous = OFF");
    if (!database.get("SELECT 1 FROM sqlite_master WHERE name != '_cf_METADATA'")) return undefined;
    database.run("VACUUM INTO ?", draft);
    markAsWal(draft);
    return draft;
  } catch (error) {
    rmSync(draft, { force: true });
    throw new Failure("damaged_data", `${file} could not be rebuilt: ${reasonOf(error)}.`);
  } finally {
    database.close();
  }
}

/** Two bytes of the header say so. workerd would set them as it opens the file, which would then count as changed. */
function markAsWal(file: string): void {
  const descriptor = openSync(file, "r+");
  try {
    writeSync(descriptor, Uint8Array.of(2, 2), 0, 2, 18);
  } finally {
    closeSync(descriptor);
  }
}

const compactedFile = (statePath: string) => join(statePath, "compacted");

/** Notes that no database holds deleted data now. The note is the file's time. */
export function markCompacted(statePath: string): void {
  writeFileSync(compactedFile(statePath), "\n", { mode: 0o600 });
}

/**
 * Rebuilds each database that has changed since the last time, and removes those that store nothing. Call it only
 * while holding the folder's lock. One that fails is left as it was, and the first such failure is thrown at the end.
 */
export async function compactState(statePath: string): Promise<void> {
  const stat = (path: string) => statSync(path, { throwIfNoEntry: false });
  const since = stat(compactedFile(statePath))?.mtimeMs ?? -Infinity;
  const files = stateFiles(statePath).map((path) => join(statePath, path));
  // workerd is killed, and leaves these even for an object that was only read. It has a `-journal` only as it makes a
  // database, which has no tables yet.
  for (const file of files)
    if (/-(shm|journal)$/.test(file) || (file.endsWith("-wal") && !stat(file)?.size)) rmSync(file);
  const changed = files.filter((file) => isDatabase(file) && (statSync(file).mtimeMs > since || stat(`${file}-wal`)));

  const results = [];
  while (results.length < changed.length) {
    showProgress(`Clearing deleted data from the files: ${results.length} of ${changed.length}`);
    results.push(...(await Promise.allSettled(changed.slice(results.length, results.length + AT_ONCE).map(compact))));
  }
  showProgress("");
  // A rename that a loss of power undid would bring the old file back, under the next start's `-wal`.
  for (const folder of new Set(changed.map(dirname))) await flush(folder);
  for (const result of results) if (result.status === "rejected") throw result.reason;
  markCompacted(statePath);
}

/** A crash at any point leaves a whole database with the same rows, which the next time is rebuilt again. */
async function compact(file: string): Promise<void> {
  const draft = await rebuild(file, false);
  rmSync(`${file}-wal`, { force: true });
  if (!draft) return rmSync(file);
  // The old `-wal` must be gone for good first. Applied to the new file, it would corrupt it.
  await Promise.all([flush(draft), flush(dirname(file))]);
  await rename(draft, file);
}

/** Waits until a file, or a folder's list of names, is on the disk. */
export async function flush(path: string): Promise<void> {
  const isWindows = process.platform === "win32";
  if (isWindows && statSync(path).isDirectory()) return;
  const handle = await open(path, isWindows ? "r+" : "r");
  await handle.sync().finally(() => handle.close());
}
