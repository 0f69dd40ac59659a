import { once } from "node:events";
import { answerEvent } from "../hooking/gate.ts";
import { DEFAULT_WAIT_SECONDS, deadlineSeconds, readHookOptions } from "../hooking/options.ts";
import { serviceHelp } from "../service.ts";
import { print } from "../terminal.ts";

export const help = `Usage: countersign hook claude-code [options]
       countersign hook claude-code --install [options]
       countersign hook claude-code --settings [options]

Decides one of Claude Code's tool calls, or reports how it ended, from the event on standard input.
If it cannot decide, it exits with 2, which blocks the call. So do --install, --settings and --help in a hook's command.

  --install             Set up this project: write countersign.yaml unless it exists, and merge the
                        hook, with the other options, into .claude/settings.local.json
  --settings            Print the entry for Claude Code's settings, with the other options in it
  --subject ID          Whom the agent acts for (default: the login's or the key's own, or your user name)
  --mode MODE           read-only, workspace-write, prompt (default), allow or danger-full-access
  --workspace DIR       Where relative patterns start (default: the project's directory)
  --add-dir DIR         A further root, under which relative patterns match too; may be repeated
  --mcp-prefix S=P      The tools of the MCP server S are registered with the prefix P; may be repeated
  --wait SECONDS        How long a call waits for a person (default: ${DEFAULT_WAIT_SECONDS}, at most 3600)
  --deny-unregistered   Deny a tool that is not registered, and do not leave it to Claude Code's prompt
  --fail-open           While the policy has observe: "*", let calls pass, with a warning, if the service is down

${serviceHelp("host")}`;

/** A script may hold the input open and never write to it. An event is written as its hook is started. */
const SILENCE_MS = 200;

export async function run(args: string[]): Promise<void> {
  const action = args.find((arg) => arg === "--install" || arg === "--settings");
  if (action && !(await isCalledByAgent())) {
    const { install, settingsFor } = await import("../hooking/install.ts");
    const options = args.filter((arg) => arg !== action);
    return action === "--install"
      ? install(options)
      : print(...JSON.stringify(settingsFor(options), null, 2).split("\n"));
  }
  // A person who types the command hears of a mistake without having to end the input first.
  if (process.stdin.isTTY) readHookOptions(args);
  await answerEvent(args);
}

/** Whether an event has come. To print help or settings then, and succeed, would let its call run. */
export async function isCalledByAgent(): Promise<boolean> {
  const { stdin, env } = process;
  if (stdin.isTTY) return false;
  const patienceMs = env.CLAUDE_PROJECT_DIR ? deadlineSeconds(0) * 1000 : SILENCE_MS;
  await once(stdin, "readable", { signal: AbortSignal.timeout(patienceMs) }).catch(() => {});
  const hasInput = stdin.readableLength > 0;
  if (!hasInput) stdin.destroy();
  return hasInput;
}
