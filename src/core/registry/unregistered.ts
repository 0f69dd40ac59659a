/** How a call goes on whose tool is not registered, under a policy that observes everything. */

import type { ToolDefinition } from "../../../schemas/configuration.ts";
import type { DerivedResource } from "../resources/resource.ts";

/** In place of a definition's digest. It is also what an intent pins for a name that is not registered. */
export const NO_DEFINITION = "";

/** Nobody knows what such a tool does or touches. Only a scope that bounds neither covers these two. */
const UNKNOWN_CAPABILITY = "unregistered";
export const UNKNOWN_RESOURCE: DerivedResource = { kind: "unregistered" };

/** The worst that a tool of this name could be. */
export function standInFor(name: string): ToolDefinition {
  return {
    name,
    version: 0,
    digest: NO_DEFINITION,
    lifecycle: "active",
    inputSchema: {},
    capabilities: [UNKNOWN_CAPABILITY],
    effect: "destructive",
    risk: "critical",
  };
}

/** The version that a call of this tool asks for. A tool that is not registered has none. */
export function versionToCall({ digest, version }: ToolDefinition): number | undefined {
  return digest === NO_DEFINITION ? undefined : version;
}

/** A name that is not in the registry is only the model's text, and stays out of the log. This stands in for it, and no tool can have it. */
export const UNREGISTERED = "(unregistered)";

export function loggedName({ tool, definition }: { readonly tool: string; readonly definition: string }): string {
  return definition === NO_DEFINITION ? UNREGISTERED : tool;
}
