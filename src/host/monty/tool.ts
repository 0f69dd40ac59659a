import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { described, optional } from "../../../schemas/fields.ts";
import type { Json } from "../../../schemas/json.ts";
import { DEFAULTS, LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { Slug } from "../../../schemas/primitives.ts";
import { CountersignError } from "../../client/errors.ts";
import { digestJson } from "../../core/digest.ts";
import { ExecutionFailed } from "../errors.ts";
import { defineTool, type Tool, type ToolContext } from "../tool.ts";
import { answer, functionsFor, type PythonFunction } from "./functions.ts";
import { Interpreter } from "./interpreter.ts";
import { type Answer, type Call, type Ended, type Job, NONE, type Report } from "./messages.ts";

export interface MontyOptions {
  /** What Python may call. Each must also be registered with the host. */
  tools?: readonly Tool[] | undefined;
  /** `monty`, if absent. */
  name?: string | undefined;
  /** How long a call's code may compute. Waiting for a tool, a file or a person does not count. 10, if absent. */
  seconds?: number | undefined;
  /** The bytes of Python's heap. 64 MiB, if absent. */
  memory?: number | undefined;
}

export interface PythonInput {
  code: string;
  session?: string | undefined;
  reset?: boolean | undefined;
}

export interface PythonResult {
  /** The last expression's, or `null`. */
  readonly value: Json;
  readonly printed: string;
  /** A traceback, or the limit that stopped the code. What it did before that has happened. */
  readonly error?: string;
  /** Why the session does not hold this call's variables, though its code ran. */
  readonly not_saved?: string;
}

interface Settings {
  readonly functions: ReadonlyMap<string, PythonFunction>;
  readonly seconds: number;
  readonly memory: number;
}

const Input = v.strictObject({
  code: described(v.pipe(v.string(), v.maxLength(LIMITS.python_code_length)), "Python source."),
  session: optional(Slug, "A name under which variables and functions are kept for later calls."),
  reset: optional(v.boolean(), "Empty the session first."),
});

const DESCRIPTION = `Run Python, and get the value of its last expression and what it printed.
It is a subset: no class, match, del, yield, str.format or % formatting (use f-strings), and no clock or randomness. \
It can import json, re, math, datetime, typing and pathlib.
For files, use Path(...).read_text() and write_text(), and not open(). Relative paths start in the workspace. \
Join paths with Path(a, b): the operator / takes only a string literal.
What is denied raises PermissionError. Code that raises keeps its side effects, and in a session its variables so far.`;

/**
 * Makes a tool that runs Python. Each file access in it is an action, and each call of one of `tools` a nested call.
 *
 * - A tool's function takes arguments by name, or by position with the required ones first, and needs no `await`. A denial
 *   raises `PermissionError`, unfit arguments or a limit `ValueError`, a file's fault an `OSError` or a
 *   `UnicodeDecodeError`, and any other error `RuntimeError`.
 * - In arguments, a tuple becomes a list, and a path, function or range its text. Anything else that JSON cannot hold
 *   raises `TypeError`, as do an integer past 64 bits and Monty's spellings of a cycle, such as the string `[...]`. In
 *   `value`, a set or bytes is a list, an object its type and fields, and the rest a string, as is an integer past 2^53.
 * - `Path` needs no import. Its other file methods, and `open()`, raise `NotImplementedError`. `path / "name"` takes only
 *   a string literal: use `Path(a, b)` or `joinpath`.
 * - A function that `map` or `sorted` calls cannot reach a tool or a file. Use a comprehension.
 * - A function sees a global that is bound below it only if an unindented `def` or `=` binds it.
 * - In a session, a snippet that raises keeps what it had assigned, and one that is stopped leaves the session as it was.
 *   `reset` empties it, but keeps its classification and labels. If the load is denied or the file is damaged, the call
 *   throws and no code runs. A replay that makes other calls than were recorded throws `ExecutionFailed`, as `diverged`.
 *
 * @example
 * const python = monty({ tools: [fetchUrl] });
 * const host = new ToolHost({ session, root, tools: [python, fetchUrl], backends, policies });
 * const { output } = await host.invoke(python, { code: "n = len(Path('notes.txt').read_text())", session: "main" });
 */
export function monty(options: MontyOptions = {}): Tool<PythonInput, PythonResult> {
  const { tools = [], name = "monty", seconds = DEFAULTS.python_seconds, memory = DEFAULTS.python_memory } = options;
  if (!(seconds > 0 && seconds <= LIMITS.python_seconds)) {
    throw new TypeError(`seconds must be above 0, and at most ${LIMITS.python_seconds}.`);
  }
  if (!Number.isSafeInteger(memory) || memory <= 0) throw new TypeError("memory must be a whole number of bytes.");
  const functions = functionsFor(tools);
  const summaries = Array.from(functions.values(), ({ summary }) => `\n- ${summary}`).join("");
  const delegated = tools.flatMap(({ definition }) => definition.capabilities);

  return defineTool({
    name,
    description:
      DESCRIPTION + (summaries && `\nThese functions take and return JSON values, without await:${summaries}`),
    input: toStandardJsonSchema(Input),
    capabilities: [...new Set(["fs.read", "fs.write", "data.read", "data.write", ...delegated])],
    effect: "write",
    resources: [{ kind: "repl", from: "/session", access: "write", optional: true }],
    async run(input, context): Promise<PythonResult> {
      const interpreter = await Interpreter.start(context.signal);
      const running = run(interpreter, input, { functions, seconds, memory }, context);
      const { json = "null", error, unsaved } = await running.finally(() => interpreter.end());
      const printed = await interpreter.end();
      return { value: JSON.parse(json), printed, ...(error && { error }), ...(unsaved && { not_saved: unsaved }) };
    },
  });
}

async function run(
  interpreter: Interpreter,
  { code, session, reset }: PythonInput,
  { functions, seconds, memory }: Settings,
  context: ToolContext,
): Promise<Partial<Ended> & { unsaved?: string | undefined }> {
  const job = { functions: [...functions.keys()], memory };

  // 1. Code that does not parse touches nothing.
  interpreter.allow(seconds);
  const parsed = await interpreter.send({ parse: code });
  if (parsed.type === "ended") return parsed;

  // 2. Restore the session. It replayed within `seconds` when it was saved, and the machine may be busier now.
  const stored = session === undefined ? undefined : await context.sessions.load(session);
  const earlier = stored && !reset ? readHistory(stored.state) : [];
  interpreter.allow(2 * seconds);
  const start = await replay(interpreter, earlier, { ...job, code });
  if (!start)
    throw new ExecutionFailed("diverged", `The session could not be restored, so nothing ran. ${START_AGAIN}`);

  // 3. Run the code. Only here does a call have an effect.
  const recording = new Recording();
  interpreter.allow(seconds);
  let report: Report = await interpreter.send(start);
  while (report.type === "call") {
    const given = await answer(report, functions, context);
    if (session !== undefined) recording.add(report, given);
    report = await interpreter.send(given);
  }
  if (report.type !== "ended") throw new ExecutionFailed("out_of_turn", "Python's process spoke out of turn.");
  if (session === undefined) return report;

  // 4. Save only what is seen to replay. The effects have happened, so a failure here must not look like the code's.
  const history: History = [...earlier, { code, raised: report.how === "raised", calls: recording.calls }];
  const unsaved = (why: string) => ({ ...report, unsaved: `This call's effects stand, but not its variables. ${why}` });
  if (report.how === "stopped") return unsaved("The code was stopped.");
  const excess = excessOf(history);
  if (excess) return unsaved(`The session ${excess}. ${START_AGAIN}`);
  interpreter.allow(seconds);
  if (!(await replay(interpreter, history, { ...job, code: "" }))) {
    return unsaved("With this code, the session would not replay alike within the limits on time and memory.");
  }
  try {
    await context.sessions.save(session, writeHistory(history), stored?.version ?? 0);
    return report;
  } catch (error) {
    context.signal.throwIfAborted();
    return unsaved(error instanceof CountersignError ? error.message : "The session's store failed.");
  }
}

const START_AGAIN = "Pass reset: true to empty the session, or use another name.";

const Recorded = v.strictObject({
  digest: v.string(),
  answer: v.union([
    v.strictObject({ json: v.string() }),
    v.strictObject({ exception: v.strictObject({ type: v.string(), message: v.string() }) }),
  ]),
});
const Entry = v.strictObject({ code: v.string(), raised: v.boolean(), calls: v.array(Recorded) });
const State = v.pipe(v.string(), v.parseJson(), v.strictObject({ v: v.literal(1), snippets: v.array(Entry) }));

/**
 * A session's state is its snippets, and the answers that their calls got. Monty's own REPL cannot call the host, so the
 * variables are restored by running the snippets again against those answers.
 */
type History = readonly v.InferOutput<typeof Entry>[];

function readHistory(state: string): History {
  const read = v.safeParse(State, state);
  if (read.success) return read.output.snippets;
  throw new ExecutionFailed("damaged", `The session does not hold Python state that can be read. ${START_AGAIN}`);
}

function writeHistory(snippets: History): string {
  return JSON.stringify({ v: 1, snippets });
}

/** Why a history is too large to keep, if it is. */
function excessOf(history: History): string | undefined {
  if (history.length > LIMITS.python_snippets) return pastLimit("python_snippets");
  if (Buffer.byteLength(writeHistory(history)) > LIMITS.python_history_bytes) return pastLimit("python_history_bytes");
  return undefined;
}

/** The calls of a running snippet. It stops growing once it is too large to keep. */
class Recording {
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
async function replay(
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
