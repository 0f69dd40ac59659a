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
import { toJsonSchema, Validator } from "@langchain/core/utils/json_schema";
import { type InferInteropZodOutput, interopParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import { Command, type CommandParams, interrupt, isCommand, isGraphBubbleUp, task } from "@langchain/langgraph";
import { digestJson } from "../../core/digest.ts";
import { CountersignError } from "../errors.ts";
import type { Adapted, FrameworkCall, Gate, Guarded, Terms } from "./gate.ts";
import { guardEach, unguardable } from "./gate.ts";
import { type Parse, resultText } from "./input.ts";
import type { PendingCall } from "./pending.ts";

export type { Attestation, EditedCall, Guarded, GuardOptions, Terms } from "./gate.ts";
export type { PendingCall, ToolCall } from "./pending.ts";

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
 * - A `ToolNode` in your own graph starts again on resuming. Each call there runs as a task, so one that has ended keeps its
 *   result, which the checkpoint and the `updates` stream hold. Interrupts may come one at a time: resume until none does.
 * - Invoke a tool yourself with a tool call. Bare arguments have no id, and are refused.
 * - A tool that answers with a `ToolMessage` of the status `error`, alone or last in a `Command`, has `failed`.
 * - An edit's note goes before the content of the tool's message. An artifact is unchanged.
 * - It reads two internal names of LangGraph. If `__pregel_checkpointer` changes, the model gets the link in place of a
 *   pause. If `__pregel_push` does, every call runs as a task.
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
  const parse: Parse = async (text) => {
    const parsed = await parseBy(tool.schema, JSON.parse(text));
    return bare ? { input: parsed } : parsed;
  };
  return {
    async _call(given, manager, config) {
      const request = callOf(bare ? { input: given } : given, config, parse);
      // Only a graph with a checkpointer can be interrupted. A thread's id says neither.
      const { __pregel_checkpointer: checkpointer, thread_id: thread } = config.configurable ?? {};
      const canPause = Boolean(checkpointer) && thread !== undefined;
      const act = async () => {
        const withdrawn = canPause ? await pause(gate, request) : undefined;
        const permit = withdrawn ?? (await gate.consume(request));
        if (permit instanceof CountersignError) return failure(tool, request.id ?? "", permit);
        return permit.stream(
          async function* (input) {
            const result = await (tool as unknown as Acting)._call(
              bare ? (input as { input: unknown }).input : input,
              manager,
              config,
            );
            const ended = isAsyncGenerator(result) ? yield* result : result;
            if (!permit.note) return ended;
            const noted = (content: unknown) => withNote(content, permit.note ?? "", request.id);
            return hasArtifact(tool) && Array.isArray(ended) ? ended.with(0, noted(ended[0])) : noted(ended);
          },
          (result) =>
            isError(hasArtifact(tool) && Array.isArray(result) ? result[0] : result) ? "failed" : "succeeded",
        );
      };
      return canPause && sharesNode(config) ? keeping(request, act, manager) : act();
    },
  };
}

/** Parses as `StructuredTool` does before it acts. */
async function parseBy(schema: StructuredTool["schema"], value: unknown): Promise<unknown> {
  if (isInteropZodSchema(schema)) return interopParseAsync(schema, value);
  if (new Validator(schema as object).validate(value).valid) return value;
  throw new TypeError("The input does not match the tool's schema.");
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

function callOf(input: unknown, { toolCall, state, signal }: Config, parse: Parse): FrameworkCall<unknown> {
  const id = toolCall?.id;
  const turns = state?.messages?.filter(
    (message) => AIMessage.isInstance(message) && message.tool_calls?.some((call) => call.id === id),
  );
  // The last of them is this call's own.
  return { id, reuses: Math.max(0, (turns?.length ?? 0) - 1), input, parse, signal };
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
  return isError(messagesOf(result).at(-1));
}

function messagesOf({ update }: Command): unknown[] {
  const channels = Array.isArray(update) ? Object.fromEntries(update) : update;
  return [(channels as { messages?: unknown } | undefined)?.messages].flat();
}

/** Puts a note before what the model will read of a result. A message or a command is changed in place, and stays one. */
function withNote(result: unknown, note: string, id: string | undefined): unknown {
  if (isCommand(result) || ToolMessage.isInstance(result)) {
    for (const message of isCommand(result) ? messagesOf(result) : [result]) {
      const answer: { tool_call_id?: unknown; content?: unknown } = Object(message);
      if (answer.tool_call_id === id) answer.content = withNote(answer.content, note, id);
    }
    return result;
  }
  if (Array.isArray(result) && result.every((block) => "type" in Object(block)))
    return [{ type: "text", text: note }, ...result];
  return `${note}\n${resultText(result)}`;
}

function isAsyncGenerator(value: unknown): value is AsyncGenerator<unknown, unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value && "next" in value;
}
