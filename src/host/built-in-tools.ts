import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { described } from "../../schemas/fields.ts";
import { Linked } from "./errors.ts";
import { defineTool, type ToolContext } from "./tool.ts";

const path = described(v.string(), "Absolute, or from the workspace's root.");
const DIRECTLY = { followLinks: false };

export const readFile = defineTool({
  name: "read_file",
  description: "Read a UTF-8 text file.",
  input: toStandardJsonSchema(v.strictObject({ path })),
  capabilities: ["fs.read"],
  effect: "read",
  resources: [{ kind: "path", from: "/path", access: "read" }],
  run: (input, context) =>
    context.fs.readText(input.path, DIRECTLY).catch(atTarget<string>(context, (to) => ({ ...input, path: to }))),
});

export const writeFile = defineTool({
  name: "write_file",
  description: "Create or replace a UTF-8 text file, and any directories above it.",
  input: toStandardJsonSchema(v.strictObject({ path, content: v.string() })),
  capabilities: ["fs.write"],
  effect: "write",
  resources: [{ kind: "path", from: "/path", access: "write" }],
  run: (input, context) =>
    context.fs
      .writeText(input.path, input.content, DIRECTLY)
      .catch(atTarget<void>(context, (to) => ({ ...input, path: to }))),
});

interface Page {
  readonly url: string;
  readonly status: number;
  readonly content_type: string | null;
  readonly body: string;
}

export const fetchUrl = defineTool({
  name: "fetch_url",
  description: "Get an http or https URL, and read its body as UTF-8 text.",
  input: toStandardJsonSchema(v.strictObject({ url: v.string() })),
  capabilities: ["network.fetch"],
  effect: "read",
  resources: [{ kind: "url", from: "/url", access: "read" }],
  output: ["untrusted"],
  run: ({ url }, context) =>
    context.network.fetch(url, { followRedirects: false }).then(
      pageOf,
      atTarget<Page>(context, (to) => ({ url: to })),
    ),
});

async function pageOf(response: Response): Promise<Page> {
  const { url, status, headers } = response;
  return { url, status, content_type: headers.get("content-type"), body: await response.text() };
}

/** The smallest composite tool. It declares all that it may pass on, and the service decides each nested call by itself. */
export const double = defineTool({
  name: "double",
  description: "Call another tool twice with the same arguments, and return both results.",
  input: toStandardJsonSchema(v.strictObject({ tool: v.string(), arguments: v.record(v.string(), v.unknown()) })),
  capabilities: ["fs.read", "fs.write", "network.fetch"],
  effect: "read",
  async run({ tool, arguments: args }, { invoke }) {
    const first = await invoke(tool, args);
    const second = await invoke(tool, args);
    return [first.output, second.output];
  },
});

/**
 * The service judged a path or a URL as it was written. If that leads elsewhere, it must judge the target too, so the
 * tool calls itself on that.
 */
function atTarget<Output>({ tool, invoke }: ToolContext, argumentsFor: (target: string) => object) {
  return async (error: unknown): Promise<Output> => {
    if (!(error instanceof Linked)) throw error;
    return (await invoke<object, Output>(tool, argumentsFor(error.target))).output;
  };
}
