/** The built command line and the real server, as tests use them. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import type { Credentials } from "../../src/cli/local/data-folder.ts";
import { type Challenge, Countersign, type CountersignOptions } from "../../src/client/index.ts";
import { REPOSITORY } from "../repository.ts";

export { STARTER_FILE } from "../../src/cli/package-files.ts";

export const CLI = join(REPOSITORY, "dist/cli/main.js");

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 25 });

function newFolder(): string {
  return realpathSync(mkdtempSync(join(tmpdir(), "countersign-test-")));
}

/** An empty folder that is removed when the current test ends. */
export function temporaryFolder(): string {
  const folder = newFolder();
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A temporary folder in which this package is installed. */
export function temporaryProject(): string {
  const folder = temporaryFolder();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(REPOSITORY, join(folder, "node_modules/countersign"), "junction");
  return folder;
}

/** A shell function that runs a page's `npx countersign` within such a project. */
export const NPX = 'npx() { shift; node node_modules/countersign/dist/cli/main.js "$@"; }';

interface CliOptions {
  /** Another build's command line. */
  cli?: string;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/** Starts the command in a process group of its own, where it cannot find the developer's own service or state. */
export function spawnCli(args: string[], { cli = CLI, cwd, env }: CliOptions = {}): ChildProcessWithoutNullStreams {
  const isolated = { COUNTERSIGN_URL: "", COUNTERSIGN_KEY: "", XDG_STATE_HOME: join(CLI, "no-state") };
  return spawn(process.execPath, [cli, ...args], { cwd, env: { ...process.env, ...isolated, ...env }, detached: true });
}

/** Runs the command to its end. */
export async function runCli(args: string[], options?: CliOptions) {
  const child = spawnCli(args, options);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code: child.exitCode, stdout, stderr };
}

/** What a command has printed once its output holds `ending`. Rejects with its errors if it exits first. */
export function outputUntil(child: ChildProcessWithoutNullStreams, ending: string): Promise<string> {
  let [stdout, stderr] = ["", ""];
  return new Promise((resolve, reject) => {
    child.stdout.on("data", (chunk) => {
      stdout += chunk;
      if (stdout.includes(ending)) resolve(stdout);
    });
    child.stderr.on("data", (chunk) => {
      stderr += chunk;
    });
    child.once("close", (code) => reject(new Error(`countersign exited with ${code}: ${stderr}`)));
  });
}

/** `kill -9` for a command and all that it started. */
export async function killGroup(child: ChildProcessWithoutNullStreams): Promise<void> {
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  process.kill(-child.pid, "SIGKILL");
  await once(child, "exit");
}

export interface ServerOptions extends Pick<CliOptions, "cli"> {
  /** The data folder. If absent it is a new one, which `stop` removes. */
  data?: string;
  /** A configuration file to publish at each start. */
  config?: string;
  port?: number;
}

/**
 * A real `countersign serve`, in a process group of its own.
 *
 * @example
 * const server = await Server.start({ config: STARTER_FILE });
 * await server.kill(); // kill -9
 * await server.restart(); // the same folder and port
 * await server.stop();
 */
export class Server {
  readonly data: string;
  readonly #options: ServerOptions;
  #running: { child: ChildProcessWithoutNullStreams; url: string; release?: number };

  private constructor(data: string, options: ServerOptions, running: Awaited<ReturnType<typeof launch>>) {
    this.data = data;
    this.#options = { ...options };
    this.#running = running;
  }

  static async start(options: ServerOptions = {}): Promise<Server> {
    const data = options.data ?? newFolder();
    return new Server(data, options, await launch({ ...options, data }));
  }

  get url(): string {
    return this.#running.url;
  }

  /** The release that `config` is. */
  get release(): number | undefined {
    return this.#running.release;
  }

  /** The Node process. workerd is its child. */
  get process(): ChildProcessWithoutNullStreams {
    return this.#running.child;
  }

  get credentials(): Credentials {
    return JSON.parse(readFileSync(join(this.data, "credentials.json"), "utf8"));
  }

  /** A client that holds one of the server's keys. */
  as(name: "root" | keyof Credentials["keys"], options?: Partial<CountersignOptions>): Countersign {
    const { root_key, keys } = this.credentials;
    return new Countersign({ url: this.url, key: name === "root" ? root_key : keys[name], ...options });
  }

  /** Answers a challenge as the approver. */
  async answer(id: string, verdict: "approve" | "reject", message?: string): Promise<Challenge> {
    const approver = this.as("approver");
    const { digest } = await approver.getChallenge(id);
    return approver.respond(id, { verdict, digest, message });
  }

  /** `kill -9` for the whole group. The data folder stays. */
  kill(): Promise<void> {
    return killGroup(this.process);
  }

  /** Starts again on the same folder and port, after `kill -9` if it is still running. A `cli` holds from now on. */
  async restart(cli = this.#options.cli): Promise<void> {
    await this.kill();
    this.#options.cli = cli;
    this.#running = await launch({ ...this.#options, data: this.data, port: Number(new URL(this.url).port) });
  }

  /** Stops it as a user would, so that it leaves nothing behind. */
  async stop(): Promise<void> {
    if (this.process.kill("SIGTERM")) await once(this.process, "exit");
    if (this.#options.data === undefined) rmSync(this.data, { recursive: true, force: true });
  }
}

async function launch({ data, port = 0, config, cli }: ServerOptions & { data: string }) {
  const published = config ? ["--config", config] : [];
  const child = spawnCli(["serve", "--json", "--data", data, "--port", `${port}`, ...published], { cli });
  // Its group does not get the Ctrl-C that ends a test run.
  const abandon = () => child.kill("SIGKILL");
  process.once("exit", abandon);
  child.once("exit", () => process.off("exit", abandon));

  const ready: { url: string; release?: number } = JSON.parse(await outputUntil(child, "\n"));
  if (!ready.url) throw new Error(`countersign serve did not start: ${JSON.stringify(ready)}`);
  child.stderr.pipe(process.stderr, { end: false });
  return { child, url: ready.url, release: ready.release };
}
