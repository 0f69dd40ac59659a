import type { Json, JsonObject } from "../../../schemas/json.ts";
import type { CallOutcome } from "../../../schemas/problems.ts";
import { runOnce } from "../../client/execution.ts";
import type { Countersign } from "../../client/index.ts";
import { randomId } from "../../client/json.ts";
import { reasonOf } from "../command.ts";
import { printError } from "../terminal.ts";
import { PROXY_LIMITS, within } from "./limits.ts";
import { type Answer, fieldsOf, Peer, type Request } from "./peer.ts";

/** The codes by which a server says that its own work was cut off, timed out or cancelled. */
const CUT_SHORT: readonly unknown[] = [-32000, -32001, -32800];

/** The right to send one call to the server. */
export interface Permit {
  /** Absent if the proxy has failed open. */
  readonly receipt: string | undefined;
  /** Of the tool's definition and the arguments. */
  readonly digest: string;
  readonly arguments: JsonObject;
  /** Until when the server may have the call sent again, with input that it asks for. */
  readonly until: number;
  /** What such a later round carries. */
  readonly round?: { requestState: Json | undefined; inputResponses?: Json | undefined };
}

/** Consumed calls, from when they are sent until their outcome is known, which may take several requests. */
export class RunningCalls {
  readonly #countersign: Countersign;
  readonly #server: Peer;
  /** By the `requestState` that the client was given in place of the server's. */
  readonly #paused = new Map<Json | undefined, Permit>();
  /** By the id of the task that a call became. */
  readonly #tasks = new Map<Json | undefined, { receipt: string | undefined; cancelled?: boolean }>();

  constructor(countersign: Countersign, server: Peer) {
    this.#countersign = countersign;
    this.#server = server;
  }

  /** The permit of the call that this one continues. It is given once, and only for the same tool and arguments. */
  resume({ params = {} }: Request, digest: string): Permit | undefined {
    const permit = this.#paused.get(params.requestState);
    if (permit?.digest !== digest || Date.now() > permit.until) return undefined;
    this.#paused.delete(params.requestState);
    return { ...permit, round: { requestState: permit.round?.requestState, inputResponses: params.inputResponses } };
  }

  /** The only place from which a `tools/call` is sent. A cancellation or a crash leaves its outcome unknown. */
  async send(call: Request, permit: Permit, signal: AbortSignal): Promise<Answer> {
    const { name, task, _meta } = call.params ?? {};
    const params = { name, arguments: permit.arguments, task, _meta, ...permit.round } as JsonObject;
    // An earlier round may have acted, so a later one that is never sent has not failed.
    if (permit.round) signal.throwIfAborted();
    const answer = await runOnce(() => this.#server.request({ ...call, params }, signal), {
      signal,
      outcomeOf: (answer) => (taskOf(call, answer) === undefined ? outcomeOf(answer) : "unknown"),
      report: (outcome) => this.#report(permit.receipt, outcome),
    });
    const result = "result" in answer ? answer.result : {};

    if (result.resultType === "input_required") {
      const requestState = randomId();
      remember(this.#paused, requestState, { ...permit, round: { requestState: result.requestState } });
      return { result: { ...result, requestState } };
    }
    const taskId = taskOf(call, answer);
    if (taskId !== undefined) remember(this.#tasks, taskId, { receipt: permit.receipt });
    return answer;
  }

  /** Passes any other request on, and reports a task's outcome if the answer tells the client of it. */
  async forward(request: Request, signal: AbortSignal): Promise<Answer> {
    const { method, params: { taskId } = {} } = request;
    const task = this.#tasks.get(taskId);
    if (task && method === "tasks/cancel") task.cancelled = true;
    const answer = await this.#server.request(request, signal);
    const outcome = "result" in answer && taskOutcome(method, answer.result);
    if (task && outcome && this.#tasks.delete(taskId)) {
      await this.#report(task.receipt, task.cancelled && outcome === "failed" ? "unknown" : outcome);
    }
    return answer;
  }

  /** Awaited before the client hears, so that its next call finds a counter of successes moved. */
  async #report(receipt: string | undefined, status: CallOutcome): Promise<void> {
    if (receipt === undefined || status === "unknown") return;
    await within(PROXY_LIMITS.report_ms, () => this.#countersign.reportOutcome({ receipt, status })).catch(
      (error: unknown) => printError(`The outcome of ${receipt} was not recorded. ${reasonOf(error)}`),
    );
  }
}

function outcomeOf(answer: Answer): CallOutcome {
  if ("error" in answer) return Peer.isLost(answer) || CUT_SHORT.includes(answer.error.code) ? "unknown" : "failed";
  if (answer.result.resultType === "input_required") return "unknown";
  return answer.result.isError === true ? "failed" : "succeeded";
}

/** The id of the task that a call has become, if it has. */
function taskOf({ params }: Request, answer: Answer): string | undefined {
  const result = "result" in answer ? answer.result : {};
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

/** Past the limit the oldest is forgotten, and its outcome stays unknown. */
function remember<Value>(map: Map<Json | undefined, Value>, key: string, value: Value): void {
  map.set(key, value);
  if (map.size > PROXY_LIMITS.open_requests) map.delete(map.keys().next().value);
}
