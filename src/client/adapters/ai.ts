/** `countersign/ai`: the adapter for the Vercel AI SDK. */
import {
  asSchema,
  type InferToolInput,
  type ModelMessage,
  type Tool,
  type ToolExecutionOptions,
  type ToolSet,
} from "ai";
import { CountersignError } from "../errors.ts";
import type { Adapted, FrameworkCall, Gate, Guarded, Permit, Terms } from "./gate.ts";
import { guardEach, unguardable } from "./gate.ts";

export type { Attestation, Guarded, GuardOptions, PendingCall, Terms, ToolCall } from "./gate.ts";

type Options = ToolExecutionOptions<unknown>;
type Execute = (input: unknown, options: Options) => unknown;

/** The marks of a tool caller and of a tool search. */
const REBOUND = ["experimental_toolCaller", Symbol.for("vercel.ai.toolSearch")];

/**
 * Puts tools behind Countersign. A call that needs a person pauses the run with a `tool-approval-request`, and one that
 * may not run ends in a `tool-error`, which the model reads.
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

function adapt(tool: Tool, name: string): Adapted<Tool> {
  if (tool.isProviderExecuted) throw unguardable(name, "the provider runs it");
  if (REBOUND.some((mark) => mark in tool)) throw unguardable(name, "the SDK replaces its execute function");
  if (typeof tool.execute !== "function") throw unguardable(name, "it has no execute function");
  const { description, inputSchema, needsApproval: own, execute } = tool;
  return {
    name,
    description: typeof description === "string" ? description : undefined,
    inputSchema: () => asSchema(inputSchema).jsonSchema,
    behind(gate) {
      // The SDK gives the run's signal to `onInputAvailable`, and none to `needsApproval`, which follows.
      const signals = new WeakMap<object, AbortSignal>();
      return {
        ...tool,
        onInputAvailable(options: Options & { input: unknown }) {
          if (options.abortSignal) signals.set(options.messages, options.abortSignal);
          return tool.onInputAvailable?.(options);
        },
        async needsApproval(input: unknown, options: Options) {
          // The SDK asks again on resuming, and then runs the tool whatever the answer.
          if (isResuming(options)) return true;
          const wanted = typeof own === "function" ? await own.call(tool, input, options) : own;
          const call = { ...callOf(input, options), signal: signals.get(options.messages) };
          return (await gate.ask(call)) !== undefined || Boolean(wanted);
        },
        // The SDK streams only what is iterable at once, and that is before the service has answered.
        execute: (isGeneratorFunction(execute) ? streaming : returning)(gate, execute.bind(tool)),
      };
    },
  };
}

function returning(gate: Gate, execute: Execute): Execute {
  return async (given, options) =>
    (await permit(gate, given, options)).run(async (input) => {
      const result = execute(input, options);
      if (!isAsyncIterable(result)) return result;
      let last: unknown;
      for await (last of result);
      return last;
    });
}

function streaming(gate: Gate, execute: Execute): Execute {
  return async function* (given, options) {
    yield* (await permit(gate, given, options)).stream((input) => execute(input, options) as AsyncIterable<unknown>);
  };
}

/** Thrown, a denial reaches the model without passing for the tool's own type of output. */
async function permit(gate: Gate, input: unknown, options: Options): Promise<Permit<unknown>> {
  const answer = await gate.consume(callOf(input, options));
  if (answer instanceof CountersignError) throw answer;
  return answer;
}

function callOf(input: unknown, options: Options): FrameworkCall<unknown> {
  const { toolCallId: id, messages, abortSignal: signal } = options;
  const uses = partsOf(messages).filter((part) => part.type === "tool-call" && part.toolCallId === id).length;
  // Only a resumed call is itself among the messages.
  return { id, reuses: isResuming(options) ? uses - 1 : uses, input, signal };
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
