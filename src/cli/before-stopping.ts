/** Work that must be tried before this process ends, whether by itself or by a signal. */
import { STOP_SIGNALS } from "./command.ts";

const pending: (() => Promise<unknown>)[] = [];

/** `work` must give up soon, since a person who pressed Ctrl-C waits for it. Its failure is ignored. */
export function beforeStopping(work: () => Promise<unknown>): void {
  if (pending.length === 0) {
    process.once("beforeExit", finish);
    for (const signal of STOP_SIGNALS) process.on(signal, stop);
  }
  pending.push(work);
}

let finishing: Promise<unknown> | undefined;

function finish(): Promise<unknown> {
  finishing ??= Promise.allSettled(pending.map((work) => work()));
  return finishing;
}

/** Keeps listening meanwhile, since `npx` and a closing terminal each send a signal twice. */
async function stop(signal: NodeJS.Signals): Promise<void> {
  await finish();
  // The signal is raised again, so that the shell sees how the command ended.
  process.off(signal, stop);
  process.kill(process.pid, signal);
}
