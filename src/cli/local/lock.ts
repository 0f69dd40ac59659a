/**
 * Keeps two servers off one data folder, where each would let the same authorization be spent.
 *
 * A claim is a listening socket in the folder, so the kernel ends it with its process: nothing is stale after `kill -9`
 * or a reboot, and no process id can be mistaken for another. Each contender first makes its own claim and then looks
 * for others, so two that race may both give up, but cannot both go on. workerd holds a claim too, since it is the one
 * that has the files open, and can outlive its parent.
 */
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure, failedWith } from "../command.ts";

export interface Lock {
  /** The socket for workerd to listen on, as a host and a port. */
  readonly runtimeClaim?: { host: string; port: 0 };
  /** Clears that socket away once workerd has ended, so that another can listen there. */
  releaseRuntime(): void;
  /** Has `handler` take the connections to the claim, which until then are closed at once. */
  answerWith(handler: (socket: Socket) => void): void;
  release(): void;
}

export function isClaim(name: string): boolean {
  return /^[0-9a-f]{12}\.lock(:0)?$/.test(name);
}

/** A socket's path holds about 100 bytes, and a longer one is cut short without an error. */
const LONGEST_FOLDER_BYTES = 80;

/** How long the workerd of a server that was just killed is given to end too. */
const GRACE_MS = 1500;

/** @throws Failure if a server is running on the folder. */
export async function lockFolder(folder: string): Promise<Lock> {
  if (process.platform === "win32") return lockByPipe(folder);

  const own = `${randomId()}.lock`;
  const { near, forget } = shortPathTo(folder);
  const { claim, answerWith } = await listen(join(near, own));
  const releaseRuntime = () => rmSync(join(folder, `${own}:0`), { force: true });
  const release = () => {
    claim.close();
    releaseRuntime();
    forget();
  };

  const others = readdirSync(folder)
    .filter((name) => isClaim(name) && name !== own)
    .sort();
  for (const name of others) {
    const deadline = Date.now() + (name.endsWith(":0") ? GRACE_MS : 0);
    while (await isListening(join(near, name))) {
      if (Date.now() >= deadline) {
        release();
        throw inUse(folder);
      }
      await sleep(50);
    }
  }
  for (const name of others) rmSync(join(folder, name), { force: true });
  return { runtimeClaim: { host: `unix:${join(near, own)}`, port: 0 }, answerWith, releaseRuntime, release };
}

/** Connects to the process that holds the folder's lock, if it can be reached. */
export async function connectToHolder(folder: string): Promise<Socket | undefined> {
  const { near, forget } = shortPathTo(folder);
  try {
    for (const name of readdirSync(folder).filter((each) => isClaim(each) && each.endsWith(".lock"))) {
      const socket = connect(join(near, name));
      if (await once(socket, "connect").catch(() => false)) return socket;
    }
    return undefined;
  } finally {
    forget();
  }
}

function randomId(): string {
  return randomBytes(6).toString("hex");
}

function shortPathTo(folder: string): { near: string; forget(): void } {
  if (process.platform === "win32" || Buffer.byteLength(folder) <= LONGEST_FOLDER_BYTES) {
    return { near: folder, forget() {} };
  }
  const near = `/tmp/countersign-${randomId()}`;
  symlinkSync(folder, near);
  return { near, forget: () => rmSync(near, { force: true }) };
}

/** On Windows a pipe's name has one owner at a time, and a child process ends with its parent. */
async function lockByPipe(folder: string): Promise<Lock> {
  const name = createHash("sha256").update(realpathSync.native(folder)).digest("hex");
  const { claim } = await listen(`\\\\.\\pipe\\countersign-${name}`).catch((error: unknown) => {
    throw failedWith(error, "EADDRINUSE") ? inUse(folder) : error;
  });
  return { answerWith() {}, releaseRuntime() {}, release: () => claim.close() };
}

async function listen(path: string): Promise<{ claim: Server } & Pick<Lock, "answerWith">> {
  let answer = (socket: Socket): void => void socket.destroy();
  const claim = createServer((socket) => answer(socket)).listen(path);
  await once(claim, "listening");
  // Whoever can connect can pause the server.
  if (process.platform !== "win32") chmodSync(path, 0o600);
  return {
    claim: claim.unref(),
    answerWith(handler) {
      answer = handler;
    },
  };
}

/** An error that leaves it in doubt counts as listening. */
async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    return !failedWith(error, "ECONNREFUSED", "ENOENT", "ENOTSOCK");
  } finally {
    socket.destroy();
  }
}

function inUse(folder: string): Failure {
  const cause = `${folder} is in use by another \`countersign serve\`, by its workerd, or by a backup or a restore.`;
  return new Failure("data_in_use", `${cause} Stop that, or use another --data folder.`);
}
