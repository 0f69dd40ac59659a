/** `countersign/openai-agents`: the adapter for the OpenAI Agents SDK. */
import { type FunctionTool, tool as sdkTool, type ToolInputParameters, type ToolOptions } from "@openai/agents";
import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { CountersignError } from "../errors.ts";
import { type Adapted, type Guarded, guardEach, type Terms, unguardable } from "./gate.ts";

export type { Attestation, Guarded, GuardOptions, PendingCall, Terms, ToolCall } from "./gate.ts";

type Options = Extract<ToolOptions<undefined>, { strict: false }>;
type SomeTool = FunctionTool<unknown, ToolInputParameters>;

/** A function tool, whatever its context, input and result. */
interface AnyTool {
  type: "function";
  needsApproval(context: never, input: never): Promise<boolean>;
}

/** What each tool was made from, by its `invoke`, which a copy of the tool shares. */
const origins = new WeakMap<object, Options>();

/**
 * The SDK's `tool`, for tools that are to be guarded. The SDK's own hides `execute` behind its parser, where no gate can
 * see the values that will run.
 */
export const tool: typeof sdkTool = (options) => {
  const made = sdkTool(options);
  origins.set(made.invoke, { ...options } as unknown as Options);
  return made as never;
};

/**
 * Puts tools behind Countersign. A call that needs a person pauses the run with an interruption, and one that may not run
 * has the reason as its output.
 *
 * @throws TypeError if a tool has no terms, or was not made by this module's `tool`.
 *
 * @example
 * const guarded = guard({ transfer }, { transfer: { capabilities: ["payment.send"], effect: "write" } });
 * await run(new Agent({ name: "Banker", tools: guarded.tools(session, { onChallenge }) }), prompt);
 */
export function guard<Tools extends Record<string, AnyTool>>(
  tools: Tools,
  terms: { readonly [Key in keyof NoInfer<Tools>]: Terms },
): Guarded<Tools[keyof Tools][], { [Key in keyof Tools]: Parameters<Tools[Key]["needsApproval"]>[1] }> {
  const guarded = guardEach<AnyTool, AnyTool, unknown>(tools, terms, (given, key) => adapt(given as SomeTool, key));
  return { ...guarded, tools: (...args) => Object.values(guarded.tools(...args)) as Tools[keyof Tools][] };
}

function adapt(given: SomeTool, key: string): Adapted<SomeTool> {
  if (given.type !== "function") throw unguardable(key, "it is a hosted or built-in tool, and not a function");
  const options = origins.get(given.invoke);
  if (!options) throw unguardable(key, 'it was not made by the tool function of "countersign/openai-agents"');
  return {
    name: given.name,
    description: given.description,
    inputSchema: () => ownSchemaOf(options.parameters) ?? given.parameters,
    behind(gate) {
      const execute: Options["execute"] = async (input, context, details) => {
        const permit = await gate.consume({ id: details?.toolCall?.callId, input, signal: details?.signal });
        if (!(permit instanceof CountersignError)) {
          return permit.run((approved) => options.execute(approved, context, details));
        }
        // Text would break an output schema. Otherwise it is better than a throw, which tells the model to try again.
        if (given.outputSchema) throw permit;
        return String(permit);
      };
      return {
        ...given,
        invoke: sdkTool({ ...options, name: given.name, execute }).invoke,
        async needsApproval(context, input, id) {
          const wanted = await given.needsApproval(context, input, id);
          return (await gate.ask({ id, input })) !== undefined || Boolean(wanted);
        },
      };
    },
  };
}

/** The schema that the SDK shows a model requires every optional field, and its parser then drops those that are null. */
function ownSchemaOf(parameters: unknown): object | undefined {
  const standard = (parameters as Partial<StandardJSONSchemaV1> | undefined)?.["~standard"];
  return standard?.jsonSchema?.input({ target: "draft-2020-12" });
}
