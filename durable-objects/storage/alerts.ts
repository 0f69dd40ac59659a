/** The alerts that only a ledger or a tenant can notice, on their way to the inbox. */

import { shardOf } from "../../src/core/audit/logs.ts";
import type { Env } from "../../src/platform/env.ts";
import { reportFailure } from "../../src/platform/report.ts";
import { type Home, inboxOf, type RaisedAlert } from "../contract.ts";
import { first } from "./sql.ts";

/** The inbox knows which episodes are new. This only spares it a request for each call. */
const REPEAT_MS = 60_000;
const REMEMBERED = 1000;

/** An event that has waited this long for the log is a backlog. */
const BACKLOG_MS = 60_000;
const BACKLOG_QUIET_MS = 3_600_000;

/** Stores nothing and never throws. An alert that is lost is raised again, for as long as its cause lasts. */
export class AlertSender {
  readonly #env: Env;
  readonly #home: Home;
  /** When each episode was last sent, the oldest first. */
  readonly #sent = new Map<string, number>();

  constructor(env: Env, home: Home) {
    this.#env = env;
    this.#home = home;
  }

  raise(find: () => readonly RaisedAlert[]): void {
    this.#send(find).catch((error) => reportFailure("object.failed", error, { part: "alerts" }));
  }

  async #send(find: () => readonly RaisedAlert[]): Promise<void> {
    // Lets the transaction at hand finish first.
    await Promise.resolve();
    const now = Date.now();
    for (const [episode, at] of this.#sent) {
      if (now < at + REPEAT_MS && this.#sent.size < REMEMBERED) break;
      this.#sent.delete(episode);
    }
    const alerts = find().filter(({ episode }) => !this.#sent.has(episode));
    for (const { episode } of alerts) this.#sent.set(episode, now);
    if (alerts.length > 0) await inboxOf(this.#env, this.#home).raise(alerts);
  }
}

/** A log that is down holds up all the ledgers of its shard, so they share an episode. */
export function backlogAlerts(sql: SqlStorage, { tenant, shards }: Home, now: number): RaisedAlert[] {
  const oldest = first<{ chain: string; lines: string }>(sql, "SELECT chain, lines FROM outbox ORDER BY id LIMIT 1");
  if (!oldest) return [];
  const since: string = JSON.parse(oldest.lines.split("\n", 1)[0] as string).time;
  if (now < Date.parse(since) + BACKLOG_MS) return [];
  const shard = shardOf(oldest.chain, shards);
  const message = `Events from ${since} have not reached shard ${shard} of the audit log.`;
  const alert = { kind: "backlog", tenant, message, since, shard } as const;
  return [{ alert, episode: `shard ${shard}`, quietMs: BACKLOG_QUIET_MS }];
}
