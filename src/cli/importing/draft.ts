import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { isJsonObject, type Json, type JsonObject, toPointer } from "../../../schemas/json.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { coversName } from "../../core/authority/scope.ts";
import { readFormat } from "../../core/format.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import { unusedId } from "../../core/release/rule-ids.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import { compileSchema } from "../../lang/schema/compile.ts";
import { ListedTool, statedBy } from "../../mcp/tools.ts";
import { textArguments } from "./arguments.ts";
import { guessCapabilities, guessEffect, guessOutput, guessResources, withAccess } from "./guesses.ts";
import { speaksOfAllowedDirectories } from "./local-files.ts";

/** A part of a configuration, with what each guess in it rests on, by JSON Pointer. */
export interface Draft<Value> {
  readonly value: Value;
  readonly reasons: Readonly<Record<string, string>>;
}

export interface DraftedTools {
  readonly tools: Draft<ToolDeclaration>[];
  /** The tools that could not be drafted. One with no name is called by its place in the list. */
  readonly skipped: { name: string; cause: string }[];
}

/** Drafts each entry of a list of tools alone, so that a bad one costs only itself. */
export function draftTools(entries: readonly unknown[], prefix = ""): DraftedTools {
  const drafted: DraftedTools = { tools: [], skipped: [] };
  const seen = new Set<string>();
  const listed = entries.map(asListed);
  const servesFiles = listed.some((entry) => isJsonObject(entry) && speaksOfAllowedDirectories(entry.description));
  for (const [index, entry] of listed.entries()) {
    const name = isJsonObject(entry) && typeof entry.name === "string" ? prefix + entry.name : `#${index + 1}`;
    const result = seen.has(name) ? "An earlier tool has the same name." : draftEntry(entry, name, servesFiles);
    seen.add(name);
    if (typeof result === "string") drafted.skipped.push({ name, cause: result });
    else drafted.tools.push(result);
  }
  return drafted;
}

/** A tool of OpenAI's Chat Completions or Responses, or of Anthropic's Messages, as an MCP server would list it. */
function asListed(entry: unknown): unknown {
  if (!isJsonObject(entry) || entry.inputSchema !== undefined) return entry;
  const inner = entry.function ?? entry.custom;
  const tool = isJsonObject(inner) ? { type: entry.type, ...inner } : entry;
  // OpenAI reads a function with no parameters as one that takes no arguments.
  const none = tool.type === "function" ? { type: "object", properties: {} } : undefined;
  const { input_schema, parameters } = tool as JsonObject;
  return { ...tool, inputSchema: input_schema ?? parameters ?? none };
}

/** Returns the draft, or why there can be none. */
function draftEntry(entry: unknown, name: string, servesFiles: boolean): Draft<ToolDeclaration> | string {
  if (isJsonObject(entry) && typeof entry.type === "string" && entry.inputSchema === undefined) {
    return `A tool of the type ${entry.type} comes with no schema. If your own code runs it, declare it by hand.`;
  }
  const missing = isJsonObject(entry) && ["name", "inputSchema"].find((field) => entry[field] === undefined);
  if (missing) return `It has no ${missing}.`;
  const read = readFormat(ListedTool, entry);
  if (!read.ok) return `${read.errors[0].path.slice(1) || "It"} ${read.errors[0].message}`;
  const unfit = jsonFault({ tools: [statedBy(read.value)] });
  if (unfit) return unfit;

  const draft = draftTool(read.value, name, servesFiles);
  const checked = checkConfiguration({ tools: [draft.value], policy: { rules: [] } });
  if (checked.ok) return draft;
  const faults = checked.errors.map(({ path, message }) => {
    const [field, text] = [path.replace("/tools/0/", ""), message.replace(`${name}: `, "")];
    return text.startsWith(field) ? text : `${field}: ${text}`;
  });
  return faults.join(" ");
}

/** A live server's JSON was not parsed strictly, and a schema lies deeper in a configuration than in a bare list. */
function jsonFault(configuration: unknown): string | undefined {
  try {
    const parsed = parseJson(writeJson(configuration));
    return parsed.ok ? undefined : parsed.error.message;
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    return error.message;
  }
}

function draftTool(tool: ListedTool, name: string, servesFiles: boolean): Draft<ToolDeclaration> {
  const { title, description, inputSchema } = statedBy(tool);
  const args = textArguments(inputSchema);
  const { guesses, passedOver } = guessResources(tool, args, servesFiles);
  const guessed = guesses.map(({ value }) => value);
  const effect = guessEffect(
    { tool, args, resources: guessed },
    passedOver.some(({ value }) => value === "unknown"),
  );
  const resourceGuesses = guesses.map((guess) => withAccess(guess, effect.value));
  const resources = resourceGuesses.map(({ value }) => value);
  const evidence = { tool, args, effect: effect.value, resources: guessed };
  const capabilities = guessCapabilities(evidence);
  const output = guessOutput(evidence);
  const freeForm = findFreeForm(inputSchema, []);
  const compiled = compileSchema(inputSchema);
  // If skipping patterns does not mend the schema, the tool fails its check and this guess is never shown.
  const pattern = compiled.ok ? undefined : compiled.errors[0]?.path;

  return {
    value: {
      name,
      ...(typeof title === "string" && { title }),
      ...(typeof description === "string" && { description }),
      effect: effect.value,
      capabilities: capabilities.value,
      ...(resources.length > 0 && { resources }),
      ...(output.value.length > 0 && { output: output.value }),
      ...(freeForm && { open: true }),
      ...(!compiled.ok && { skip_unsupported_patterns: true }),
      inputSchema,
    },
    reasons: {
      "/effect": effect.because,
      "/capabilities": capabilities.because,
      ...Object.fromEntries(resourceGuesses.map(({ because }, index) => [`/resources/${index}`, because])),
      ...(passedOver.length > 0 && { "/inputSchema": passedOver.map(({ because }) => because).join("; ") }),
      "/output": output.because,
      "/open": `${freeForm} lists no properties, so closed it would take none; this opens all of the tool's objects`,
      "/skip_unsupported_patterns": `${pattern} cannot run in linear time; this leaves such patterns unenforced`,
    },
  };
}

/** A nested `properties: {}` is meant as a free-form object. At the top it means a tool with no arguments. */
function findFreeForm(schema: Json, keys: string[]): string | undefined {
  if (typeof schema !== "object" || schema === null) return undefined;
  if (keys.length > 0 && isJsonObject(schema) && isJsonObject(schema.properties)) {
    const stated = schema.additionalProperties !== undefined || schema.patternProperties !== undefined;
    if (!stated && Object.keys(schema.properties).length === 0) return toPointer(keys);
  }
  return Object.entries(schema)
    .map(([key, child]) => findFreeForm(child, [...keys, key]))
    .find(Boolean);
}

/** The allow rules in force whose `tools` take in this name. Their conditions may still keep it out. */
export function rulesAllowing(name: string, rules: readonly PolicyRule[]): PolicyRule[] {
  return rules.filter(({ effect, shadow, tools = "*" }) => effect === "allow" && !shadow && coversName(tools, name));
}

/** It tests every path, since which of them a tool writes is only a guess. */
const OUTSIDE_THE_WORKSPACE: Partial<PolicyRule> = {
  when: { resource: { kind: "path", any: ["/**"], except: ["**"] } },
  message: "This tool may not be used on files outside the workspace.",
};

/**
 * Rules that allow reads, confirm the rest, and keep writes in the workspace. They list exact names, so that a tool
 * which appears later is not let in. A tool that an existing allow rule takes in gets no other, which would lift that
 * rule's conditions.
 */
export function draftRules(tools: readonly ToolDeclaration[], prefix: string, existing: readonly PolicyRule[] = []) {
  const reads = tools.filter(({ effect }) => effect === "read").map(({ name }) => name);
  const writes = tools.filter(({ effect }) => effect !== "read").map(({ name }) => name);
  const fileWrites = tools.filter(mayWriteFiles).map(({ name }) => name);
  const unruled = (name: string) => rulesAllowing(name, existing).length === 0;

  const rule = (stem: string, effect: PolicyRule["effect"], names: string[], because: string, terms = {}) => {
    const id = unusedId(prefix + stem, existing);
    return names.length > 0 ? [{ value: { id, effect, tools: names, ...terms }, reasons: { "": because } }] : [];
  };
  return [
    ...rule("allow-reads", "allow", reads.filter(unruled), "these seem only to read, and will run without asking"),
    ...rule("allow-writes", "allow", writes.filter(unruled), "a person can approve only what some rule allows"),
    ...rule("confirm-writes", "confirm", writes, "these are not known to be reads, so each call asks a person"),
    ...rule("keep-to-workspace", "deny", fileWrites, "these seem to change files", OUTSIDE_THE_WORKSPACE),
  ];
}

function mayWriteFiles({ effect, resources = [] }: ToolDeclaration): boolean {
  return effect !== "read" && resources.some(({ kind, access }) => kind === "path" && access !== "read");
}
