import type { Challenge, ChallengePage } from "../../schemas/challenges.ts";
import type { Log } from "../../schemas/logs.ts";
import { type DeliveryPage, isFeed } from "../../schemas/webhooks.ts";
import { CheckpointSigner, LastingKeys, secretsOf } from "../../src/platform/derived-keys.ts";
import type { Env } from "../../src/platform/env.ts";
import { reportFailure } from "../../src/platform/report.ts";
import type { FeedReport, InboxApi, RaisedAlert, Reader, WebhookSettings } from "../contract.ts";
import { enforceContract } from "../contract.ts";
import { ObjectWithAlarm } from "../storage/alarm.ts";
import { migrate } from "../storage/sql.ts";
import { AlertWatch, raiseAlerts } from "./alerts.ts";
import {
  challengeMessage,
  checkpointMessage,
  dropMessagesAbout,
  enqueue,
  listDeliveries,
  nextDeliverySweep,
  sweepDeliveries,
} from "./deliveries.ts";
import { activeEndpoints, adopt, disabledEndpoints, signingGeneration, wants } from "./endpoints.ts";
import { Feeds, reportOf, undeliveredIn } from "./feeds.ts";
import { followsLogs } from "./follower.ts";
import { forgetHolders, holdersFrom, noteHolder } from "./holders.ts";
import { closeChallengesOf, file, listFor, nextListingSweep, sweepListing } from "./listing.ts";
import { MIGRATIONS } from "./migrations.ts";
import { WebhookSender } from "./sender.ts";

const ALARM_RETRY_MS = 10_000;

/** One tenant's pending challenges, for people to find and webhooks to carry. It decides nothing, and is off the path of a call. */
export class Inbox extends ObjectWithAlarm implements InboxApi {
  static {
    enforceContract(Inbox);
  }

  readonly #sender = new WebhookSender(this.ctx.storage, this.env, () => this.#proceed());
  readonly #feeds = new Feeds(this.ctx.storage, this.env, () => this.#proceed());
  readonly #alerts = new AlertWatch(this.ctx.storage, this.env, () => this.#proceed());

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
    const { sql } = ctx.storage;
    void this.schedule.resume(nextDeliverySweep(sql) !== undefined || activeEndpoints(sql).some(followsLogs));
  }

  /** Takes in challenges as their ledger now has them. The ledger sends them again unless this returns. */
  notify(challenges: readonly Challenge[]): void {
    const { sql } = this.ctx.storage;
    // A repeated notice queues nothing, so a challenge must never be filed without its deliveries.
    this.ctx.storage.transactionSync(() => {
      const endpoints = activeEndpoints(sql);
      for (const challenge of challenges) {
        const news = file(sql, challenge);
        if (news) enqueue(sql, endpoints, challengeMessage(news, challenge, Date.now()), Date.now());
      }
    });
    this.#proceed();
  }

  /** Signs logs' states for the webhooks that keep checkpoints. A log sends its state again unless this returns. */
  async passOnCheckpoints(logs: readonly Log[]): Promise<void> {
    // This comes from a log's alarm, and so makes up for a `logGrew` that was lost.
    for (const log of logs) this.logGrew(log);
    const { ed25519 } = await import("../../src/platform/curve.ts");
    const { sql } = this.ctx.storage;
    const receiver = activeEndpoints(sql).find((endpoint) => wants(endpoint, "audit.checkpoint"));
    if (!receiver) return;
    // Read together with the receiver, since a move changes both.
    const generation = signingGeneration(sql);
    const keys = await LastingKeys.open(secretsOf(this.env), receiver.tenant, receiver.secret);
    const signer = new CheckpointSigner(ed25519, keys, generation);
    const endpoints = activeEndpoints(sql);
    const now = Date.now();
    const messages = logs.map((log) => checkpointMessage({ ...log, checkpoint: signer.sign(log) }, now));
    this.ctx.storage.transactionSync(() => {
      for (const message of messages) enqueue(sql, endpoints, message, now);
    });
    this.#proceed();
  }

  logGrew(log: Log): boolean {
    const followers = activeEndpoints(this.ctx.storage.sql).filter(followsLogs);
    if (followers.length === 0) return false;
    this.#feeds.noteGrowth(followers, log, Date.now());
    this.#alerts.noteGrowth(followers, log, Date.now());
    this.#proceed();
    return true;
  }

  feeds(): Record<string, FeedReport> {
    const feeds = activeEndpoints(this.ctx.storage.sql).filter(isFeed);
    return Object.fromEntries(feeds.map((feed) => [feed.id, reportOf(feed)]));
  }

  undelivered(log: string): number | undefined {
    return undeliveredIn(activeEndpoints(this.ctx.storage.sql).filter(isFeed), log);
  }

  raise(alerts: readonly RaisedAlert[]): void {
    const { sql } = this.ctx.storage;
    this.ctx.storage.transactionSync(() => raiseAlerts(sql, activeEndpoints(sql), alerts, Date.now()));
    this.#proceed();
  }

  list(reader: Reader, after: number, limit: number): ChallengePage {
    return listFor(this.ctx.storage.sql, reader, after, limit, Date.now());
  }

  noteHolder(address: string): void {
    noteHolder(this.ctx.storage.sql, address, Date.now());
  }

  holders(from: string, limit: number): string[] {
    return holdersFrom(this.ctx.storage.sql, from, limit);
  }

  forgetHolders(empty: readonly string[]): void {
    forgetHolders(this.ctx.storage.sql, empty, Date.now());
  }

  adopt(settings: WebhookSettings): void {
    this.ctx.storage.transactionSync(() => adopt(this.ctx.storage.sql, settings));
    if (settings.webhooks.some(followsLogs)) this.#proceed();
  }

  eraseSubject(subject: string, address: string, until: number): void {
    const { sql } = this.ctx.storage;
    this.ctx.storage.transactionSync(() => {
      closeChallengesOf(sql, address, until);
      dropMessagesAbout(sql, subject, address, Date.now());
    });
  }

  disabledWebhooks(): string[] {
    return disabledEndpoints(this.ctx.storage.sql);
  }

  deliveries(webhook: string, before: number, limit: number): DeliveryPage {
    return listDeliveries(this.ctx.storage.sql, webhook, before, limit);
  }

  /** For `countersign restore`. A message's id may hold its number, and receivers have seen some that are forgotten here. */
  restored(): boolean {
    this.ctx.storage.sql.exec("UPDATE endpoints SET last_number = max(last_number, ?)", Date.now());
    return true;
  }

  override alarm(): void {
    const { sql } = this.ctx.storage;
    this.schedule.rang();
    try {
      this.ctx.storage.transactionSync(() => {
        sweepListing(sql, Date.now());
        sweepDeliveries(sql, Date.now());
      });
      this.#proceed();
    } catch (error) {
      reportFailure("alarm.failed", error, { part: "inbox" });
      this.schedule.setBy(Date.now() + ALARM_RETRY_MS);
    }
  }

  /** Starts all that is due, and sets the alarm for whatever comes next. */
  #proceed(): void {
    const { sql } = this.ctx.storage;
    const [endpoints, now] = [activeEndpoints(sql), Date.now()];
    const due = [this.#feeds, this.#alerts, this.#sender].flatMap((part) => part.dispatch(endpoints, now));
    this.schedule.setBy(Math.min(...due, nextListingSweep(sql) ?? Infinity, nextDeliverySweep(sql) ?? Infinity));
  }
}
