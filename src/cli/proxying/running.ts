import type { Json, JsonObject } from "../../../schemas/json.ts";
import { randomId } from "../../client/ids.ts";
import type { Countersign, OutcomeReport } from "../../client/index.ts";
import { printError } from "../terminal.ts";
import { PROXY_LIMITS, within } from "./limits.ts";
import { type Answer, fieldsOf, type Request, reasonOf } from "./messages.ts";
import { Peer } from "./peer.ts";

/** The right to send one call to the server. */
export interface Permit {
  readonly receipt: string;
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
  /** Receipts, by the id of the task that their call became. */
  readonly #tasks = new Map<Json | undefined, string>();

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
    const answer = await this.#server.request({ ...call, params }, signal);
    const result = "result" in answer ? answer.result : {};

    if (result.resultType === "input_required") {
      const requestState = randomId();
      remember(this.#paused, requestState, { ...permit, round: { requestState: result.requestState } });
      return { result: { ...result, requestState } };
    }
    const { taskId } = result.resultType === "task" ? result : fieldsOf(task && result.task);
    if (typeof taskId === "string") remember(this.#tasks, taskId, permit.receipt);
    else if (!Peer.isLost(answer)) await this.#report(permit.receipt, statusOf(answer));
    return answer;
  }

  /** Reports a task's outcome, if the answer to some other request has told the client of it. */
  async observe({ method, params }: Request, answer: Answer): Promise<void> {
    const receipt = this.#tasks.get(params?.taskId);
    const status = receipt && "result" in answer && taskStatus(method, answer.result);
    if (!status) return;
    this.#tasks.delete(params?.taskId);
    await this.#report(receipt, status);
  }

  /** Awaited before the client hears, so that its next call finds a counter of successes moved. */
  async #report(receipt: string, status: OutcomeReport["status"]): Promise<void> {
    await within(PROXY_LIMITS.report_ms, () => this.#countersign.reportOutcome({ receipt, status })).catch(
      (error: unknown) => printError(`The outcome of ${receipt} was not recorded. ${reasonOf(error)}`),
    );
  }
}

function statusOf(answer: Answer): OutcomeReport["status"] {
  return "error" in answer || answer.result.isError === true ? "failed" : "succeeded";
}

/** The legacy revision has a method for a task's result, and the current one puts it in the task. */
function taskStatus(method: string, result: JsonObject): OutcomeReport["status"] | undefined {
  if (method === "tasks/result") return statusOf({ result });
  if (method !== "tasks/get") return undefined;
  if (result.status === "failed") return "failed";
  return result.status === "completed" && result.result ? statusOf({ result: fieldsOf(result.result) }) : undefined;
}

/** Past the limit the oldest is forgotten, and its outcome stays unknown. */
function remember<Value>(map: Map<Json | undefined, Value>, key: string, value: Value): void {
  map.set(key, value);
  if (map.size > PROXY_LIMITS.open_requests) map.delete(map.keys().next().value);
}
