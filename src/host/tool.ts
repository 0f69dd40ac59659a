import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { Classification } from "../../schemas/actions.ts";
import type { Receipt } from "../../schemas/calls.ts";
import { ToolDeclaration } from "../../schemas/configuration.ts";
import { toPointer } from "../../schemas/json.ts";
import type { Sent } from "../client/connection.ts";
import { CountersignError } from "../client/errors.ts";
import type { Arguments, RunOptions } from "../client/session.ts";
import { readFormat } from "../core/format.ts";
import type { Domain } from "./domain.ts";
import type { Files } from "./files/facade.ts";
import type { Network } from "./network.ts";
import type { Sessions } from "./sessions.ts";

/** What a call ends in. */
export interface ToolOutcome<Output = unknown> {
  readonly output: Output;
  /** The most that the call met, in its own actions and in its nested calls. */
  readonly classification: Classification;
  readonly receipt: Receipt;
}

export interface NestedOptions extends Pick<RunOptions, "facts" | "provenance"> {
  /** Narrows the call's envelope. It never gets more than its tool declares. */
  capabilities?: readonly string[] | undefined;
  /** A result above this is withheld. `sensitive`, which withholds nothing, if absent. */
  maxClassification?: Classification | undefined;
}

/** Calls a registered tool. Given the tool in place of its name, it knows the types. */
export type Invoke<Options> = <Input extends Arguments = Arguments, Output = unknown>(
  tool: string | Tool<Input, Output>,
  args: NoInfer<Input> | string,
  options?: Options,
) => Promise<ToolOutcome<Output>>;

/** All that a tool is given to act with. It holds facades, and never a backend. */
export interface ToolContext {
  /** The name under which the tool was called. */
  readonly tool: string;
  readonly subject: string;
  /** The workspace's root, where relative paths start. */
  readonly root: string;
  /** The call's envelope. */
  readonly capabilities: readonly string[];
  readonly signal: AbortSignal;
  readonly fs: Files;
  readonly network: Network;
  readonly sessions: Sessions;
  /** The facade of a domain that the host was given. */
  use<Facade>(domain: Domain<Facade>): Facade;
  /** Makes a nested call, which the service decides like any other. It has no capability that this one lacks. */
  readonly invoke: Invoke<NestedOptions>;
  /** Raises the classification of the call's result. Nothing lowers it. */
  classify(level: Classification): void;
}

export interface Tool<Input extends Arguments = Arguments, Output = unknown> {
  /** To publish, like any other tool's. */
  readonly definition: ToolDeclaration;
  /** Checks arguments that the service has allowed, and runs the tool on them. */
  run(args: Input, context: ToolContext): Promise<Output>;
}

/** A schema of Zod, Valibot, ArkType or any other library that validates and yields JSON Schema in the standard way. */
export type InputSchema<Input, Parsed> = StandardSchemaV1<Input, Parsed> & StandardJSONSchemaV1<Input, Parsed>;

export interface ToolSpec<Input, Parsed, Output> extends Sent<Omit<ToolDeclaration, "inputSchema">> {
  readonly input: InputSchema<Input, Parsed>;
  /** The least that its results count as. `public`, if absent. */
  readonly classification?: Classification | undefined;
  run(input: Parsed, context: ToolContext): Output | PromiseLike<Output>;
}

/**
 * Makes a tool, with its definition, from one schema.
 *
 * @example
 * const countLines = defineTool({
 *   name: "count_lines",
 *   input: z.object({ path: z.string() }),
 *   capabilities: ["fs.read"],
 *   effect: "read",
 *   resources: [{ kind: "path", from: "/path", access: "read" }],
 *   run: async ({ path }, { fs }) => (await fs.readText(path)).split("\n").length,
 * });
 */
export function defineTool<Input extends object, Parsed, Output>(
  spec: ToolSpec<Input, Parsed, Output>,
): Tool<Input, Output> {
  const { input, classification = "public", run: _, ...declared } = spec;
  const standard = input?.["~standard"];
  if (!standard?.jsonSchema) {
    throw new TypeError(
      `The input of ${spec.name} must be a Standard Schema that yields JSON Schema. For Valibot, use toStandardJsonSchema.`,
    );
  }
  const inputSchema = standard.jsonSchema.input({ target: "draft-2020-12" });
  const definition = readFormat(ToolDeclaration, { ...declared, inputSchema });
  if (!definition.ok) {
    const [{ path, message }] = definition.errors;
    throw new TypeError(`In the tool ${spec.name}, ${path} ${message}`);
  }

  return {
    definition: definition.value,
    async run(args, context) {
      const parsed = await standard.validate(args);
      if (parsed.issues) throw invalidArguments(parsed.issues);
      context.classify(classification);
      return spec.run(parsed.value, context);
    },
  };
}

/** The service has checked the JSON Schema, so these are the faults that it cannot state, such as a refinement's. */
function invalidArguments(issues: readonly StandardSchemaV1.Issue[]): CountersignError {
  const faults = issues.slice(0, 5).map(({ path = [], message }) => {
    const pointer = toPointer(path.map((step) => String(typeof step === "object" ? step.key : step)));
    return pointer ? `${pointer}: ${message}` : message;
  });
  return new CountersignError("invalid_arguments", `The arguments do not fit the tool. ${faults.join("; ")}`);
}
