/** What Python can ask of the host: the exposed tools, and a path's text. */
import * as v from "valibot";
import type { Json, JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { CountersignError, Denied } from "../../client/errors.ts";
import { parseStored } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import { ExecutionFailed, LimitExceeded } from "../errors.ts";
import type { Tool, ToolContext } from "../tool.ts";
import type { Answer, Call } from "./messages.ts";
import { isTaken, pythonName } from "./names.ts";

/** A tool, as Python sees it. */
export interface PythonFunction {
  readonly tool: Tool;
  /** Those that are required come first. */
  readonly parameters: readonly string[];
  /** For the model: `read_file(path: str): Read a UTF-8 text file.` */
  readonly summary: string;
}

const TYPES = new Map(
  Object.entries({ string: "str", integer: "int", number: "float", boolean: "bool", array: "list", object: "dict" }),
);

/** Python's exception, by a failed action's reason or else by the error's code. */
const EXCEPTIONS = new Map(
  Object.entries({
    action_denied: "PermissionError",
    capability_escalation: "PermissionError",
    challenge_cancelled: "PermissionError",
    withheld: "PermissionError",
    no_permission: "PermissionError",
    not_found: "FileNotFoundError",
    not_a_file: "IsADirectoryError",
    not_a_directory: "NotADirectoryError",
    not_text: "UnicodeDecodeError",
    invalid_arguments: "ValueError",
    limit_exceeded: "ValueError",
    timeout: "TimeoutError",
    execution_failed: "OSError",
  }),
);

const Described = v.object({ type: v.optional(v.unknown()), description: v.optional(v.string()) });
const ObjectSchema = v.object({
  properties: v.fallback(v.record(v.string(), v.fallback(Described, {})), {}),
  required: v.fallback(v.array(v.string()), []),
});
const Arguments = v.tuple([v.array(v.unknown()), v.looseObject({})]);

/** An exception that is raised in Python as it is. */
class Raised extends Error {
  constructor(type: string, message: string) {
    super(message);
    this.name = type;
  }
}

/** @throws TypeError if a tool's name in Python is taken. */
export function functionsFor(tools: readonly Tool[]): Map<string, PythonFunction> {
  const functions = new Map<string, PythonFunction>();
  for (const tool of tools) {
    const name = pythonName(tool.definition.name);
    const rival = isTaken(name) ? "Python itself" : functions.get(name)?.tool.definition.name;
    if (rival) throw new TypeError(`In Python ${tool.definition.name} would be ${name}, which is taken by ${rival}.`);
    functions.set(name, functionFor(name, tool));
  }
  return functions;
}

function functionFor(name: string, tool: Tool): PythonFunction {
  const { inputSchema, description = "" } = tool.definition;
  const { properties, required } = v.parse(ObjectSchema, inputSchema);
  const names = Object.keys(properties);
  const parameters = [...new Set([...names.filter((each) => required.includes(each)), ...names])];

  const signature = parameters.map((each) => {
    const type = TYPES.get(String(properties[each]?.type));
    return `${each}${type ? `: ${type}` : ""}${required.includes(each) ? "" : " = ..."}`;
  });
  const notes = parameters.map(
    (each) => properties[each]?.description && `\n  ${each}: ${properties[each].description}`,
  );
  return { tool, parameters, summary: `${name}(${signature.join(", ")}) ${description}`.trim() + notes.join("") };
}

/** Does what Python asked. Whatever goes wrong is an exception that it can catch. */
export async function answer(
  call: Call,
  functions: ReadonlyMap<string, PythonFunction>,
  context: ToolContext,
): Promise<Answer> {
  try {
    return { json: jsonOf(await perform(call, functions.get(call.name), context)) };
  } catch (error) {
    const message = error instanceof Error ? error.message : "The tool failed.";
    return { exception: { type: exceptionFor(error), message: message.slice(0, LIMITS.message_length) } };
  }
}

async function perform({ name, args }: Call, exposed: PythonFunction | undefined, context: ToolContext) {
  const given = parseStored(args);
  if (!v.is(Arguments, given)) throw new Raised("TypeError", "The arguments must be a list and a dict.");
  const bind = (parameters: readonly string[]) => bound(name, parameters, ...(given as [Json[], JsonObject]));
  if (exposed) return (await context.invoke(exposed.tool, bind(exposed.parameters))).output;

  if (name === "Path.read_text") {
    const { path, ...options } = bind(["path", "encoding"]);
    expectUtf8(options);
    return context.fs.readText(textOf(path));
  }
  if (name === "Path.write_text") {
    const { path, data, ...options } = bind(["path", "data", "encoding"]);
    expectUtf8(options);
    await context.fs.writeText(textOf(path), textOf(data));
    return Array.from(textOf(data)).length;
  }
  throw new Raised("NotImplementedError", `${name}() is not available. A Path has read_text() and write_text().`);
}

/** Its errors say that the call ran, so that nobody makes it again. */
function jsonOf(result: unknown): string {
  let json: string;
  try {
    json = writeJson(result ?? null);
  } catch {
    throw new Raised("ValueError", "The call ran, but its result is not JSON.");
  }
  if (Buffer.byteLength(json) <= LIMITS.python_value_bytes) return json;
  throw new LimitExceeded("The call ran, but its result", "python_value_bytes");
}

/** Gives the positional arguments their names. */
function bound(name: string, parameters: readonly string[], positional: Json[], keywords: JsonObject): JsonObject {
  const named = positional.map((value, index) => {
    const parameter = parameters[index];
    if (parameter === undefined) throw new Raised("TypeError", `${name}() got too many positional arguments`);
    if (!Object.hasOwn(keywords, parameter)) return [parameter, value];
    throw new Raised("TypeError", `${name}() got multiple values for argument '${parameter}'`);
  });
  return { ...Object.fromEntries(named), ...keywords };
}

function textOf(value: Json | undefined): string {
  if (typeof value === "string") return value;
  throw new Raised("TypeError", "A file's path and its text must each be a str.");
}

function expectUtf8({ encoding, ...others }: JsonObject): void {
  if (Object.keys(others).length === 0 && /^utf[-_]?8$/i.test(String(encoding ?? "utf-8"))) return;
  throw new Raised("NotImplementedError", "A file's only option is encoding='utf-8'.");
}

function exceptionFor(error: unknown): string {
  if (error instanceof Raised) return error.name;
  if (error instanceof Denied) return error.code === "invalid_arguments" ? "ValueError" : "PermissionError";
  const byReason = error instanceof ExecutionFailed && EXCEPTIONS.get(error.reason);
  return byReason || (error instanceof CountersignError && EXCEPTIONS.get(error.code)) || "RuntimeError";
}
