/** `countersign/langchain`: the adapter for LangChain and LangGraph. */
import type { CallbackManagerForToolRun } from "@langchain/core/callbacks/manager";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import {
  DynamicStructuredTool,
  DynamicTool,
  StructuredTool,
  type StructuredToolInterface,
  Tool,
  type ToolRunnableConfig,
} from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import type { InferInteropZodOutput } from "@langchain/core/utils/types";
import { Command, type CommandParams, interrupt, isCommand, isGraphBubbleUp, task } from "@langchain/langgraph";
import { digestJson } from "../../core/digest.ts";
import { CountersignError } from "../errors.ts";
import type { Adapted, FrameworkCall, Gate, Guarded, PendingCall, Terms } from "./gate.ts";
import { guardEach, unguardable } from "./gate.ts";

export type { Attestation, Guarded, GuardOptions, PendingCall, Terms, ToolCall } from "./gate.ts";

/** What to resume an interrupt with. `true` only has the service asked again, and anything else withdraws the call. */
export interface Resume {
  approved: boolean;
  /** For the model, if the call is withdrawn. */
  reason?: string | undefined;
}

type Config = ToolRunnableConfig & { state?: { messages?: BaseMessage[] } };
type InputOf<Schema> = [InferInteropZodOutput<Schema>] extends [never] ? unknown : InferInteropZodOutput<Schema>;

/** The method in which a tool acts. Middleware comes before the parser, and only this sees the values that will run. */
interface Acting {
  _call(input: unknown, manager: CallbackManagerForToolRun | undefined, config: Config): unknown;
}

/** These lead nowhere but to `_call`. */
const CALLS = new Set<unknown>([StructuredTool, DynamicStructuredTool, Tool, DynamicTool].map((t) => t.prototype.call));

/**
 * Puts tools behind Countersign. A call that needs a person interrupts the graph with a `PendingCall`, and one that may
 * not run is answered by a `ToolMessage` with the status `error`.
 *
 * @throws TypeError if a tool has no terms, or does not run in this process as a `StructuredTool` does.
 *
 * @example
 * const guarded = guard({ transfer }, { transfer: { capabilities: ["payment.send"], effect: "write" } });
 * const agent = createAgent({ model, checkpointer, tools: guarded.tools(session, { onChallenge }) });
 */
export function guard<Tools extends Record<string, StructuredToolInterface>>(
  tools: Tools,
  terms: { readonly [Key in keyof NoInfer<Tools>]: Terms },
): Guarded<Tools[keyof Tools][], { [Key in keyof Tools]: InputOf<Tools[Key]["schema"]> }> {
  const guarded = guardEach(tools, terms, adapt);
  return { ...guarded, tools: (...args) => Object.values(guarded.tools(...args)) as Tools[keyof Tools][] };
}

function adapt(tool: StructuredToolInterface, key: string): Adapted<StructuredToolInterface> {
  if (!(tool instanceof StructuredTool)) throw unguardable(key, "it is not a StructuredTool");
  if (tool.metadata?.headlessTool) throw unguardable(key, "it is headless, so a client runs it");
  if (tool.invoke !== StructuredTool.prototype.invoke || !CALLS.has(tool.call)) {
    throw unguardable(key, "it overrides invoke or call, and so could act before the gate");
  }
  return {
    name: tool.name,
    description: tool.description,
    inputSchema: () => toJsonSchema(tool.schema),
    behind: (gate) => Object.assign(Object.create(tool), acting(tool, gate)),
  };
}

function acting(tool: StructuredTool, gate: Gate): Acting {
  // A `Tool` is called with `{input}`, and acts on the bare string.
  const bare = tool instanceof Tool;
  return {
    async _call(given, manager, config) {
      const request = callOf(bare ? { input: given } : given, config);
      // Only a graph with a checkpointer can be interrupted. A thread's id says neither.
      const { __pregel_checkpointer: checkpointer, thread_id: thread } = config.configurable ?? {};
      const canPause = Boolean(checkpointer) && thread !== undefined;
      const act = async () => {
        const withdrawn = canPause ? await pause(gate, request) : undefined;
        const permit = withdrawn ?? (await gate.consume(request));
        if (permit instanceof CountersignError) return failure(tool, request.id ?? "", permit);
        return permit.stream(
          async function* (input) {
            const result = await (tool as unknown as Acting)._call(bare ? given : input, manager, config);
            return isAsyncGenerator(result) ? yield* result : result;
          },
          (result) =>
            isError(hasArtifact(tool) && Array.isArray(result) ? result[0] : result) ? "failed" : "succeeded",
        );
      };
      return canPause && sharesNode(config) ? keeping(request, act, manager) : act();
    },
  };
}

/** `createAgent` sends each call to a node of its own, whereas a `ToolNode` on an edge runs all of a turn's calls. */
function sharesNode({ metadata }: Config): boolean {
  const path = metadata?.langgraph_path;
  return !Array.isArray(path) || path[0] !== "__pregel_push";
}

/**
 * A node starts again when any of its calls resumes, and one that had run would then be denied as a replay. As a task, it
 * has its result kept and its own interrupts. The name keeps a result from going to another call.
 */
async function keeping(
  { id = "" }: FrameworkCall<unknown>,
  act: () => Promise<unknown>,
  manager: CallbackManagerForToolRun | undefined,
): Promise<unknown> {
  let thrown: unknown;
  const kept = await task(`countersign_${digestJson(id).replace(/\W/g, "")}`, async () => {
    try {
      const result = await resultOf(await act(), manager);
      if (!isCommand(result)) return { result };
      // A checkpoint gives messages back as they were, but not a command.
      const { graph, update, goto, resume } = result;
      return { command: { graph, update, goto, resume } as CommandParams };
    } catch (error) {
      if (isGraphBubbleUp(error)) throw error;
      // A task's error would end the graph, where a tool's is the node's to handle.
      thrown = error;
      return { failure: error instanceof Error ? error.message : String(error) };
    }
  })();
  if (kept.failure !== undefined) throw thrown ?? new Error(kept.failure);
  return kept.command ? new Command(kept.command) : kept.result;
}

/** Runs a generator to its end as `StructuredTool` does, since a checkpoint cannot hold one. */
async function resultOf(answer: unknown, manager: CallbackManagerForToolRun | undefined): Promise<unknown> {
  if (!isAsyncGenerator(answer)) return answer;
  for (;;) {
    const { done, value } = await answer.next();
    if (done) return value;
    await manager?.handleToolEvent(value).catch((error: unknown) => manager.handleToolError(error));
  }
}

/** Interrupts for as long as the call needs a person, and returns an error if the application withdraws it. */
async function pause(gate: Gate, request: FrameworkCall<unknown>): Promise<CountersignError | undefined> {
  // A resumed tool starts from the top. A task's result is kept, so each interrupt is met again and its answer read.
  const ask = task("countersign", async () => ({ pending: await gate.ask(request) }));
  for (;;) {
    const { pending } = await ask();
    if (!pending) return undefined;
    const answer = interrupt<PendingCall, Resume | undefined>(pending);
    if (answer?.approved !== true) {
      await gate.withdraw(pending);
      return new CountersignError("challenge_cancelled", answer?.reason ?? "The request for approval was withdrawn.");
    }
  }
}

function callOf(input: unknown, { toolCall, state, signal }: Config): FrameworkCall<unknown> {
  const id = toolCall?.id;
  const turns = state?.messages?.filter(
    (message) => AIMessage.isInstance(message) && message.tool_calls?.some((call) => call.id === id),
  );
  // The last of them is this call's own.
  return { id, reuses: Math.max(0, (turns?.length ?? 0) - 1), input, signal };
}

/** Returned and not thrown, because under any middleware a tool's error ends the run. */
function failure(tool: StructuredTool, id: string, error: CountersignError): unknown {
  const message = new ToolMessage({ name: tool.name, tool_call_id: id, status: "error", content: String(error) });
  return hasArtifact(tool) ? [message, undefined] : message;
}

function hasArtifact({ responseFormat }: StructuredTool): boolean {
  return responseFormat === "content_and_artifact";
}

/** Whether a tool's result is a message with the status `error`, or a command that answers with one. */
function isError(result: unknown): boolean {
  if (!isCommand(result)) return ToolMessage.isInstance(result) && result.status === "error";
  const update = Array.isArray(result.update) ? Object.fromEntries(result.update) : result.update;
  const last = [(update as { messages?: unknown } | undefined)?.messages].flat().at(-1);
  return isError(last);
}

function isAsyncGenerator(value: unknown): value is AsyncGenerator<unknown, unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value && "next" in value;
}
