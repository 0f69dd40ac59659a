import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { Failure, readArgs, textOptions, WrongUse } from "../command.ts";
import { readArchive } from "../local/archive.ts";
import { DataFolder, KEY_FILES, stateFolder } from "../local/data-folder.ts";
import { flush, markCompacted } from "../local/databases.ts";
import { isClaim, type Lock, lockFolder } from "../local/lock.ts";
import { serviceWorker } from "../local/server.ts";
import { takeSnapshot } from "../local/snapshot.ts";
import { markRestored, noteOrigin, voidIfRestored } from "../local/voiding.ts";
import { printResult } from "../terminal.ts";

export const help = `Usage: countersign restore FILE [--data DIR] [--json]

Makes a data folder from a backup. It voids the sessions, authorizations, approvals, challenges, counted
grants and sign-ins that were open, since they may have been used since, and records that in the log.
Unspent reservations go back to their budgets. Other grants stay, unless they were a session's. Pending
webhook messages keep their ids, but one that asks about a challenge is replaced by its close. An erasure
that was under way goes on once the folder is served, so such a backup may still hold its subject.

It refuses a backup that is cut, fails a checksum, has a later format, or holds any other path or a link.

FILE may also be a data folder that was copied by other means. If it is DIR itself, it is voided in place.

  --data DIR  A new or empty folder (default ${stateFolder("countersign")})`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, textOptions("data"), 1);
  if (!positionals[0]) throw new WrongUse("Name the backup to restore.");
  const [source, folder] = [resolve(positionals[0]), new DataFolder(values.data)];
  if (!existsSync(source)) throw new Failure("not_found", `${source} does not exist.`);

  folder.create();
  const isInPlace = statSync(source).isDirectory() && realpathSync(source) === realpathSync(folder.path);
  const lock = await lockFolder(folder.path);
  let takenAt: string | undefined;
  try {
    if (isInPlace) await voidFolder(folder, lock);
    else takenAt = await restoreInto(folder, source, lock);
  } finally {
    lock.release();
  }

  printResult(values, { data: folder.path, taken_at: takenAt }, [
    `Restored ${folder.path}${takenAt ? ` to ${takenAt}` : ""}.`,
    "Open sessions, authorizations, approvals, challenges, counted grants and sign-ins are void.",
    "What happened since is unknown: revoke keys and grants, erase subjects and freeze again, as you did then.",
    "Budgets lack what was spent since. Never serve the original folder beside this one.",
    `Start it with: countersign serve${folder.option}`,
  ]);
}

/** Restores into a subfolder, and moves its contents up at the end. `serve` refuses to start while that exists. */
async function restoreInto(folder: DataFolder, source: string, lock: Lock): Promise<string | undefined> {
  const draft = new DataFolder(folder.restoringPath);
  const isOwn = (name: string) => isClaim(name) || name === "lost+found" || join(folder.path, name) === draft.path;
  if (!readdirSync(folder.path).every(isOwn)) {
    throw new Failure("not_empty", `${folder.path} is not empty. Move it aside, or name another --data folder.`);
  }

  const discard = () => rmSync(draft.path, { recursive: true, force: true });
  let takenAt: string | undefined;
  try {
    discard();
    mkdirSync(draft.path, { mode: 0o700 });
    takenAt = await fill(draft, source);
    await voidFolder(draft, lock, takenAt);
  } catch (error) {
    discard();
    throw error;
  }

  for (const name of ["state", ...KEY_FILES].filter((each) => existsSync(join(draft.path, each)))) {
    renameSync(join(draft.path, name), join(folder.path, name));
  }
  await noteOrigin(folder);
  discard();
  await flush(folder.path);
  return takenAt;
}

/** Returns when the backup was taken. A copied folder does not say. */
async function fill(draft: DataFolder, source: string): Promise<string | undefined> {
  if (statSync(source).isDirectory()) {
    const copy = new DataFolder(source);
    copy.expectWhole();
    for (const path of (await takeSnapshot(copy, draft.path)).paths) await flush(join(draft.path, path));
    return undefined;
  }
  const takenAt = await readArchive(source, draft.path);
  draft.expectWhole();
  markCompacted(draft.statePath);
  return takenAt;
}

async function voidFolder(folder: DataFolder, lock: Lock, takenAt?: string): Promise<void> {
  const secrets = folder.expectWhole();
  markRestored(folder.path, takenAt);
  await voidIfRestored(folder, serviceWorker(0, secrets), lock);
}
