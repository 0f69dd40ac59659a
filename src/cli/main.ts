#!/usr/bin/env node
import { didYouMean } from "../lang/nearest.ts";
import { type Command, Failure, WrongUse } from "./command.ts";
import { packageVersion } from "./package-files.ts";
import { print, printError, printJson, table } from "./terminal.ts";

/** A command is loaded only when it is run, so that none pays for another's imports. */
const COMMANDS = new Map<string, [summary: string, load: () => Promise<Command>]>([
  ["demo", ["Show the whole story on a throwaway server", () => import("./commands/demo.ts")]],
  ["init", ["Write a starter configuration", () => import("./commands/init.ts")]],
  ["check", ["Check a configuration, and run its tests", () => import("./commands/check.ts")]],
  ["prove", ["Prove invariants, or that a change loosens nothing", () => import("./commands/prove.ts")]],
  ["import", ["Draft a configuration from MCP tools", () => import("./commands/import.ts")]],
  ["serve", ["Run the service on this machine", () => import("./commands/serve.ts")]],
  ["backup", ["Write the local service's data to a file", () => import("./commands/backup.ts")]],
  ["restore", ["Make a data folder from a backup", () => import("./commands/restore.ts")]],
  ["apply", ["Show what a configuration changes, and publish it", () => import("./commands/apply.ts")]],
  ["replay", ["Decide recorded calls, and show which would change", () => import("./commands/replay.ts")]],
  ["suggest", ["Propose changes from recorded calls and answers", () => import("./commands/suggest.ts")]],
  ["mcp", ["Guard an MCP server, as a proxy", () => import("./commands/mcp.ts")]],
  ["servers", ["Put remote MCP servers behind the gateway", () => import("./commands/servers.ts")]],
  ["hook", ["Guard Claude Code's tools, as its hook", () => import("./commands/hook.ts")]],
  ["login", ["Sign in through your company's identity provider", () => import("./commands/login.ts")]],
  ["logout", ["End that sign-in", () => import("./commands/logout.ts")]],
  ["console", ["Print a link that signs in to the console", () => import("./commands/console.ts")]],
  ["approvals", ["Answer the calls that wait for you", () => import("./commands/approvals.ts")]],
  ["grants", ["List, make and revoke standing answers", () => import("./commands/grants.ts")]],
  ["audit", ["Read, export and verify the audit log", () => import("./commands/audit.ts")]],
  ["webhooks", ["Send challenges to a URL or to Slack", () => import("./commands/webhooks.ts")]],
  ["keys", ["List, make and revoke API keys", () => import("./commands/keys.ts")]],
  ["providers", ["List, add and delete identity providers", () => import("./commands/providers.ts")]],
  ["people", ["List and end people's sign-ins", () => import("./commands/people.ts")]],
  ["subjects", ["Erase a subject", () => import("./commands/subjects.ts")]],
  ["settings", ["Show and change the tenant's settings", () => import("./commands/settings.ts")]],
  ["doctor", ["Check a running service from outside", () => import("./commands/doctor.ts")]],
  ["tenants", ["List and make tenants", () => import("./commands/tenants.ts")]],
  ["secret", ["Rotate the master secret", () => import("./commands/secret.ts")]],
]);

const HELP = [
  "Usage: countersign COMMAND [options]",
  "",
  ...table([...COMMANDS].map(([name, [summary]]) => [`  ${name}`, summary])),
  "",
  "Every command takes --json and --help. `countersign --version` prints the version.",
];

async function dispatch(name: string | undefined, args: string[]): Promise<void> {
  if (name === undefined) throw new WrongUse("Name a command.", HELP);
  if (name === "--version") return print(packageVersion());
  if (name === "help" && args[0] !== undefined) return dispatch(args[0], ["--help"]);
  if (name === "help" || name === "--help" || name === "-h") return print(...HELP);

  const [, load] = COMMANDS.get(name) ?? [];
  const command = await load?.();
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
