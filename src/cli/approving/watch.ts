import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../command.ts";
import { isOutage, Outage } from "../service.ts";
import { print, printError } from "../terminal.ts";
import type { Inbox } from "./inbox.ts";
import { promptFor, Quit, type Terminal } from "./prompt.ts";
import { shortId } from "./short-ids.ts";

const POLL_INTERVAL_MS = 1000;

/** Shows each pending challenge once, and at a terminal asks about it. Returns when the person quits. */
export async function watchInbox(inbox: Inbox, terminal: Terminal | undefined): Promise<void> {
  // A service that is not there at the start is an error. Later it is an outage, and is sat out.
  await inbox.pending();
  printError("Watching for calls that need you. Ctrl-C stops.");

  const seen = new Set<string>();
  const outage = new Outage("what is unanswered will be shown again");
  for (;;) {
    try {
      const pending = new Set<string>((await inbox.pending()).map(({ id }) => id));
      outage.end();
      for (const id of seen) if (!pending.has(id)) seen.delete(id);
      for (const id of pending) {
        if (!seen.has(id)) await present(inbox, id, terminal);
        seen.add(id);
      }
    } catch (error) {
      if (error instanceof Quit) return print("");
      outage.sitOut(error);
    }
    await sleep(POLL_INTERVAL_MS);
  }
}

async function present(inbox: Inbox, id: string, terminal: Terminal | undefined): Promise<void> {
  try {
    const challenge = await inbox.read(id);
    if (challenge.status !== "pending") return;
    if (terminal) print("");
    inbox.show(challenge);
    const answer = terminal && (await promptFor(challenge, terminal));
    if (answer) await inbox.answer(challenge, answer);
  } catch (error) {
    if (!(error instanceof Failure) || isOutage(error)) throw error;
    printError(`countersign: ${shortId(id)}: ${error.message}`);
  }
}
