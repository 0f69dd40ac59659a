import type { Log } from "../../schemas/logs.ts";
import type { Env } from "../../src/platform/env.ts";
import { reportFailure } from "../../src/platform/report.ts";
import { inboxOf } from "../contract.ts";
import type { Sequencer } from "./sequencer.ts";

/**
 * Tells the inbox that the log has grown, while a webhook follows it. That only makes a feed prompt: if a notice is
 * lost, the log's next checkpoint says the same. The mark is a field of the log's name, which an earlier version passes over.
 */
export class Subscriber {
  readonly #sql: SqlStorage;
  readonly #env: Env;
  /** Once this instance has changed the mark. */
  #isSubscribed: boolean | undefined;
  #isTelling = false;
  #hasNews = false;
  #wasRenewed = false;

  constructor(sql: SqlStorage, env: Env) {
    this.#sql = sql;
    this.#env = env;
  }

  add(log: Sequencer): Log {
    this.#wasRenewed = true;
    if (!this.#isMarked(log)) this.#mark(true);
    return log.state;
  }

  /** Nothing waits for this. All that arrives during one notice shares the next. */
  tell(log: Sequencer): void {
    if (!this.#isMarked(log)) return;
    this.#hasNews = true;
    if (!this.#isTelling) this.#send(log).catch((error) => reportFailure("object.failed", error, { part: "inbox" }));
  }

  async #send(log: Sequencer): Promise<void> {
    this.#isTelling = true;
    try {
      while (this.#hasNews) {
        this.#hasNews = this.#wasRenewed = false;
        const isFollowed = await inboxOf(this.#env, log.name.home).logGrew(log.state);
        // A new feed may have subscribed while the answer was on its way.
        if (!isFollowed && !this.#wasRenewed) return this.#mark(false);
      }
    } finally {
      this.#isTelling = false;
    }
  }

  #isMarked({ name }: Sequencer): boolean {
    return this.#isSubscribed ?? ("subscribed" in name && name.subscribed === true);
  }

  #mark(isSubscribed: boolean): void {
    this.#sql.exec("UPDATE log SET name = json_set(name, '$.subscribed', json(?))", String(isSubscribed));
    this.#isSubscribed = isSubscribed;
  }
}
