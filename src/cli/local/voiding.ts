/**
 * A data folder that has gone back in time holds approvals that look unspent and are not. `state/origin.json` marks such
 * a folder, and stays as it is until every object has voided them. So whatever is interrupted is done at the next start.
 */
import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { WorkerOptions } from "miniflare";
import type { Restore } from "../../../schemas/restore.ts";
import { Failure, reasonOf } from "../command.ts";
import { type DataFolder, readRecord, writePrivate } from "./data-folder.ts";
import type { Lock } from "./lock.ts";
import { type StoredObject, withObjects } from "./runtime.ts";

interface Origin {
  /** Set in a backup, and by `restore`. */
  readonly restored?: { taken_at?: string | undefined };
  /** Where the folder was last served, and when the file system then said that its `state/` was made. */
  readonly path?: string;
  readonly made?: number | undefined;
}

export const ORIGIN_FILE = "state/origin.json";

/** An object that has not passed its events on after this long does so once it is served. */
const DRAIN_WAIT_MS = 30_000;

export function markRestored(folderPath: string, takenAt?: string): void {
  writePrivate(join(folderPath, ORIGIN_FILE), { restored: { taken_at: takenAt } } satisfies Origin);
}

/** A rename keeps this time, and no copy does. Where it is not kept, Node gives zero or the time of the last change. */
async function madeAt({ statePath }: DataFolder): Promise<number | undefined> {
  const read = () => {
    const { birthtimeMs, ctimeMs } = statSync(statePath);
    return birthtimeMs > 0 && birthtimeMs !== ctimeMs ? birthtimeMs : undefined;
  };
  if (read() !== undefined) return read();
  // In a new folder the two are rightly the same, until it changes in a later tick of the clock.
  await sleep(20);
  writeFileSync(join(statePath, "touched"), "");
  rmSync(join(statePath, "touched"));
  return read();
}

/** Records that this folder is the original, and no copy. */
export async function noteOrigin(folder: DataFolder): Promise<void> {
  writePrivate(join(folder.path, ORIGIN_FILE), { path: folder.path, made: await madeAt(folder) } satisfies Origin);
}

/**
 * Voids what may have been spent, if the folder is from a backup, or is a copy that was put in its original's place. A
 * copy in another place cannot be told from a folder that was moved to another disk. Returns whether it did so.
 */
export async function voidIfRestored(folder: DataFolder, worker: WorkerOptions, lock: Lock): Promise<boolean> {
  const remedy = "Run `countersign restore` on the folder itself.";
  const origin = readRecord<Origin>(join(folder.path, ORIGIN_FILE), [], remedy);
  const made = await madeAt(folder);
  const isPutBack = origin?.path === folder.path && made !== undefined && (origin.made ?? made) !== made;
  const isRestored = isPutBack || origin?.restored !== undefined;

  if (isRestored) {
    const restore: Restore = { at: Date.now(), takenAt: origin?.restored?.taken_at };
    // With no socket, nobody can spend anything first.
    await withObjects({ ...worker, unsafeDirectSockets: [] }, folder.statePath, lock, async ({ objectsOf }) => {
      // The tenants come last, so that their event says that the rest is done.
      for (const binding of ["LEDGER", "INBOX", "TENANT"] as const) await tell(objectsOf(binding), restore);
    }).catch((error: unknown) => {
      if (error instanceof Failure) throw error;
      throw new Failure("restore_failed", `What ${folder.path} had open could not be voided: ${reasonOf(error)}`);
    });
  }
  if (isRestored || origin?.path !== folder.path || origin.made !== made) await noteOrigin(folder);
  return isRestored;
}

async function tell(objects: AsyncIterable<StoredObject>, restore: Restore): Promise<void> {
  const draining: StoredObject[] = [];
  for await (const object of objects) if (!(await object("restored", restore))) draining.push(object);
  const deadline = Date.now() + DRAIN_WAIT_MS;
  // The last to be told are the last to drain, and by then the first may have been closed again.
  for (const object of draining.slice(-100)) {
    while (Date.now() < deadline && !(await object("restored", restore))) await sleep(100);
  }
}
