/** workerd, as a child of this process. */
import { type ChildProcess, spawn } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Miniflare, WorkerOptions } from "miniflare";
import { Failure, failedWith, reasonOf } from "../command.ts";
import { printError } from "../terminal.ts";
import { compactState } from "./databases.ts";
import type { Lock } from "./lock.ts";
import { fewFilesAdvice, roomForObjects } from "./open-files.ts";
import { pauser } from "./pause.ts";
import { clearWorkFolder } from "./snapshot.ts";

/** The Worker, running on workerd. */
export interface Runtime {
  readonly url: string;
  /** Settles when workerd has ended, with whether it was asked to. */
  readonly ended: Promise<"stopped" | "crashed">;
  /** Ends workerd, and then rebuilds the databases that changed, without what was deleted from them. */
  stop(): Promise<void>;
}

export const LOOPBACK = "127.0.0.1";
export const COMPATIBILITY_DATE = "2026-04-26";

export const WORKER_NAME = "countersign";
export const OBJECTS = {
  TENANT: "Tenant",
  LEDGER: "Ledger",
  INBOX: "Inbox",
  AUDIT_LOG: "AuditLog",
  COUNTER: "Counter",
};
type Binding = keyof typeof OBJECTS;
type Method = "wake" | "restored";
/** Calls a method of one object. */
export type StoredObject = (method: Method, ...args: unknown[]) => Promise<unknown>;

const WAKE_DELAY_MS = 10_000;
/** workerd closes an object that has been idle for ten seconds. */
const CLOSED_AFTER_MS = 12_000;
/** Addresses within workerd, which tell an operator nothing. */
const NATIVE_STACK = /^stack: \S*workerd@/;

/** Serves nothing. Its socket shows, for exactly as long as workerd lives, that the folder is in use. */
function claimWorker({ runtimeClaim }: Lock): WorkerOptions {
  return {
    name: "claim",
    modules: [{ type: "ESModule", path: "claim.js", contents: "export default { fetch: () => new Response() }" }],
    compatibilityDate: COMPATIBILITY_DATE,
    unsafeDirectSockets: runtimeClaim && [runtimeClaim],
  };
}

/** Starts workerd, and returns once it listens on `port`: any free one, for 0. */
export async function startRuntime(
  worker: WorkerOptions,
  port: number,
  statePath: string,
  lock: Lock,
): Promise<Runtime> {
  const { miniflare, workerd, url, ended, stop, logTo } = await launch(worker, port, statePath, lock);
  const room = roomForObjects();
  const wakeSoon = waker(miniflare, statePath, room);
  logTo((line) => {
    // NOSENTRY is how workerd marks what is routine, such as an alarm that was moved before a restart.
    if (line.includes("warning: NOSENTRY") || NATIVE_STACK.test(line)) return;
    const isShortOfFiles = room < Infinity && /SQLITE_CANTOPEN|Too many open files/.test(line);
    printError(isShortOfFiles ? `A file in ${statePath} could not be opened. ${fewFilesAdvice(room)}` : line);
    if (/alarm|SQLITE_/.test(line)) wakeSoon();
  });
  lock.answerWith(pauser(workerd));
  return { url: await url(), ended, stop };
}

/** Runs the Worker for `work` alone. What an object sends goes nowhere, and no backup can pause it halfway. */
export async function withObjects<T>(
  worker: WorkerOptions,
  statePath: string,
  lock: Lock,
  work: (running: { objectsOf(binding: Binding): AsyncIterable<StoredObject>; url(): Promise<string> }) => Promise<T>,
): Promise<T> {
  // A request that failed would count against its webhook. One that is never answered is sent again at the next start.
  const outboundService = () => new Promise<never>(() => {});
  const { miniflare, url, stop } = await launch({ ...worker, outboundService }, 0, statePath, lock);
  try {
    return await work({ objectsOf: objectWalker(miniflare, statePath, roomForObjects(), true), url });
  } finally {
    await stop();
  }
}

async function launch(worker: WorkerOptions, port: number, statePath: string, lock: Lock) {
  // It takes half a second to load, which help and early errors need not wait for.
  const { Miniflare } = await import("miniflare");

  // Miniflare does not expose workerd's process. It is the one spawned just before its output is handed over.
  let latest: ChildProcess | undefined;
  let child: { workerd: ChildProcess; exit: Promise<unknown[]> } | undefined;
  const noteChild = (message: unknown) => {
    latest = (message as { process: ChildProcess }).process;
  };
  subscribe("child_process", noteChild);

  const startupLog: string[] = [];
  let log = (line: string): unknown => startupLog.push(line);

  // The Worker has these among its variables. A newer workerd would inherit them, and export spans of its own.
  for (const name of Object.keys(process.env)) if (name.startsWith("OTEL_")) delete process.env[name];

  const miniflare = new Miniflare({
    // Miniflare's own port leads to the first.
    workers: [claimWorker(lock), worker],
    durableObjectsPersist: join(statePath, "objects"),
    kvPersist: join(statePath, "kv"),
    // Or Miniflare would download sample request metadata.
    cf: false,
    host: LOOPBACK,
    port: 0,
    handleRuntimeStdio(...streams: NodeJS.ReadableStream[]) {
      for (const input of streams) createInterface({ input }).on("line", (line) => log(line));
      child = latest && { workerd: latest, exit: endWithThisProcess(latest) };
    },
  });

  try {
    await miniflare.ready;
    if (!child) throw new Error("workerd's process was not seen to start.");
    const { workerd, exit } = child;
    let stopping = false;
    return {
      miniflare,
      workerd,
      url: async () => (await miniflare.unsafeGetDirectURL(WORKER_NAME)).origin,
      // Ctrl-C reaches workerd as well as this process, and either may notice first.
      ended: exit.then(([code, signal]) => (stopping || code === 0 || signal === "SIGINT" ? "stopped" : "crashed")),
      logTo(handler: typeof log) {
        log = handler;
      },
      async stop() {
        stopping = true;
        await miniflare.dispose();
        await exit;
        lock.releaseRuntime();
        await eraseDeleted(statePath);
      },
    };
  } catch (error) {
    // Disposing cleans up, and then throws the same error again.
    await miniflare.dispose().catch(() => {});
    // The pinned Miniflare does not know how a newer workerd words it.
    if (failedWith(error, "ERR_ADDRESS_IN_USE") || startupLog.some((line) => line.includes("Address already in use"))) {
      throw new Failure("port_in_use", `Port ${port} is in use. Stop what listens there, or choose another --port.`);
    }
    if (!failedWith(error, "ERR_RUNTIME_FAILURE")) throw error;
    throw new Failure("runtime_failed", "workerd did not start.", { lines: startupLog });
  } finally {
    unsubscribe("child_process", noteChild);
  }
}

/** A failure loses nothing, and the next stop tries again. */
async function eraseDeleted(statePath: string): Promise<void> {
  try {
    await clearWorkFolder(statePath);
    await compactState(statePath);
  } catch (error) {
    printError(`Deleted data may still be in ${statePath}. ${reasonOf(error)}`);
  }
}

/**
 * Yields the objects that have files. After each half of `room` it waits for workerd to close them, or there would be
 * too many files open.
 *
 * @param isAwaited Whether a wait for room keeps this process alive.
 */
function objectWalker(miniflare: Miniflare, statePath: string, room: number, isAwaited: boolean) {
  let given = 0;
  return async function* (binding: Binding): AsyncGenerator<StoredObject> {
    const namespace = await miniflare.getDurableObjectNamespace(binding, WORKER_NAME);
    const folder = join(statePath, "objects", `${WORKER_NAME}-${OBJECTS[binding]}`);
    const files = existsSync(folder) ? await readdir(folder) : [];
    for (const id of files.flatMap((file) => /^[0-9a-f]{64}(?=\.sqlite$)/.exec(file) ?? [])) {
      const object = namespace.get(namespace.idFromString(id)) as unknown as Record<
        Method,
        (...args: unknown[]) => unknown
      >;
      yield async (method, ...args) => object[method](...args);
      if (++given % Math.ceil(room / 2) === 0) await sleep(CLOSED_AFTER_MS, undefined, { ref: isAwaited });
    }
  };
}

/**
 * workerd puts off an alarm that keeps failing, as on a full disk, and an object notices only when it is next used.
 * So some time after each such failure, every object is sent a request. One that fails again starts another round.
 */
function waker(miniflare: Miniflare, statePath: string, room: number): () => void {
  let isPlanned = false;
  const wakeAll = async () => {
    isPlanned = false;
    const objectsOf = objectWalker(miniflare, statePath, room, false);
    for (const binding of Object.keys(OBJECTS) as Binding[]) {
      for await (const object of objectsOf(binding)) await object("wake");
    }
  };
  const wakeSoon = () => {
    if (!isPlanned) setTimeout(() => wakeAll().catch(wakeSoon), WAKE_DELAY_MS).unref();
    isPlanned = true;
  };
  return wakeSoon;
}

/**
 * After `kill -9` no code of ours runs, and workerd would go on serving. So a shell waits on a pipe that only this
 * process holds, and kills workerd when the kernel closes it. Windows ends children with their parent by itself.
 */
function endWithThisProcess(workerd: ChildProcess): Promise<unknown[]> {
  if (process.platform !== "win32") {
    const watcher = spawn("/bin/sh", ["-c", 'read -r _; kill -9 "$0"', `${workerd.pid}`], {
      stdio: ["pipe", "ignore", "ignore"],
    });
    watcher.on("error", () => printError("There is no /bin/sh, so workerd will outlive this process if it is killed."));
    workerd.once("exit", () => watcher.kill("SIGKILL"));
  }
  return once(workerd, "exit");
}
