import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { LIMITS } from "../../../schemas/limits.ts";
import { CountersignError } from "../../client/errors.ts";
import { ExecutionFailed } from "../errors.ts";
import type { Answer, Ended, Job, Parse, Report } from "./messages.ts";

/** Monty is native and synchronous. In a process of its own it can neither block nor crash the host, and can be killed. */
export class Interpreter {
  readonly #child: ChildProcess;
  readonly #signal: AbortSignal;
  readonly #printed: Promise<string>;
  #onReport: (report: Report) => void = () => {};
  #stopped: Ended | undefined;
  #seconds = 0;
  #leftMs = 0;

  /** @throws CountersignError `missing_dependency` if Monty cannot be loaded. */
  static async start(signal: AbortSignal): Promise<Interpreter> {
    signal.throwIfAborted();
    const interpreter = new Interpreter(signal);
    interpreter.allow(LIMITS.python_start_seconds);
    const { type } = await interpreter.#nextReport();
    if (type === "ready") return interpreter;
    await interpreter.end();
    if (type !== "missing") throw new ExecutionFailed("not_started", "Python's process did not start.");
    throw new CountersignError("missing_dependency", "Python needs Monty. Run: npm install @pydantic/monty@0.0.18");
  }

  private constructor(signal: AbortSignal) {
    const manifest = createRequire(import.meta.url).resolve("countersign/package.json");
    this.#signal = signal;
    this.#child = fork(join(manifest, "../dist/python/main.js"), {
      env: {},
      execArgv: [],
      stdio: ["ignore", "pipe", "ignore", "ipc"],
      signal,
      killSignal: "SIGKILL",
    });
    this.#printed = this.#child.stdout ? text(this.#child.stdout).catch(() => "") : Promise.resolve("");
    const died = () => this.#stop("MemoryError: The interpreter ran out of memory, or crashed.");
    this.#child.on("message", (report: Report) => this.#onReport(report));
    this.#child.on("error", died).on("exit", died);
  }

  /** Sets the clock, which runs only while it is the interpreter's turn. */
  allow(seconds: number): void {
    this.#seconds = seconds;
    this.#leftMs = seconds * 1000;
  }

  /** Lets it run until it needs the host, or ends. */
  send(message: Parse | Job | Answer): Promise<Report> {
    if (!this.#stopped) this.#child.send(message);
    return this.#nextReport();
  }

  /** Ends the process, and gives all that it printed. */
  end(): Promise<string> {
    this.#child.kill("SIGKILL");
    return this.#printed;
  }

  async #nextReport(): Promise<Report> {
    const began = performance.now();
    const late = () => this.#stop(`TimeoutError: The code ran for more than ${this.#seconds} s.`);
    const timer = setTimeout(late, Math.max(this.#leftMs, 1));
    const report = this.#stopped ?? (await new Promise<Report>((resolve) => (this.#onReport = resolve)));
    clearTimeout(timer);
    this.#leftMs -= performance.now() - began;
    this.#signal.throwIfAborted();
    if (this.#leftMs < 0 && report.type === "call") late();
    return this.#stopped ?? report;
  }

  #stop(error: string): void {
    this.#stopped ??= { type: "ended", how: "stopped", error };
    this.#child.kill("SIGKILL");
    this.#onReport(this.#stopped);
  }
}
