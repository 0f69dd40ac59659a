import * as v from "valibot";
import { DocumentVersion, type RegistryDocument, ToolDefinition } from "../../../schemas/configuration.ts";
import type { Json } from "../../../schemas/json.ts";
import { type CompiledSchema, compileSchema, loadSchema, type SchemaValidator } from "../../lang/schema/compile.ts";
import { deepFreeze, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type Denial, deny } from "../denial.ts";
import { expectUnderstood } from "../format.ts";
import { standInFor } from "./unregistered.ts";

/** A tool that a registry resolved, ready to validate a call. It records resolution, not permission. */
export type ToolLookupResult = Sealed<
  "ToolLookupResult",
  {
    registryVersion: number;
    definition: ToolDefinition;
    validateArguments: SchemaValidator;
    validateFacts: SchemaValidator | undefined;
  }
>;

const lookups = stage<ToolLookupResult>("ToolLookupResult");
export const expectLookup = lookups.expect;

export const UNKNOWN_TOOL = deny("unknown_tool", "No tool is registered under this exact name.");

/** A tool may have fields that a later version added. Its resources and outputs may not. */
const StoredTool = v.object(ToolDefinition.entries);

type SchemaSource = Pick<ToolDefinition, "inputSchema" | "open" | "skip_unsupported_patterns">;

export function compileInputSchema(tool: SchemaSource, compile = compileSchema): CompiledSchema {
  return compile(tool.inputSchema, { open: tool.open, skipUnsupportedPatterns: tool.skip_unsupported_patterns });
}

/** Facts come from the host, which often passes whole records, so their objects are not closed. */
export function compileFactsSchema(schema: Json, tool: SchemaSource, compile = compileSchema): CompiledSchema {
  return compile(schema, { open: true, skipUnsupportedPatterns: tool.skip_unsupported_patterns });
}

/** One immutable version of a tenant's tools. A tool's schemas are compiled when it is first called. */
export class ToolRegistrySnapshot {
  readonly version: number;
  readonly document: RegistryDocument;
  readonly #boundary: HostCapabilityBoundary;
  readonly #definitions: ReadonlyMap<string, ToolDefinition>;
  readonly #resolved = new Map<string, ToolLookupResult>();

  constructor(boundary: HostCapabilityBoundary, document: RegistryDocument) {
    if (!DocumentVersion.options.includes(document.v))
      throw new Error("This registry was written in a format that this version cannot read.");
    this.version = document.version;
    this.document = document;
    this.#boundary = boundary;
    this.#definitions = new Map(document.tools.map((tool) => [tool.name, tool]));
    Object.freeze(this);
  }

  get names(): string[] {
    return [...this.#definitions.keys()];
  }

  definition(name: string): ToolDefinition | undefined {
    return deepFreeze(this.#definitions.get(name));
  }

  /** Resolves a tool by its exact name, and by its exact version if one is given. */
  lookup(name: string, version?: number): ToolLookupResult | Denial {
    const definition = this.definition(name);
    if (!definition) return UNKNOWN_TOOL;
    if (definition.lifecycle === "retired") return deny("tool_retired", "This tool has been retired.");
    if (version !== undefined && version !== definition.version) {
      return deny(
        "definition_changed",
        `The tool is at version ${definition.version}, not the one that was asked for.`,
      );
    }
    return this.#resolved.get(name) ?? this.#compile(definition);
  }

  /** Resolves a name that is not registered, so that a call to it can be observed. */
  standIn(name: string): ToolLookupResult {
    return lookups.seal(this.#boundary, {
      registryVersion: this.version,
      definition: standInFor(name),
      validateArguments: () => undefined,
      validateFacts: undefined,
    });
  }

  #compile(definition: ToolDefinition): ToolLookupResult {
    expectUnderstood(StoredTool, definition, `The tool ${definition.name}`);
    const { factsSchema } = definition;
    const result = lookups.seal(this.#boundary, {
      registryVersion: this.version,
      definition,
      validateArguments: validatorOf(compileInputSchema(definition, loadSchema)),
      validateFacts: factsSchema && validatorOf(compileFactsSchema(factsSchema, definition, loadSchema)),
    });
    this.#resolved.set(definition.name, result);
    return result;
  }
}

function validatorOf(compiled: CompiledSchema): SchemaValidator {
  if (compiled.ok) return compiled.validate;
  throw new Error(`A stored schema cannot be enforced by this version. ${compiled.errors[0]?.message}`);
}
