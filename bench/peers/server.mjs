// A peer's server: a process on loopback that logs each decision to a file.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const START_MS = 30_000;

/** A loopback address that was free a moment ago. */
export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

/** Starts a program, with all that it prints going to the file `output`, and waits until `health` answers. */
export async function startProgram(lab, program, args, { output, health }) {
  const file = openSync(output, "a");
  // With no environment, nothing that the user has set can point it at a server of theirs.
  const child = spawn(program, args, { stdio: ["ignore", file, file], env: { HOME: lab.folder() } });
  closeSync(file);
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  child.once("exit", () => process.off("exit", kill));
  lab.own(() => kill() && once(child, "exit"));

  for (const deadline = Date.now() + START_MS; Date.now() < deadline && child.exitCode === null; await sleep(100)) {
    if ((await fetch(health).catch(() => undefined))?.ok) return;
  }
  throw new Error(`${program} did not start.\n${readFileSync(output, "utf8").slice(-2000)}`);
}
