/** A copy of a data folder as it stood at one moment, whether or not `serve` runs there. */
import { chmodSync, constants, copyFileSync, existsSync, mkdirSync, rmSync, statfsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { Failure, failedWith, ignoring } from "../command.ts";
import { type DataFolder, KEY_FILES } from "./data-folder.ts";
import { isBesideDatabase, stateFiles } from "./databases.ts";
import { lockFolder } from "./lock.ts";
import { whileStill } from "./pause.ts";

/** With more than this left to copy, the server goes on and the copy catches up first. The last round copies any amount. */
const BYTES_IN_PAUSE = 64 * 2 ** 20;
const ROUNDS = 4;

export interface Snapshot {
  /** Its files, as paths within the folder. */
  readonly paths: readonly string[];
  readonly takenAt: Date;
  /** The longest pause of a server. */
  readonly pausedMs: number;
}

interface Version {
  readonly size: number;
  /** The same for as long as the file is. Absent if it changed so lately that another change might get the same time. */
  readonly stamp: string | undefined;
}

function scan(folder: DataFolder): Map<string, Version> {
  const state = stateFiles(folder.statePath).filter((path) => !isBesideDatabase(path) || path.endsWith("-wal"));
  const versions = new Map<string, Version>();
  for (const path of [...KEY_FILES, ...state.map((each) => `state/${each}`)]) {
    const now = Date.now();
    const stats = statSync(join(folder.path, path), { throwIfNoEntry: false });
    if (!stats) continue;
    const { ino, size, ctimeMs } = stats;
    // Some file systems keep whole seconds, and the rest a tick of the kernel's clock.
    const isSettled = now - ctimeMs > (ctimeMs % 1000 === 0 ? 2000 : 50);
    versions.set(path, { size, stamp: isSettled ? `${ino} ${size} ${ctimeMs}` : undefined });
  }
  return versions;
}

/** Copies all while the server runs, and then pauses it to copy what has changed since. Deleted data is copied too. */
export async function takeSnapshot(folder: DataFolder, target: string): Promise<Snapshot> {
  expectRoom(target, [...scan(folder).values()]);
  let copied = new Map<string, Version>();

  /** Returns the time at which it began, or nothing if more than `mostBytes` had changed. */
  const catchUp = (mostBytes: number) => {
    const [began, current] = [new Date(), scan(folder)];
    const changed = [...current].filter(([path, { stamp }]) => !stamp || stamp !== copied.get(path)?.stamp);
    if (changed.reduce((sum, [, { size }]) => sum + size, 0) > mostBytes) return undefined;
    for (const [path] of changed) if (!copy(join(folder.path, path), join(target, path))) current.delete(path);
    for (const path of copied.keys()) if (!current.has(path)) rmSync(join(target, path), { force: true });
    copied = current;
    return began;
  };

  catchUp(Infinity);
  for (let round = 1, pausedMs = 0; ; round++) {
    catchUp(Infinity);
    const still = await whileStill(folder.path, () => catchUp(round < ROUNDS ? BYTES_IN_PAUSE : Infinity));
    pausedMs = Math.max(pausedMs, Math.round(still.pausedMs));
    if (still.result) return { paths: [...copied.keys()], takenAt: still.result, pausedMs };
  }
}

/** Whether the file was still there. */
function copy(from: string, to: string): boolean {
  mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  // ext4 writes a file out at once if it replaces another's content, and the pause would wait for that.
  rmSync(to, { force: true });
  try {
    copyFileSync(from, to, constants.COPYFILE_FICLONE);
    // The original may be read-only, or readable by all.
    chmodSync(to, 0o600);
    return true;
  } catch (error) {
    if (failedWith(error, "ENOENT")) return false;
    throw error;
  }
}

/** A server whose disk was filled would refuse every call. The largest file counts twice, since it is then rebuilt. */
function expectRoom(target: string, files: readonly Version[]): void {
  const needed = files.reduce((sum, { size }) => sum + size, 0) + files.reduce((n, { size }) => Math.max(n, size), 0);
  const { bavail, bsize } = statfsSync(target);
  if (bavail * bsize >= needed) return;
  const megabytes = (bytes: number) => `${Math.ceil(bytes / 1e6)} MB`;
  const cause = `A working copy in ${target} needs ${megabytes(needed)}, and ${megabytes(bavail * bsize)} are free.`;
  throw new Failure("no_room", cause);
}

const workPath = (statePath: string) => join(statePath, "backup-work");

/**
 * Gives `work` an empty private folder for a snapshot, and removes that afterwards. It is within the state, so that
 * deleted data never reaches the place where backups are kept. Its lock lets one backup run at a time.
 */
export async function withWorkFolder<T>(statePath: string, work: (path: string) => Promise<T>): Promise<T> {
  mkdirSync(workPath(statePath), { recursive: true, mode: 0o700 });
  const lock = await lockFolder(workPath(statePath)).catch((error: unknown) => {
    if (!failedWith(error, "data_in_use")) throw error;
    throw new Failure("data_in_use", `Another backup of ${dirname(statePath)} is running.`);
  });
  const path = join(workPath(statePath), "copy");
  const remove = () => rmSync(path, { recursive: true, force: true });
  try {
    remove();
    mkdirSync(path);
    return await work(path);
  } finally {
    remove();
    lock.release();
  }
}

/** Removes the working copy of a backup that was killed. One that is running keeps its own. */
export async function clearWorkFolder(statePath: string): Promise<void> {
  if (!existsSync(join(workPath(statePath), "copy"))) return;
  await withWorkFolder(statePath, async () => {}).catch(ignoring("data_in_use"));
}
