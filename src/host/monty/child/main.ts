/** The interpreter's process. It runs the jobs that it is sent, and asks the host for everything else. */
import { once } from "node:events";
import { writeSync } from "node:fs";
import { Worker } from "node:worker_threads";
import type { Frame, MontySnapshot } from "@pydantic/monty";
import { LIMITS, pastLimit } from "../../../../schemas/limits.ts";
import { parseStored } from "../../../lang/json/parse.ts";
import { writeJson } from "../../../lang/json/write.ts";
import type { Answer, Ended, Job, Parse, Report } from "../messages.ts";
import { describeFrame, HOST, Program, REPLAYED } from "./program.ts";
import { toArgument, toPython, toResult } from "./values.ts";

// With streams of its own, it leaves this thread's output blocking, so nothing that is printed can be lost.
const watchdog = new Worker(new URL("watchdog.js", import.meta.url), { stdout: true, stderr: true });
const [{ Monty, MontyComplete, MontyError, MontyNameLookup, MontyRuntimeError }] = await Promise.all([
  // The host ends the process on hearing this.
  import("@pydantic/monty").catch(() => ask<never>({ type: "missing" })),
  once(watchdog, "message"),
]);

let report: Report = { type: "ready" };
for (;;) {
  const request: Parse | Job = await ask(report);
  report = "parse" in request ? parse(request.parse) : await run(request);
}

async function ask<Reply>(report: Report): Promise<Reply> {
  process.send?.(report);
  const [reply] = await once(process, "message");
  return reply;
}

function parse(code: string): Report {
  try {
    new Monty(code);
    return { type: "ready" };
  } catch (error) {
    if (!(error instanceof MontyError)) throw error;
    return { type: "ended", how: "raised", error: clipped(placeOf(error, code) + error.display("type-msg")) };
  }
}

async function run(job: Job): Promise<Ended> {
  watchdog.postMessage(job.memory);
  const program = new Program(job);
  const print = printer();
  let unreplayed = job.earlier.length;
  const printCallback = (_: string, text: string) => (unreplayed === 0 ? print(text) : undefined);
  try {
    let step = new Monty(program.text).start({ limits: { maxMemory: job.memory }, printCallback });
    while (!(step instanceof MontyComplete)) {
      if (step instanceof MontyNameLookup) step = step.resume();
      else {
        const isReplayed = step.functionName === REPLAYED && unreplayed > 0;
        if (isReplayed) unreplayed--;
        const answer = await (isReplayed ? ask<Answer>({ type: "replayed" }) : answerTo(step));
        step = step.resume("json" in answer ? { returnValue: toPython(parseStored(answer.json)) } : answer);
      }
    }
    return { type: "ended", how: "returned", ...resultOf(step.output) };
  } catch (error) {
    if (!(error instanceof MontyError)) throw error;
    const frames = error instanceof MontyRuntimeError ? error.traceback() : [];
    return { type: "ended", how: "raised", error: clipped(program.traceback(frames) + error.display("type-msg")) };
  }
}

async function answerTo({ functionName, args: [name, positional, keywords] }: MontySnapshot): Promise<Answer> {
  const raise = (type: string, message: string) => ({ exception: { type, message } });
  if (functionName !== HOST || typeof name !== "string") {
    return raise("NameError", `name '${functionName}' is not defined`);
  }
  let args: string;
  try {
    args = writeJson(toArgument([positional, keywords]));
  } catch (error) {
    return raise("TypeError", (error as Error).message);
  }
  if (Buffer.byteLength(args) <= LIMITS.python_value_bytes) return ask({ type: "call", name, args });
  return raise("ValueError", `The size of the arguments ${pastLimit("python_value_bytes")}.`);
}

function resultOf(value: unknown): Pick<Ended, "json" | "error"> {
  try {
    const json = JSON.stringify(toResult(value));
    if (Buffer.byteLength(json) <= LIMITS.python_result_bytes) return { json };
    return { error: `The code ran, but its value ${pastLimit("python_result_bytes")}.` };
  } catch (error) {
    return { error: `The code ran. ${(error as Error).message}` };
  }
}

/** Writes at once, so that the host has it even if this process is killed. */
function printer(): (text: string) => void {
  let room: number = LIMITS.python_output_length;
  return (text) => {
    if (room >= 0) writeSync(1, clipped(text, room));
    room -= text.length;
  };
}

function clipped(text: string, room: number = LIMITS.python_output_length): string {
  return text.length <= room ? text : `${text.slice(0, room)}\n[The rest ${pastLimit("python_output_length")}.]`;
}

/** Only the native error within Monty's knows where code failed to parse. */
function placeOf(error: Error, code: string): string {
  const [frame] = (error as { _native?: { traceback(): Frame[] } })._native?.traceback() ?? [];
  if (!frame) return "";
  return describeFrame({ file: "<code>", line: frame.line, text: code.split("\n")[frame.line - 1] ?? "" });
}
