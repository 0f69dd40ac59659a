/**
 * A session's state is its snippets, and the answers that their calls got. Monty's own REPL cannot call the host, so the
 * variables are restored by running the snippets again against those answers.
 */
import * as v from "valibot";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { digestJson } from "../../core/digest.ts";
import { ExecutionFailed } from "../errors.ts";
import type { Interpreter } from "./interpreter.ts";
import { type Answer, type Call, type Job, NONE } from "./messages.ts";

export const START_AGAIN = "Pass reset: true to empty the session, or use another name.";

const Recorded = v.strictObject({
  digest: v.string(),
  answer: v.union([
    v.strictObject({ json: v.string() }),
    v.strictObject({ exception: v.strictObject({ type: v.string(), message: v.string() }) }),
  ]),
});
const Entry = v.strictObject({ code: v.string(), raised: v.boolean(), calls: v.array(Recorded) });
const State = v.pipe(v.string(), v.parseJson(), v.strictObject({ v: v.literal(1), snippets: v.array(Entry) }));

export type History = readonly v.InferOutput<typeof Entry>[];

export function readHistory(state: string): History {
  const read = v.safeParse(State, state);
  if (read.success) return read.output.snippets;
  throw new ExecutionFailed("damaged", `The session does not hold Python state that can be read. ${START_AGAIN}`);
}

export function writeHistory(snippets: History): string {
  return JSON.stringify({ v: 1, snippets });
}

/** Why a history is too large to keep, if it is. */
export function excessOf(history: History): string | undefined {
  if (history.length > LIMITS.python_snippets) return pastLimit("python_snippets");
  if (Buffer.byteLength(writeHistory(history)) > LIMITS.python_history_bytes) return pastLimit("python_history_bytes");
  return undefined;
}

/** The calls of a running snippet. It stops growing once it is too large to keep. */
export class Recording {
  readonly calls: v.InferOutput<typeof Recorded>[] = [];
  #bytes = 0;

  add(call: Call, answer: Answer): void {
    if (this.#bytes > LIMITS.python_history_bytes) return;
    const recorded = { digest: digestOf(call), answer };
    this.#bytes += Buffer.byteLength(JSON.stringify(recorded));
    this.calls.push(recorded);
  }
}

/**
 * Starts a job, and takes it through its earlier snippets. Nothing here can reach a tool or a file.
 *
 * @returns What to send for the job's own code to run, or nothing if the snippets did not make just the recorded calls.
 */
export async function replay(
  interpreter: Interpreter,
  history: History,
  job: Omit<Job, "earlier">,
): Promise<Job | Answer | undefined> {
  let next: Job | Answer = { ...job, earlier: history.map(({ code, raised }) => ({ code, raised })) };
  for (const { calls } of history) {
    for (const { digest, answer } of calls) {
      const report = await interpreter.send(next);
      if (report.type !== "call" || digestOf(report) !== digest) return undefined;
      next = answer;
    }
    if ((await interpreter.send(next)).type !== "replayed") return undefined;
    next = NONE;
  }
  return next;
}

function digestOf({ name, args }: Call): string {
  return digestJson([name, args]);
}
