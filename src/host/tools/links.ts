import { Linked } from "../errors.ts";
import type { ToolContext } from "../tool.ts";

/**
 * The service judged a path or a URL as it was written. If that leads elsewhere, it must judge the target too, so the
 * tool calls itself on that.
 */
export function atTarget<Output>({ tool, invoke }: ToolContext, argumentsFor: (target: string) => object) {
  return async (error: unknown): Promise<Output> => {
    if (!(error instanceof Linked)) throw error;
    return (await invoke<object, Output>(tool, argumentsFor(error.target))).output;
  };
}
