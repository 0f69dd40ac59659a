/** What the three adapters have in common before any call is made: the terms of each tool, and its definition. */
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import type { Sent } from "../connection.ts";
import type { Session } from "../session.ts";
import { type Attest, Gate, type GateOptions } from "./gate.ts";

/** What a framework does not know about a tool. A name, description or schema given here replaces the framework's. */
export interface Terms extends Sent<Omit<ToolDeclaration, "name" | "inputSchema">> {
  readonly name?: string | undefined;
  readonly inputSchema?: object | undefined;
}

/** How one session's calls are made. `Inputs` has each tool's input under the tool's key. */
export interface GuardOptions<Inputs> extends GateOptions {
  /** For each tool that needs it, what the host knows about a call. It is asked before every decision. */
  attest?: { [Key in keyof Inputs]?: Attest<Inputs[Key]> } | undefined;
}

/** A framework's tools, each with its terms. It belongs to no session, so one serves a whole application. */
export interface Guarded<Tools, Inputs> {
  /** The `tools` of a configuration, to publish. */
  definitions(): Promise<ToolDeclaration[]>;
  /** The tools to give the framework. None of them runs without a receipt from this session. */
  tools(session: Session, options?: GuardOptions<Inputs>): Tools;
}

/** One tool, as an adapter reads it. */
export interface Adapted<Tool> {
  name: string;
  description: string | undefined;
  inputSchema(): object | PromiseLike<object>;
  /** A copy of the tool that runs only through the gate. */
  behind(gate: Gate): Tool;
}

export function unguardable(key: string, why: string): TypeError {
  return new TypeError(`The tool ${key} cannot be guarded: ${why}.`);
}

/** Pairs each tool with its terms. Whatever cannot be guarded throws here, before any model is called. */
export function guardEach<Given, Tool, Inputs>(
  tools: Readonly<Record<string, Given>>,
  terms: Readonly<Record<string, Terms>>,
  adapt: (tool: Given, key: string) => Adapted<Tool>,
): Guarded<Record<string, Tool>, Inputs> {
  if (Array.isArray(tools)) throw new TypeError("Give the tools as an object, with the same keys as their terms.");
  const entries = Object.entries(tools).map(([key, given]) => {
    const tool = adapt(given, key);
    const declared = Object.hasOwn(terms, key) ? terms[key] : undefined;
    if (!declared) throw unguardable(key, "it has no terms, which give its capabilities and effect");
    return { key, tool, declared, name: declared.name ?? tool.name };
  });
  const twin = entries.find((entry) => entries.find(({ name }) => name === entry.name) !== entry);
  if (twin) throw unguardable(twin.key, `another tool is also named ${twin.name}`);

  return {
    definitions: () => Promise.all(entries.map(({ name, tool, declared }) => define(name, tool, declared))),
    tools(session, { attest, ...options } = {}) {
      const attesters = new Map(Object.entries(attest ?? {}) as [string, Attest<unknown>][]);
      return Object.fromEntries(
        entries.map(({ key, tool, name }) => [key, tool.behind(new Gate(session, name, attesters.get(key), options))]),
      );
    },
  };
}

async function define(name: string, tool: Adapted<unknown>, declared: Terms): Promise<ToolDeclaration> {
  const { description = tool.description, inputSchema = await tool.inputSchema() } = declared;
  // Through text, as it reaches a model: a framework's schema also holds members that are not JSON.
  const schema: JsonObject = JSON.parse(JSON.stringify(inputSchema));
  return { ...declared, name, description, inputSchema: schema } as ToolDeclaration;
}
