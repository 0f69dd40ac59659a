/** What `import` and `mcp` agree on about a stdio server: how it is named and started. */

import * as v from "valibot";
import { ToolPrefix } from "../../../schemas/servers.ts";
import { WrongUse } from "../command.ts";

/** Whoever holds one of these can act as the host, or as the service. */
const OWN_SECRETS = /^(COUNTERSIGN_.*|ROOT_KEY|(PREVIOUS_)?MASTER_SECRET)$/i;

/** What follows the first `--` is the server's command. */
export function splitAtDashes(args: readonly string[]): { own: string[]; server: string[] } {
  const dashes = args.includes("--") ? args.indexOf("--") : args.length;
  return { own: args.slice(0, dashes), server: args.slice(dashes + 1) };
}

export function expectPrefix(prefix: string): void {
  if (v.is(ToolPrefix, prefix)) return;
  throw new WrongUse("--prefix takes up to 64 letters, digits, dots, dashes or underscores.");
}

export function serverEnvironment(): Record<string, string> {
  const variables = Object.entries(process.env).filter(([name]) => !OWN_SECRETS.test(name));
  return Object.fromEntries(variables.map(([name, value = ""]) => [name, value]));
}
