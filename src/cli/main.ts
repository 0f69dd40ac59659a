#!/usr/bin/env node
import { didYouMean } from "../lang/nearest.ts";
import { type Command, Failure, WrongUse } from "./command.ts";
import { packageVersion } from "./package-files.ts";
import { print, printError, printJson, table } from "./terminal.ts";

/** A command is loaded only when it is run, so that none pays for another's imports. */
const COMMANDS = new Map<string, { summary: string; load: () => Promise<Command> }>([
  ["demo", { summary: "Show the whole story on a throwaway server", load: () => import("./commands/demo.ts") }],
  ["init", { summary: "Write a starter configuration", load: () => import("./commands/init.ts") }],
  ["check", { summary: "Check a configuration, and run its tests", load: () => import("./commands/check.ts") }],
  ["import", { summary: "Draft a configuration from MCP tools", load: () => import("./commands/import.ts") }],
  ["serve", { summary: "Run the service on this machine", load: () => import("./commands/serve.ts") }],
  [
    "apply",
    { summary: "Show what a configuration changes, and publish it", load: () => import("./commands/apply.ts") },
  ],
  [
    "replay",
    { summary: "Decide recorded calls, and show which would change", load: () => import("./commands/replay.ts") },
  ],
  ["mcp", { summary: "Guard a stdio MCP server, as a proxy", load: () => import("./commands/mcp.ts") }],
  ["hook", { summary: "Guard Claude Code's tools, as its hook", load: () => import("./commands/hook.ts") }],
  ["console", { summary: "Print a link that signs in to the console", load: () => import("./commands/console.ts") }],
  ["approvals", { summary: "Answer the calls that wait for you", load: () => import("./commands/approvals.ts") }],
  ["grants", { summary: "List, make and revoke standing answers", load: () => import("./commands/grants.ts") }],
  ["audit", { summary: "Read, export and verify the audit log", load: () => import("./commands/audit.ts") }],
  ["webhooks", { summary: "Send challenges to a URL or to Slack", load: () => import("./commands/webhooks.ts") }],
  ["keys", { summary: "List, make and revoke API keys", load: () => import("./commands/keys.ts") }],
  ["tenants", { summary: "List and make tenants", load: () => import("./commands/tenants.ts") }],
]);

const HELP = [
  "Usage: countersign COMMAND [options]",
  "",
  ...table([...COMMANDS].map(([name, { summary }]) => [`  ${name}`, summary])),
  "",
  "Every command takes --json and --help. `countersign --version` prints the version.",
];

async function dispatch(name: string | undefined, args: string[]): Promise<void> {
  if (name === undefined) throw new WrongUse("Name a command.", HELP);
  if (name === "--version") return print(packageVersion());
  if (name === "help" && args[0] !== undefined) return dispatch(args[0], ["--help"]);
  if (name === "help" || name === "--help" || name === "-h") return print(...HELP);

  const command = await COMMANDS.get(name)?.load();
  if (!command) throw new WrongUse(`There is no command "${name}".${didYouMean(name, COMMANDS.keys())}`, HELP);
  const wantsHelp = hasFlag(args, "--help") || hasFlag(args, "-h");
  if (wantsHelp && !(await command.isCalledByAgent?.())) return print(...command.help.split("\n"));
  try {
    await command.run(args);
  } catch (error) {
    if (!(error instanceof WrongUse) || error.lines.length > 0) throw error;
    throw new WrongUse(error.message, [`See \`countersign ${name} --help\`.`]);
  }
}

/** What follows `--` belongs to another program. */
function hasFlag(args: string[], flag: string): boolean {
  return args.find((arg) => arg === flag || arg === "--") === flag;
}

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  printError(`countersign: The output could not be written. ${error.message}`);
  process.exit(1);
});

const [name, ...args] = process.argv.slice(2);
try {
  await dispatch(name, args);
} catch (error) {
  const { code, message, lines, details, exitCode } = Failure.from(error);
  printError(`countersign: ${message}`, ...lines);
  if (hasFlag(args, "--json")) printJson({ error: { code, message, ...details } });
  process.exitCode = exitCode;
}
