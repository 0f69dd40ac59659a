/** The hook's process: one event in, and one reply or exit code out. */
import { Failure } from "../command.ts";
import { printError } from "../terminal.ts";
import { decide, type Objection, report } from "./gate.ts";
import { deadlineSeconds, readHookOptions } from "./options.ts";
import { readEvent } from "./payload.ts";

/** The one exit code on which Claude Code stops a call. On any other failure, the tool runs. */
const BLOCK = 2;

export async function answerEvent(args: string[]): Promise<void> {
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
    const objection = event?.kind === "proposal" ? await decide(event, options) : undefined;
    process.stdout.write(`${JSON.stringify(toReply(objection))}\n`, (error) => (error ? fail(error) : process.exit(0)));
  } catch (error) {
    fail(error);
  }
}

/** An `allow` would skip Claude Code's own prompt, so a call that may run gets no decision at all. */
function toReply(objection: Objection | undefined): object {
  if (!objection) return {};
  const { decision: permissionDecision, reason: permissionDecisionReason } = objection;
  return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, permissionDecisionReason } };
}
