import { DurableObject } from "cloudflare:workers";
import type { Challenge, ChallengePage } from "../../schemas/challenges.ts";
import type { Env, Home } from "../bindings.ts";
import { migrate } from "../storage/sql.ts";
import { forgetHolders, HOLDERS_TABLE, holdersFrom, noteHolder } from "./holders.ts";
import { file, LISTING_TABLES, listFor, nextListingSweep, type Reader, sweepListing } from "./listing.ts";

const MIGRATIONS = [
  // 1
  `${LISTING_TABLES} ${HOLDERS_TABLE}`,
];

/** One tenant's pending challenges, for people to find. It decides nothing, and is off the path of a call. */
export class Inbox extends DurableObject<Env> {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
  }

  /** Takes in challenges as their ledger now has them. The ledger sends them again unless this returns. */
  async notify(_home: Home, challenges: readonly Challenge[]): Promise<void> {
    this.ctx.storage.transactionSync(() => {
      for (const challenge of challenges) file(this.ctx.storage.sql, challenge);
    });
    await this.#setAlarm();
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

  override async alarm(): Promise<void> {
    sweepListing(this.ctx.storage.sql, Date.now());
    await this.#setAlarm();
  }

  async #setAlarm(): Promise<void> {
    const [due, set] = [nextListingSweep(this.ctx.storage.sql), await this.ctx.storage.getAlarm()];
    if (due !== undefined && (set === null || due < set)) await this.ctx.storage.setAlarm(due);
  }
}
