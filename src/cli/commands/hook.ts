import { Failure } from "../command.ts";
import { decide, report, type Verdict } from "../hooking/gate.ts";
import { DEFAULT_WAIT_SECONDS, deadlineSeconds, readHookOptions, settingsFor } from "../hooking/options.ts";
import { readEvent } from "../hooking/payload.ts";
import { serviceHelp } from "../service.ts";
import { print, printError } from "../terminal.ts";

export const help = `Usage: countersign hook claude-code [options]
       countersign hook claude-code --settings [options]

Decides one of Claude Code's tool calls, or reports how it ended, from the event on standard input.
If it cannot decide, it exits with 2, which blocks the call.

  --settings            Print the entry for Claude Code's settings, with the other options in it
  --subject ID          Whom the agent acts for (default: your user name)
  --mode MODE           read-only, workspace-write, prompt (default), allow or danger-full-access
  --workspace DIR       Where relative patterns start (default: the project's directory)
  --wait SECONDS        How long a call waits for a person (default: ${DEFAULT_WAIT_SECONDS})
  --deny-unregistered   Deny a tool that is not registered, and do not leave it to Claude Code's prompt

${serviceHelp("host")}`;

/** The one exit code on which Claude Code stops a call. On any other failure, the tool runs. */
const BLOCK = 2;

export async function run(args: string[]): Promise<void> {
  if (args.includes("--settings")) return print(...JSON.stringify(settingsFor(args), null, 2).split("\n"));
  // A person who types the command hears of a mistake without having to end the input first.
  if (process.stdin.isTTY) readHookOptions(args);

  let hasRun = false;
  const fail = (error: unknown): never => {
    const consequence = hasRun ? "The outcome was not reported." : "The call is blocked. Tell the user why:";
    printError(`countersign: ${consequence} ${Failure.from(error).message}`);
    process.exit(hasRun ? 0 : BLOCK);
  };
  const allow = (seconds: number) => {
    const late = () => fail(new Failure("timeout", `The hook did not finish within ${seconds} seconds.`));
    return setTimeout(late, (seconds - process.uptime()) * 1000);
  };
  process.on("uncaughtException", fail);
  process.stdout.prependListener("error", fail);
  for (const signal of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"]) {
    process.on(signal, () => fail(new Failure("interrupted", `The hook received ${signal}.`)));
  }

  try {
    const reading = allow(deadlineSeconds(0));
    const event = await readEvent(process.stdin);
    clearTimeout(reading);
    hasRun = event?.kind !== "proposal";

    const options = readHookOptions(args);
    allow(deadlineSeconds(hasRun ? 0 : options.wait));
    if (event?.kind === "outcome") await report(event, options);
    const verdict = event?.kind === "proposal" ? await decide(event, options) : undefined;
    process.stdout.write(`${JSON.stringify(toReply(verdict))}\n`, (error) => (error ? fail(error) : process.exit(0)));
  } catch (error) {
    fail(error);
  }
}

/** An `allow` would skip Claude Code's own prompt, so a call that may run gets no decision at all. */
function toReply(verdict: Verdict | undefined): object {
  if (!verdict) return {};
  const { decision: permissionDecision, reason: permissionDecisionReason } = verdict;
  return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, permissionDecisionReason } };
}
