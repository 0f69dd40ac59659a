import { DurableObject } from "cloudflare:workers";
import type { Env } from "../../src/platform/env.ts";
import { reportEvent } from "../../src/platform/report.ts";

/** Later than the runtime ever is with an alarm that it has yet to try, and sooner than it gives one up. */
const OVERDUE_MS = 90_000;
/** An instance may have been made for the very alarm that looks lost, which then rings within this time. */
const RING_GRACE_MS = 1000;

/**
 * An object's one alarm. One that keeps failing, as on a full disk, the runtime puts off ever longer or gives up, and tells
 * nobody. So a handler must never throw, and an object sets its alarm again whenever it finds it missing or overdue.
 */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  /** When it is due, if this instance has set it. */
  #dueAt = Infinity;
  /** When the alarm that an earlier instance left is due. */
  #foundAt = Infinity;
  #hasRung = false;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  /** Makes the alarm ring at `time` or sooner. With no await since a transaction, this commits with that. */
  setBy(time: number): void {
    const now = Date.now();
    const isLost = now >= this.#dueAt + OVERDUE_MS;
    if (isLost) reportEvent("alarm.lost");
    else if (time >= this.#dueAt) return;
    // An object that is evicted between any two events would otherwise put its alarm off for ever.
    this.#dueAt = Math.max(Math.min(time, this.#foundAt), now + 1);
    void this.#storage.setAlarm(this.#dueAt);
  }

  /** The handler calls this first. */
  rang(): void {
    this.#dueAt = this.#foundAt = Infinity;
    this.#hasRung = true;
  }

  /** Sets the alarm again if it is overdue, or if it is missing though the object `hasWork`. */
  async resume(hasWork: boolean): Promise<void> {
    this.#hasRung = false;
    const dueAt = await this.#storage.getAlarm();
    if (dueAt !== null && !this.#hasRung) {
      this.#foundAt = dueAt;
      if (dueAt < this.#dueAt && this.#dueAt < Infinity) this.setBy(dueAt);
    }
    if (dueAt === null ? !hasWork : Date.now() < dueAt + OVERDUE_MS) return;
    await new Promise((resolve) => setTimeout(resolve, RING_GRACE_MS));
    if (this.#hasRung) return;

    reportEvent("alarm.lost");
    // workerd schedules no alarm ahead of the one that failed, until the deletion of that one has committed.
    await this.#storage.deleteAlarm();
    await this.#storage.sync();
    this.#dueAt = Infinity;
    this.setBy(Date.now());
  }
}

/** What the objects share. */
export class ObjectWithAlarm extends DurableObject<Env> {
  protected readonly schedule = new Alarm(this.ctx.storage);

  /** Any request makes an instance, which looks at its alarm. This one does no more, for `serve` to send after a failure. */
  wake(): void {}
}
