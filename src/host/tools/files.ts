import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { described } from "../../../schemas/primitives.ts";
import { defineTool } from "../tool.ts";
import { atTarget } from "./links.ts";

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
