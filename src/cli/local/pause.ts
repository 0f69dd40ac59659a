/**
 * Stops writes to a data folder. If `serve` runs there, it is asked over its lock's socket to suspend its own workerd, which
 * leaves the files as a crash would. The pause lasts as long as the connection, so it ends with whoever asked for it.
 *
 * ```
 * → pause    ← paused    → resume    ← resumed
 * ```
 */
import { type ChildProcess, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure, failedWith } from "../command.ts";
import { connectToHolder, lockFolder } from "./lock.ts";

/** After this long `serve` goes on regardless, as when `backup` was itself suspended. */
const LONGEST_PAUSE_MS = 30_000;

/** Reads a socket's next line, or nothing once it has closed. */
function lineReader(socket: Socket): () => Promise<string | undefined> {
  socket.on("error", () => {});
  const reader = createInterface({ input: socket });
  socket.once("close", () => reader.close());
  const lines = reader[Symbol.asyncIterator]();
  return async () => (await lines.next().catch(() => undefined))?.value;
}

/** The side of `serve`. */
export function pauser(workerd: ChildProcess): (socket: Socket) => Promise<void> {
  let isPaused = false;
  return async (socket) => {
    const nextLine = lineReader(socket);
    const limit = setTimeout(() => socket.destroy(), LONGEST_PAUSE_MS);
    const hangUp = () => socket.destroy();
    workerd.once("exit", hangUp);

    if ((await nextLine()) === "pause" && !isPaused && workerd.kill("SIGSTOP")) {
      isPaused = true;
      // A signal is only sent. A write that is under way ends first.
      while (!socket.destroyed && !isSuspended(workerd)) await sleep(1);
      socket.write("paused\n");
      // The answer vouches for the whole pause, which a `fg` in the server's terminal would have cut short.
      if ((await nextLine()) === "resume" && isSuspended(workerd)) socket.write("resumed\n");
      workerd.kill("SIGCONT");
      isPaused = false;
    }
    clearTimeout(limit);
    workerd.off("exit", hangUp);
    socket.destroySoon();
  };
}

function isSuspended({ pid }: ChildProcess): boolean {
  try {
    return /\) [Tt] /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return /^\s*T/.test(spawnSync("ps", ["-o", "state=", "-p", `${pid}`], { encoding: "utf8" }).stdout);
  }
}

/**
 * Runs `work` while nothing writes to the folder. `pausedMs` is how long a server was paused for it.
 *
 * @throws Failure if the folder could not be held, or not to the end.
 */
export async function whileStill<T>(folder: string, work: () => T): Promise<{ result: T; pausedMs: number }> {
  let isReadOnly = false;
  const lock = await lockFolder(folder).catch((error: unknown) => {
    isReadOnly = failedWith(error, "EROFS", "EACCES");
    if (!isReadOnly && !failedWith(error, "data_in_use")) throw error;
  });
  // A disk's snapshot cannot be locked, and need not be. A read-only mount may also show a folder that is being served.
  const socket = lock ? undefined : await connectToHolder(folder);
  if (lock || (isReadOnly && !socket)) {
    try {
      return { result: work(), pausedMs: 0 };
    } finally {
      lock?.release();
    }
  }

  socket?.setTimeout(LONGEST_PAUSE_MS, () => socket.destroy());
  const nextLine = socket && lineReader(socket);
  const ask = (line: string) => {
    socket?.write(`${line}\n`);
    return nextLine?.();
  };
  try {
    const began = performance.now();
    if ((await ask("pause")) !== "paused") {
      const cause = "It is starting, stopping, rotating or restoring, is of an earlier version, or runs on Windows.";
      throw new Failure("data_in_use", `What uses ${folder} did not pause. ${cause} Try again, or stop it first.`);
    }
    const result = work();
    if ((await ask("resume")) !== "resumed") {
      const cause = `The server ended, or went on after ${LONGEST_PAUSE_MS / 1000} s, before its files were copied.`;
      throw new Failure("pause_ended", `${cause} Try again when it is less busy, or stop it first.`);
    }
    return { result, pausedMs: performance.now() - began };
  } finally {
    socket?.destroy();
  }
}
