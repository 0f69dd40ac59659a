import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import spawnCommand from "cross-spawn";
import { failedWith, WrongUse } from "../command.ts";
import { serverEnvironment } from "../importing/server.ts";
import { printError } from "../terminal.ts";
import { PROXY_LIMITS } from "./limits.ts";
import { linesOf, textOf } from "./peer.ts";

const HAS_GROUPS = process.platform !== "win32";

/** The guarded server, in a process group of its own, so that ending `npx` also ends what `npx` started. */
export async function startServer(command: string, args: string[]) {
  // On Windows `npx` is a script, which only a shell can start. This finds it, and quotes its arguments for that shell.
  const options = { env: serverEnvironment(), detached: HAS_GROUPS, windowsHide: true };
  const child = spawnCommand(command, args, options) as ChildProcessWithoutNullStreams;
  await once(child, "spawn").catch((error: unknown) => {
    throw failedWith(error, "ENOENT") ? new WrongUse(`There is no program ${command}.`) : error;
  });
  const watchdog = HAS_GROUPS ? watchOver(child) : undefined;
  const drained = Promise.all([once(child, "close"), showErrors(child.stderr)]);
  // A write that finds the server gone is reported through `exited`.
  const stdin = child.stdin.on("error", () => {});
  /** Resolves with how it ended, in words that follow its name. */
  const exited = once(child, "exit").then(([code, signal]) =>
    signal ? `was ended by ${signal}` : `exited with code ${code}`,
  );

  let ending: Promise<string> | undefined;
  /** Closes its input, and then sends SIGTERM and SIGKILL. */
  const end = async () => {
    stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await Promise.race([drained, sleep(PROXY_LIMITS.exit_ms)]);
      kill(child, signal);
    }
    watchdog?.kill();
    return exited;
  };
  return { stdin, stdout: child.stdout, exited, end: () => (ending ??= end()) };
}

function kill(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (HAS_GROUPS) process.kill(-Number(child.pid), signal);
    else if (child.exitCode === null)
      spawn("taskkill", ["/pid", String(child.pid), "/t", "/f"], { stdio: "ignore" }).on("error", () => child.kill());
  } catch (error) {
    if (!failedWith(error, "ESRCH", "EPERM")) throw error;
  }
}

/** A proxy that is killed outright can end nothing. Its pipes still close, and that is what this shell waits for. */
function watchOver({ pid }: ChildProcess): ChildProcess {
  const script = `read -r _; kill -s KILL -- -${pid}`;
  return spawn("/bin/sh", ["-c", script], { env: {}, detached: true, stdio: ["pipe", "ignore", "ignore"] }).on(
    "error",
    () => printError("There is no /bin/sh, so the server may outlive a proxy that is killed."),
  );
}

async function showErrors(stderr: Readable): Promise<void> {
  for await (const line of linesOf(stderr, PROXY_LIMITS.log_line_bytes)) {
    printError(`| ${textOf(line, PROXY_LIMITS.log_line_bytes)}`);
  }
}
