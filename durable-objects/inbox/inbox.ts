import { DurableObject } from "cloudflare:workers";
import type { Challenge, ChallengePage } from "../../schemas/challenges.ts";
import type { Log } from "../../schemas/logs.ts";
import type { DeliveryPage } from "../../schemas/webhooks.ts";
import { type Env, masterSecretOf } from "../bindings.ts";
import { Notary } from "../notary.ts";
import { reportFailure } from "../report.ts";
import { migrate } from "../storage/sql.ts";
import type { Roster } from "../tenant/webhooks.ts";
import { Courier } from "./courier.ts";
import { enqueue, listDeliveries, nextDeliverySweep, sweepDeliveries } from "./deliveries.ts";
import { activeEndpoints, adopt, disabledEndpoints, signingGeneration, wants } from "./endpoints.ts";
import { forgetHolders, holdersFrom, noteHolder } from "./holders.ts";
import { file, listFor, nextListingSweep, type Reader, sweepListing } from "./listing.ts";
import { challengeMessage, checkpointMessage } from "./messages.ts";
import { MIGRATIONS } from "./migrations.ts";

const ALARM_RETRY_MS = 10_000;

/** One tenant's pending challenges, for people to find and webhooks to carry. It decides nothing, and is off the path of a call. */
export class Inbox extends DurableObject<Env> {
  readonly #courier = new Courier(this.ctx.storage, this.env, () => this.#proceed());
  /** When the alarm is due, if this instance has set it. */
  #alarmAt = Infinity;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
  }

  /** Takes in challenges as their ledger now has them. The ledger sends them again unless this returns. */
  notify(challenges: readonly Challenge[]): void {
    const { sql } = this.ctx.storage;
    // A repeat is not news, so a challenge must never be filed without its deliveries.
    this.ctx.storage.transactionSync(() => {
      const endpoints = activeEndpoints(sql);
      for (const challenge of challenges) {
        const news = file(sql, challenge);
        if (news) enqueue(sql, endpoints, challengeMessage(news, challenge, Date.now()), Date.now());
      }
    });
    this.#proceed();
  }

  /** Signs logs' states for the webhooks that keep checkpoints. A log tells its own again unless this returns. */
  async passOnCheckpoints(logs: readonly Log[]): Promise<void> {
    const { ed25519 } = await import("../curve.ts");
    const { sql } = this.ctx.storage;
    const endpoints = activeEndpoints(sql);
    const keeper = endpoints.find((endpoint) => wants(endpoint, "audit.checkpoint"));
    if (!keeper) return;
    const notary = new Notary(ed25519, masterSecretOf(this.env), keeper.tenant, signingGeneration(sql));
    const now = Date.now();
    const messages = logs.map((log) => checkpointMessage({ ...log, checkpoint: notary.sign(log) }, now));
    this.ctx.storage.transactionSync(() => {
      for (const message of messages) enqueue(sql, endpoints, message, now);
    });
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

  adopt(roster: Roster): void {
    this.ctx.storage.transactionSync(() => adopt(this.ctx.storage.sql, roster));
  }

  disabledWebhooks(): string[] {
    return disabledEndpoints(this.ctx.storage.sql);
  }

  deliveries(webhook: string, before: number, limit: number): DeliveryPage {
    return listDeliveries(this.ctx.storage.sql, webhook, before, limit);
  }

  /** It never throws, because the runtime gives up on an alarm for good after six failures. */
  override alarm(): void {
    const { sql } = this.ctx.storage;
    this.#alarmAt = Infinity;
    try {
      this.ctx.storage.transactionSync(() => {
        sweepListing(sql, Date.now());
        sweepDeliveries(sql, Date.now());
      });
      this.#proceed();
    } catch (error) {
      reportFailure("alarm.failed", error, { part: "inbox" });
      this.#wakeBy(Date.now() + ALARM_RETRY_MS);
    }
  }

  /** Starts the deliveries that are due, and sets the alarm for whatever comes next. */
  #proceed(): void {
    const { sql } = this.ctx.storage;
    const sweeps = [nextListingSweep(sql) ?? Infinity, nextDeliverySweep(sql) ?? Infinity];
    this.#wakeBy(Math.min(...this.#courier.dispatch(Date.now()), ...sweeps));
  }

  /** With no await since the transaction, this commits with it: no delivery is ever left without an alarm. */
  #wakeBy(time: number): void {
    if (time >= this.#alarmAt) return;
    this.#alarmAt = time;
    void this.ctx.storage.setAlarm(Math.max(time, Date.now() + 1));
  }
}
