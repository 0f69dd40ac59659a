import { setTimeout as sleep } from "node:timers/promises";
import type { Challenge, Countersign } from "../../client/index.ts";
import { Failure } from "../command.ts";
import { isOutage, listAll, Outage, withService } from "../service.ts";
import { print, printError, printJson } from "../terminal.ts";
import { type Answer, describeAnswer, readChallenge, sendAnswer } from "./answer.ts";
import { shortId } from "./ids.ts";
import { describeChallenge } from "./layout.ts";
import { promptFor, Quit, type Terminal } from "./prompt.ts";
import { SigningKey } from "./signing-key.ts";

interface InboxOptions {
  data?: string | undefined;
  json?: boolean | undefined;
  tool?: string | undefined;
  /** The file of a signing key. */
  sign?: string | undefined;
}

/** An approver's challenges, at the command line. The service is found anew each time, as a restart may move it. */
export class Inbox {
  readonly #options: InboxOptions;
  readonly #signingKey: SigningKey | undefined;

  constructor(options: InboxOptions) {
    this.#options = options;
    this.#signingKey = options.sign === undefined ? undefined : SigningKey.read(options.sign);
  }

  /** What waits for this approver, oldest first. */
  async pending(): Promise<Challenge[]> {
    const { tool } = this.#options;
    const all = await this.#ask((approver) => listAll((cursor) => approver.listChallenges({ cursor })));
    return all.filter((challenge) => tool === undefined || challenge.tool === tool);
  }

  /** A challenge, whole and checked against its digest. */
  read(id: string): Promise<Challenge> {
    return this.#ask((approver) => readChallenge(approver, id));
  }

  show(challenge: Challenge): void {
    if (this.#options.json) printJson(challenge);
    else print(...describeChallenge(challenge, Date.now(), process.stdout.columns || undefined), "");
  }

  /** Sends an answer, and prints what came of it. */
  async answer(shown: Challenge, answer: Answer): Promise<void> {
    const answered = await this.#ask((approver) => sendAnswer(approver, shown, answer, this.#signingKey));
    if (this.#options.json) printJson(answered);
    else print(...describeAnswer(shown, answer, answered));
  }

  #ask<Result>(work: (approver: Countersign) => Promise<Result>): Promise<Result> {
    return withService("approver", this.#options.data, work);
  }
}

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
