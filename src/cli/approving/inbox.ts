import type { Challenge, Countersign } from "../../client/index.ts";
import { listAll, withService } from "../service.ts";
import { print, printJson } from "../terminal.ts";
import { type Answer, describeAnswer, readChallenge, sendAnswer } from "./answer.ts";
import { describeChallenge } from "./layout.ts";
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
