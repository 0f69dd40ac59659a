import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { defineTool } from "../tool.ts";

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
