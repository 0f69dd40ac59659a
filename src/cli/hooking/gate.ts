/** The hook's process, with one event in and one reply or exit code out, for each tool use and for its end. */

import type { Countersign } from "../../client/index.ts";
import { Failure } from "../command.ts";
import { withService } from "../service.ts";
import { printError } from "../terminal.ts";
import { decide, type Objection, type Warning } from "./decide.ts";
import { deadlineSeconds, type HookOptions, readHookOptions } from "./options.ts";
import { type HookEvent, readEvent } from "./payload.ts";
import { ConversationState } from "./state.ts";
import { lightFetch } from "./transport.ts";

/** The one exit code on which Claude Code stops a call. On any other failure, the tool runs. */
const BLOCK = 2;

/** How long a stopped hook has to cancel its challenge. */
const STOPPING_MS = 1500;

export async function answerEvent(args: string[]): Promise<void> {
  let hasRun = false;
  const fail = (error: unknown): never => {
    const consequence = hasRun ? "The event was not recorded." : "The call is blocked. Tell the user why:";
    printError(`countersign: ${consequence} ${Failure.from(error).message}`);
    process.exit(hasRun ? 0 : BLOCK);
  };
  const allow = (seconds: number) => {
    const late = () => fail(new Failure("timeout", `The hook did not finish within ${seconds} seconds.`));
    return setTimeout(late, (seconds - process.uptime()) * 1000);
  };
  process.on("uncaughtException", fail);
  process.stdout.prependListener("error", fail);
  // Claude Code ends a hook when the user stops its call. A hangup is a lost terminal, which leaves the challenge open.
  const stop = new AbortController();
  const interruption = (signal: string) => new Failure("interrupted", `The hook received ${signal}.`);
  process.on("SIGHUP", () => fail(interruption("SIGHUP")));
  for (const signal of ["SIGINT", "SIGQUIT", "SIGTERM"]) {
    process.on(signal, () => {
      stop.abort(interruption(signal));
      setTimeout(() => fail(stop.signal.reason), STOPPING_MS);
    });
  }

  try {
    const reading = allow(deadlineSeconds(0));
    const event = await readEvent(process.stdin);
    clearTimeout(reading);
    hasRun = event?.kind !== "proposal";

    const options = readHookOptions(args);
    allow(deadlineSeconds(hasRun ? 0 : options.wait));
    const objection = event && (await handle(event, options, stop.signal));
    stop.signal.throwIfAborted();
    if (objection && "warning" in objection) printError(objection.warning);
    process.stdout.write(`${JSON.stringify(toReply(objection))}\n`, (error) => (error ? fail(error) : process.exit(0)));
  } catch (error) {
    fail(error);
  }
}

/** An `allow` would skip Claude Code's own prompt, so a call that may run gets no decision at all. */
function toReply(objection: Objection | Warning | undefined): object {
  if (!objection) return {};
  if ("warning" in objection) return { systemMessage: objection.warning };
  const { decision: permissionDecision, reason: permissionDecisionReason } = objection;
  return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, permissionDecisionReason } };
}

/** A request that hangs is given up while there is time to try again. */
const CONNECTION = { fetch: lightFetch, timeout: 4000, retries: 2 };
/** A service that hangs must be given up on before the hook's own deadline, which blocks the call. */
const FAILING_OPEN = { ...CONNECTION, retries: 1 };

function handle(event: HookEvent, options: HookOptions, stopped: AbortSignal) {
  const work = async (countersign: Countersign, url: string, key: string) => {
    const state = new ConversationState(url, key, event.conversation);
    switch (event.kind) {
      case "proposal":
        return decide(event, { countersign, state, options, stopped });
      case "fork":
        return void state.writeFork();
      case "directory":
        return void state.writeDirectory(event.directory);
      case "outcome": {
        // The service is told how a call ended only if it was this hook that let the call run.
        const receipt = state.takeReceipt(event.callId);
        if (receipt && event.status !== "unknown") await countersign.reportOutcome({ receipt, status: event.status });
        return undefined;
      }
    }
  };
  return withService("host", options.data, work, options.failOpen ? FAILING_OPEN : CONNECTION);
}
