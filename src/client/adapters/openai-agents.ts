/** `countersign/openai-agents`: the adapter for the OpenAI Agents SDK. */
import {
  type FunctionTool,
  RunContext,
  type RunToolApprovalItem,
  tool as sdkTool,
  type ToolInputGuardrailData,
  type ToolInputParameters,
  type ToolOptions,
} from "@openai/agents";
import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { isJsonObject } from "../../../schemas/json.ts";
import { CountersignError } from "../errors.ts";
import { type Adapted, type Guarded, guardEach, type Terms, unguardable } from "./gate.ts";
import { type Parse, resultText } from "./input.ts";
import type { PendingCall } from "./pending.ts";

export type { Attestation, EditedCall, Guarded, GuardOptions, Terms } from "./gate.ts";
export type { PendingCall, ToolCall } from "./pending.ts";

type Options = Extract<ToolOptions<undefined>, { strict: false }>;
type SomeTool = FunctionTool<unknown, ToolInputParameters>;

/** A function tool, whatever its context, input and result. */
interface AnyTool {
  type: "function";
  needsApproval(context: never, input: never): Promise<boolean>;
}

/** What each tool was made from, by its `invoke`, which a copy of the tool shares. */
const origins = new WeakMap<object, Options>();

/** Asks again about a guarded tool's call, given its id and the model's text. By the tool's `invoke`. */
const askers = new WeakMap<object, (id: string, text: string) => Promise<PendingCall | undefined>>();

/** The member of an output schema in which the model is told of an edit. */
const NOTE = "edit_note";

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
 * - A tool's own `needsApproval` and guardrails still apply, and input guardrails run again on edited input.
 * - The published schema is the Zod schema's own, and not the strict form that the model sees.
 * - The SDK itself refuses a Zod transform. Convert in `execute`.
 * - An edit's note goes before the output, which becomes text unless it is images, files or parts of text.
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

/**
 * What an interruption still waits for, in any process. The SDK cannot pause a call once it is approved, so approve only
 * those that wait for nobody. The run stays paused on the rest.
 *
 * @returns Nothing if no person is needed, or if the tool is not guarded.
 * @throws CountersignError if the service cannot say. The run is still paused.
 *
 * @example
 * for (const item of state.getInterruptions()) if (!(await pendingCall(item))) state.approve(item);
 */
export async function pendingCall({ agent, rawItem }: RunToolApprovalItem): Promise<PendingCall | undefined> {
  if (rawItem.type !== "function_call") return undefined;
  const [called, twin] = agent.tools.filter((each) => each.type === "function" && each.name === rawItem.name);
  if (twin) throw new TypeError(`Two of the agent's tools are named ${rawItem.name}.`);
  return called?.type === "function" ? askers.get(called.invoke)?.(rawItem.callId, rawItem.arguments) : undefined;
}

function adapt(given: SomeTool, key: string): Adapted<SomeTool> {
  if (given.type !== "function") throw unguardable(key, "it is a hosted or built-in tool, and not a function");
  const options = origins.get(given.invoke);
  if (!options) throw unguardable(key, 'it was not made by the tool function of "countersign/openai-agents"');
  const parse = parserOf(given.name, options);
  // An edited call must not run unless the model can be told so.
  const { properties } = Object(given.outputSchema);
  const parseEdit = !given.outputSchema || (isJsonObject(properties) && NOTE in properties) ? parse : undefined;
  return {
    name: given.name,
    description: given.description,
    inputSchema: () => ownSchemaOf(options.parameters) ?? given.parameters,
    behind(gate) {
      // The SDK runs input guardrails on the model's arguments alone. What it gave them is kept, to repeat for an edit.
      const checked = new WeakMap<object, ToolInputGuardrailData>();
      const inputGuardrails = given.inputGuardrails?.map((guardrail) => ({
        ...guardrail,
        run(data: ToolInputGuardrailData) {
          checked.set(data.toolCall, data);
          return guardrail.run(data);
        },
      }));
      const execute: Options["execute"] = async (input, context, details) => {
        const { toolCall, signal } = details ?? {};
        const parseAndCheck: Parse = async (text) => {
          await expectAllowed(given, toolCall && checked.get(toolCall), text);
          return parse(text);
        };
        const permit = await gate.consume({ id: toolCall?.callId, input, parse: parseEdit && parseAndCheck, signal });
        if (!(permit instanceof CountersignError)) {
          const result = await permit.run((approved) => options.execute(approved, context, details));
          if (!permit.note) return result;
          return given.outputSchema ? { ...Object(result), [NOTE]: permit.note } : withNote(result, permit.note);
        }
        // Text would break an output schema. Otherwise it is better than a throw, which tells the model to try again.
        if (given.outputSchema) throw permit;
        return String(permit);
      };
      const { invoke } = sdkTool({ ...options, name: given.name, execute });
      askers.set(invoke, async (id, text) => {
        // Arguments that do not parse never reach the service.
        const [parsed] = await Promise.allSettled([parse(text)]);
        return parsed.status === "fulfilled" ? gate.askAgain({ id, input: parsed.value, parse: parseEdit }) : undefined;
      });
      return {
        ...given,
        ...(gate.acceptsEdits && { inputGuardrails }),
        invoke,
        async needsApproval(context, input, id) {
          const wanted = await given.needsApproval(context, input, id);
          return (await gate.ask({ id, input, parse: parseEdit })) !== undefined || Boolean(wanted);
        },
      };
    },
  };
}

/** The SDK hides its parser, so this is a tool with the same parameters that returns its input. */
function parserOf(name: string, { parameters, strict }: Options): Parse {
  const echo = { name, description: "", parameters, strict, errorFunction: null, execute: (input: unknown) => input };
  return (text) => sdkTool(echo).invoke(new RunContext(), text);
}

async function expectAllowed(given: SomeTool, data: ToolInputGuardrailData | undefined, text: string): Promise<void> {
  for (const guardrail of given.inputGuardrails ?? []) {
    const result = data && (await guardrail.run({ ...data, toolCall: { ...data.toolCall, arguments: text } }));
    if (!result || (result.behavior?.type ?? "allow") !== "allow") {
      throw new Error(`The guardrail ${guardrail.name} does not allow the edited input.`);
    }
  }
}

/** Images, files and parts of text stay as they are. The model reads any other result as text. */
function withNote(result: unknown, note: string): unknown {
  const parts = [result].flat();
  const areParts = parts.length > 0 && parts.every(isOutputPart);
  return areParts ? [{ type: "text", text: note }, ...parts] : `${note}\n${resultText(result)}`;
}

function isOutputPart(part: unknown): boolean {
  const { type, ...members } = Object(part);
  return ["text", "image", "file"].includes(type) && type in members;
}

/** The schema that the SDK shows a model requires every optional field, and its parser then drops those that are null. */
function ownSchemaOf(parameters: unknown): object | undefined {
  const standard = (parameters as Partial<StandardJSONSchemaV1> | undefined)?.["~standard"];
  return standard?.jsonSchema?.input({ target: "draft-2020-12" });
}
