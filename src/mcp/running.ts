import type { Json, JsonObject } from "../../schemas/json.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import { runOnce } from "../client/execution.ts";
import { digestText } from "../core/digest.ts";
import { INPUT_KEY } from "./asking.ts";
import { edited, partsOf } from "./editing.ts";
import { MCP_LIMITS } from "./limits.ts";
import {
  ERRORS,
  fieldsOf,
  isCurrent,
  listOf,
  META,
  type Message,
  metaOf,
  protocolError,
  type Request,
  type Server,
  written,
} from "./protocol.ts";

/** The codes by which a server says that its own work was cut off, timed out or cancelled. */
const CUT_SHORT: readonly unknown[] = [ERRORS.cutOff, -32001, -32800];

/** In the current revision, tasks are an extension with these methods. */
const TASKS = { extension: "io.modelcontextprotocol/tasks", methods: ["tasks/get", "tasks/update", "tasks/cancel"] };

/** The right to send one call to the server. */
export interface Permit {
  /** Absent if the proxy has failed open. */
  readonly receipt: string | undefined;
  /** Of the tool's definition and the arguments. */
  readonly digest: string;
  readonly arguments: JsonObject;
  readonly schema: JsonObject;
  /** Until when the server may have the call sent again, with input that it asks for. */
  readonly until: number;
  /** The call has been sent before. */
  readonly isLaterRound?: boolean;
}

/** What one request leaves for a later one about a call that has not ended. */
export interface Note {
  readonly receipt?: string | undefined;
  readonly until: number;
  readonly isCancelled?: boolean;
}

/** The proxy keeps notes in memory, and the gateway in the caller's ledger. A note past `until` is not found. */
export interface Notes {
  /** The note replaces those under the same key, unless it `joins` them. */
  put(key: string, note: Note, joins?: boolean): Promise<void>;
  /** One of the notes under a key. With `spends`, no other reader gets that note. */
  get(key: string, spends: boolean): Promise<Note | undefined>;
}

export interface RunningParts {
  readonly server: Server;
  readonly notes: Notes;
  /** One credential at the server serves many people, so each may ask only about the tasks that they started. */
  readonly isShared: boolean;
  /** Never throws. */
  report(receipt: string, status: CallOutcome): Promise<void>;
}

const roundKey = (digest: string, state: Json | undefined) =>
  `round/${digestText(`${digest}/${JSON.stringify(typeof state === "string" ? state : null)}`)}`;
const taskKey = (id: Json | undefined) => `task/${digestText(JSON.stringify(typeof id === "string" ? id : null))}`;

/** Consumed calls, from when they are sent until their outcome is known, which may take several requests. */
export class RunningCalls {
  readonly #parts: RunningParts;

  constructor(parts: RunningParts) {
    this.#parts = parts;
  }

  /** What is noted of the call that this one continues. It is given once, and only for the same tool and arguments. */
  async resume({ params = {} }: Request, digest: string): Promise<Note | undefined> {
    const hasInput = params.inputResponses !== undefined && !(INPUT_KEY in fieldsOf(params.inputResponses));
    if (params.requestState === undefined && !hasInput) return undefined;
    return this.#parts.notes.get(roundKey(digest, params.requestState), true);
  }

  /** The only place from which a `tools/call` is sent. A cancellation or a crash leaves its outcome unknown. */
  async send(call: Request, permit: Permit, signal: AbortSignal): Promise<Message> {
    const { server, notes } = this.#parts;
    const { receipt, digest, until, isLaterRound } = permit;
    const { name, task, _meta, requestState, inputResponses: input } = call.params ?? {};
    const inputResponses = INPUT_KEY in fieldsOf(input) ? undefined : input;
    const params = { name, arguments: permit.arguments, task, _meta, requestState, inputResponses } as JsonObject;
    // An earlier round may have acted, so a later one that is never sent has not failed.
    if (isLaterRound) signal.throwIfAborted();
    const request = written({ id: call.id, method: call.method, params });
    const answer = await runOnce(() => server.request(request, signal, permit.schema), {
      signal,
      outcomeOf: (answer) => (taskOf(call, answer) === undefined ? outcomeOf(answer) : "unknown"),
      report: (outcome) => this.#report(receipt, outcome),
    });

    const taskId = taskOf(call, answer);
    if (answer.result?.resultType === "input_required")
      await notes.put(roundKey(digest, answer.result.requestState), { receipt, until }, true);
    else if (taskId !== undefined)
      await notes.put(taskKey(taskId), { receipt, until: Date.now() + MCP_LIMITS.task_ms });
    return answer;
  }

  /**
   * The answer to a request that names a task which the caller did not start, if that matters. `aboutTask` checks
   * `taskId` itself, as it reads that note anyway.
   */
  async refuseOthersTasks(request: Request): Promise<Message | undefined> {
    if (!this.#parts.isShared) return undefined;
    const { method, params } = request;
    const followed = method === "subscriptions/listen" ? membersNamed(params, /^notifications$/iu) : [];
    const ids = isAboutTask(request)
      ? membersNamed(params, /^taskId$/iu).filter((id) => id !== params?.taskId)
      : followed.flatMap((filter) => membersNamed(filter, /^taskIds$/iu)).flatMap(listOf);
    for (const id of new Set(ids)) if (!(await this.#isOwn(id))) return noSuchTask(request);
    return undefined;
  }

  /** A page of `tasks/list`, less the tasks of others. */
  async screenTasks(page: Message): Promise<Message> {
    if (!this.#parts.isShared) return page;
    const tasks = listOf(page.result?.tasks).slice(0, MCP_LIMITS.listed_tasks);
    const areOwn = await Promise.all(tasks.map((task) => this.#isOwn(fieldsOf(task).taskId)));
    const own = (text = "") => (text.startsWith("[") ? partsOf(text) : []).filter((_, at) => areOwn[at]);
    return edited(page, ["result", "tasks"], (text) => `[${own(text).join()}]`);
  }

  async #isOwn(taskId: Json | undefined): Promise<boolean> {
    return (await this.#parts.notes.get(taskKey(taskId), false)) !== undefined;
  }

  /** Passes on a request about a task, and reports the task's outcome if the answer tells the client of it. */
  async aboutTask(request: Request, signal: AbortSignal): Promise<Message> {
    const { server, notes, isShared } = this.#parts;
    const { method, params = {} } = request;
    const key = taskKey(params.taskId);
    const task = await notes.get(key, false);
    if (!task && isShared) return noSuchTask(request);
    if (task && method === "tasks/cancel") await notes.put(key, { ...task, isCancelled: true });

    const answer = await server.request(request, signal);
    const outcome = answer.result && taskOutcome(method, answer.result);
    if (task?.receipt && outcome) {
      await this.#report(task.receipt, task.isCancelled && outcome === "failed" ? "unknown" : outcome);
      await notes.put(key, { until: Math.min(task.until, Date.now() + MCP_LIMITS.ended_task_ms) });
    }
    return answer;
  }

  async #report(receipt: string | undefined, status: CallOutcome): Promise<void> {
    if (receipt !== undefined && status !== "unknown") await this.#parts.report(receipt, status);
  }
}

export function isAboutTask({ method }: Request): boolean {
  return method.startsWith("tasks/") && method !== "tasks/list";
}

/** To a parser that ignores case, `TaskId` would be a second `taskId`. */
function membersNamed(value: Json | undefined, name: RegExp): Json[] {
  return Object.entries(fieldsOf(value)).flatMap(([key, member]) => (name.test(key) ? [member] : []));
}

/** What a server says of a task that it does not know. A fault of the request itself comes first. */
function noSuchTask(request: Request): Message {
  const { id, method } = request;
  if (isCurrent(request) && isAboutTask(request)) {
    if (!TASKS.methods.includes(method)) return protocolError(id, ERRORS.methodNotFound, "There is no such method.");
    const { extensions } = fieldsOf(metaOf(request)[META.capabilities]);
    if (!(TASKS.extension in fieldsOf(extensions))) {
      const data = { requiredCapabilities: { extensions: { [TASKS.extension]: {} } } };
      const message = `The client must declare the extension ${TASKS.extension}.`;
      return written({ id, error: { code: ERRORS.missingCapability, message, data } });
    }
  }
  return protocolError(id, ERRORS.invalidParams, "This session has no such task.");
}

function outcomeOf({
  result = {},
  error,
}: {
  result?: JsonObject | undefined;
  error?: JsonObject | undefined;
}): CallOutcome {
  if (error) return CUT_SHORT.includes(error.code) ? "unknown" : "failed";
  if (result.resultType === "input_required") return "unknown";
  return result.isError === true ? "failed" : "succeeded";
}

/** The id of the task that a call has become, if it has. */
function taskOf({ params }: Request, { result = {} }: Message): string | undefined {
  const { taskId } = result.resultType === "task" ? result : fieldsOf(params?.task && result.task);
  return typeof taskId === "string" ? taskId : undefined;
}

/** The legacy revision has a method for a task's result, and the current one puts it in the task. */
function taskOutcome(method: string, task: JsonObject): CallOutcome | undefined {
  if (method === "tasks/result") return outcomeOf({ result: task });
  if (method !== "tasks/get") return undefined;
  if (task.status === "cancelled") return "unknown";
  if (task.status === "failed") return outcomeOf({ error: fieldsOf(task.error) });
  return task.status === "completed" && task.result ? outcomeOf({ result: fieldsOf(task.result) }) : undefined;
}
