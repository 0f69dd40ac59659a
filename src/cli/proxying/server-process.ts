import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { failedWith, WrongUse } from "../command.ts";
import { serverEnvironment } from "../importing/server.ts";
import { printError } from "../terminal.ts";
import { PROXY_LIMITS } from "./limits.ts";
import { linesOf } from "./peer.ts";

const HAS_GROUPS = process.platform !== "win32";

/** The guarded server, in a process group of its own, so that ending `npx` also ends what `npx` started. */
export class ServerProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves with how it ended, in words that follow its name. */
  readonly exited: Promise<string>;
  readonly #child: ChildProcess;
  readonly #watchdog: ChildProcess | undefined;
  readonly #drained: Promise<unknown>;
  #ending: Promise<string> | undefined;

  private constructor(child: ChildProcessWithoutNullStreams) {
    this.#child = child;
    this.#watchdog = HAS_GROUPS ? watchOver(child) : undefined;
    this.#drained = Promise.all([once(child, "close"), showErrors(child.stderr)]);
    // A write that finds the server gone is answered for by its exit.
    this.stdin = child.stdin.on("error", () => {});
    this.stdout = child.stdout;
    this.exited = once(child, "exit").then(([code, signal]) =>
      signal ? `was ended by ${signal}` : `exited with code ${code}`,
    );
  }

  static async start(command: string, args: string[]): Promise<ServerProcess> {
    const child = spawn(command, args, { env: serverEnvironment(), detached: HAS_GROUPS, windowsHide: true });
    await once(child, "spawn").catch((error: unknown) => {
      throw failedWith(error, "ENOENT") ? new WrongUse(`There is no program ${command}.`) : error;
    });
    return new ServerProcess(child);
  }

  /** Closes its input, and then insists. */
  end(): Promise<string> {
    this.#ending ??= this.#end();
    return this.#ending;
  }

  async #end(): Promise<string> {
    this.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await Promise.race([this.#drained, sleep(PROXY_LIMITS.exit_ms)]);
      this.#signal(signal);
    }
    this.#watchdog?.kill();
    return this.exited;
  }

  #signal(signal: NodeJS.Signals): void {
    try {
      if (HAS_GROUPS) process.kill(-Number(this.#child.pid), signal);
      else this.#child.kill(signal);
    } catch (error) {
      if (!failedWith(error, "ESRCH", "EPERM")) throw error;
    }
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
    printError(`| ${line ?? "(a line that is too long to show)"}`);
  }
}
