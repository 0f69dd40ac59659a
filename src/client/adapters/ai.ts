/** `countersign/ai`: the adapter for the Vercel AI SDK. */
import {
  asSchema,
  type InferToolInput,
  type ModelMessage,
  type Tool,
  type ToolCallPart,
  type ToolExecutionOptions,
  type ToolResultPart,
  type ToolSet,
} from "ai";
import { CountersignError } from "../errors.ts";
import type { Adapted, FrameworkCall, Gate, Guarded, Permit, Terms } from "./gate.ts";
import { guardEach, unguardable } from "./gate.ts";
import type { Parse } from "./input.ts";
import type { PendingCall } from "./pending.ts";

export type { Attestation, EditedCall, Guarded, GuardOptions, Terms } from "./gate.ts";
export type { PendingCall, ToolCall } from "./pending.ts";

type Options = ToolExecutionOptions<unknown>;
type Execute = (input: unknown, options: Options) => unknown;
type Consume = (input: unknown, options: Options) => Promise<Permit<unknown>>;
type ModelOutput = ToolResultPart["output"];

/** Each guarded tool's gate and parser, by its `execute`, which a copy of the tool shares. */
const guards = new WeakMap<object, { gate: Gate; parse: Parse }>();

/** The marks of a tool caller and of a tool search. */
const REBOUND = ["experimental_toolCaller", Symbol.for("vercel.ai.toolSearch")];

/**
 * Puts tools behind Countersign. A call that needs a person pauses the run with a `tool-approval-request`, and one that
 * may not run ends in a `tool-error`, which the model reads.
 *
 * - It works under `generateText`, `streamText` and `ToolLoopAgent`. A tool's own `needsApproval` still pauses, and is
 *   yours to answer.
 * - An `async function*` streams, and its outcome is reported at its end. Of an iterable that an ordinary function
 *   returns, only the last value is passed on.
 * - An edit's note goes before the text that the model reads, or around JSON as `{edit_note, result}`. The tool's `output`
 *   is unchanged.
 * - The SDK refuses to resume a call whose input held a `Date` if the messages were stored as JSON. Convert in `execute`.
 *
 * @throws TypeError if a tool has no terms, or does not run in this process.
 *
 * @example
 * const guarded = guard({ transfer }, { transfer: { capabilities: ["payment.send"], effect: "write" } });
 * await generateText({ model, prompt, tools: guarded.tools(session, { onChallenge }) });
 */
export function guard<Tools extends ToolSet>(
  tools: Tools,
  terms: { readonly [Key in keyof NoInfer<Tools>]: Terms },
): Guarded<Tools, { [Key in keyof Tools]: InferToolInput<Tools[Key]> }> {
  return guardEach(tools as Record<string, Tool>, terms, adapt) as Guarded<Tools, unknown>;
}

/**
 * The calls of a paused run that still wait for a person, in any process. The SDK cannot pause a call twice, so resume
 * only once there are none.
 *
 * @param tools From `guarded.tools`, with the options that the run has.
 * @param messages The conversation, with or without the answers to its requests for approval.
 * @throws CountersignError if the service cannot say. The run is still paused.
 *
 * @example
 * const pending = await pendingCalls(tools, messages);
 * if (pending.length > 0) return show(pending);
 */
export async function pendingCalls(tools: ToolSet, messages: readonly ModelMessage[]): Promise<PendingCall[]> {
  const asked = pausedCalls(messages).map(({ toolName, toolCallId: id, input }) => {
    const execute = tools[toolName]?.execute;
    const found = execute && guards.get(execute);
    return found?.gate.askAgain({ id, reuses: usesOf(id, messages) - 1, input, parse: found.parse });
  });
  return (await Promise.all(asked)).filter((pending) => pending !== undefined);
}

/** The calls whose approval was requested, and that have neither a result nor the application's no. */
function pausedCalls(messages: readonly ModelMessage[]): ToolCallPart[] {
  const open = new Map<string, ToolCallPart>();
  const paused = new Map<string, ToolCallPart | undefined>();
  for (const part of partsOf(messages)) {
    if (part.type === "tool-call") open.set(part.toolCallId, part);
    if (part.type === "tool-result") open.delete(part.toolCallId);
    if (part.type === "tool-approval-request") paused.set(part.approvalId, open.get(part.toolCallId));
    if (part.type === "tool-approval-response" && !part.approved) paused.delete(part.approvalId);
  }
  const requested = new Set(paused.values());
  return [...open.values()].filter((call) => requested.has(call));
}

function adapt(tool: Tool, name: string): Adapted<Tool> {
  if (tool.isProviderExecuted) throw unguardable(name, "the provider runs it");
  if (REBOUND.some((mark) => mark in tool)) throw unguardable(name, "the SDK replaces its execute function");
  if (typeof tool.execute !== "function") throw unguardable(name, "it has no execute function");
  const { description, inputSchema, needsApproval: own, execute } = tool;
  const parse: Parse = async (text) => {
    const value: unknown = JSON.parse(text);
    const result = (await asSchema(inputSchema).validate?.(value)) ?? { success: true, value };
    if (!result.success) throw result.error;
    return result.value;
  };
  return {
    name,
    description: typeof description === "string" ? description : undefined,
    inputSchema: () => asSchema(inputSchema).jsonSchema,
    behind(gate) {
      // The SDK gives the run's signal to `onInputAvailable`, and none to `needsApproval`, which follows.
      const signals = new WeakMap<object, AbortSignal>();
      // By the model's input, which the SDK hands on to `toModelOutput`. A call's id may be used again.
      const notes = new WeakMap<object, string>();
      const consume: Consume = async (input, options) => {
        const answer = await gate.consume(callOf(input, options, parse));
        // Thrown, a denial reaches the model without passing for the tool's own type of output.
        if (answer instanceof CountersignError) throw answer;
        if (answer.note) notes.set(input as object, answer.note);
        return answer;
      };
      // The SDK streams only what is iterable at once, and that is before the service has answered.
      const guarded = (isGeneratorFunction(execute) ? streaming : returning)(consume, execute.bind(tool));
      guards.set(guarded, { gate, parse });

      const toModelOutput: Tool["toModelOutput"] = async (result) => {
        const output = (await tool.toModelOutput?.(result)) ?? modelOutputOf(result.output);
        const note = notes.get(result.input);
        return note ? withNote(output, note) : output;
      };
      return {
        ...tool,
        ...(gate.acceptsEdits && { toModelOutput }),
        onInputAvailable(options: Options & { input: unknown }) {
          if (options.abortSignal) signals.set(options.messages, options.abortSignal);
          return tool.onInputAvailable?.(options);
        },
        async needsApproval(input: unknown, options: Options) {
          // The SDK asks again on resuming, and then runs the tool whatever the answer.
          if (isResuming(options)) return true;
          const wanted = typeof own === "function" ? await own.call(tool, input, options) : own;
          const call = { ...callOf(input, options, parse), signal: signals.get(options.messages) };
          return (await gate.ask(call)) !== undefined || Boolean(wanted);
        },
        execute: guarded,
      };
    },
  };
}

function returning(consume: Consume, execute: Execute): Execute {
  return async (given, options) =>
    (await consume(given, options)).run(async (input) => {
      const result = execute(input, options);
      if (!isAsyncIterable(result)) return result;
      let last: unknown;
      for await (last of result);
      return last;
    });
}

function streaming(consume: Consume, execute: Execute): Execute {
  return async function* (given, options) {
    yield* (await consume(given, options)).stream((input) => execute(input, options) as AsyncIterable<unknown>);
  };
}

/** What the SDK makes of an output where a tool has no `toModelOutput`. */
function modelOutputOf(output: unknown): ModelOutput {
  if (typeof output === "string") return { type: "text", value: output };
  return { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") };
}

function withNote(output: ModelOutput, note: string): ModelOutput {
  switch (output.type) {
    case "text":
    case "error-text":
      return { ...output, value: `${note}\n${output.value}` };
    case "json":
    case "error-json":
      return { ...output, value: { edit_note: note, result: output.value } };
    case "content":
      return { ...output, value: [{ type: "text", text: note }, ...output.value] };
    case "execution-denied":
      return output;
  }
}

function callOf(input: unknown, options: Options, parse: Parse): FrameworkCall<unknown> {
  const { toolCallId: id, messages, abortSignal: signal } = options;
  const uses = usesOf(id, messages);
  // Only a resumed call is itself among the messages.
  return { id, reuses: isResuming(options) ? uses - 1 : uses, input, parse, signal };
}

function usesOf(id: string, messages: readonly ModelMessage[]): number {
  return partsOf(messages).filter((part) => part.type === "tool-call" && part.toolCallId === id).length;
}

/** Whether the messages end with an answer to this call's request for approval. */
function isResuming({ toolCallId, messages }: Options): boolean {
  const answered = partsOf(messages.slice(-1)).flatMap((part) =>
    part.type === "tool-approval-response" ? part.approvalId : [],
  );
  return partsOf(messages).some(
    (part) =>
      part.type === "tool-approval-request" && part.toolCallId === toolCallId && answered.includes(part.approvalId),
  );
}

function partsOf(messages: readonly ModelMessage[]) {
  return messages.flatMap(({ content }) => (typeof content === "string" ? [] : [...content]));
}

function isGeneratorFunction(execute: unknown): boolean {
  return Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]";
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}
