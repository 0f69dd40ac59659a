/**
 * A thread that runs while the interpreter blocks its own. It ends the process if the host has gone, or if it has grown by
 * memory that Monty does not count, such as the copy of a value on its way out.
 */
import { parentPort } from "node:worker_threads";
import { LIMITS } from "../../../../schemas/limits.ts";

const INTERVAL_MS = 20;
const host = process.ppid;
let mostBytes = Number.POSITIVE_INFINITY;

parentPort?.on("message", (memory: number) => {
  mostBytes = 2 * memory + LIMITS.python_overhead_bytes;
});
setInterval(() => {
  if (process.ppid !== host || process.memoryUsage.rss() > mostBytes) process.kill(process.pid, "SIGKILL");
}, INTERVAL_MS);
parentPort?.postMessage("watching");
