/** After this many retries a runtime that counts them gives an alarm up. */
const RETRIES = 6;
const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 1_024_000;

/** What a runtime does about an alarm that keeps failing. Each has been seen, so each run draws one. */
export const RUNTIMES = {
  /** As Cloudflare documents it. */
  "gives up": { givesUp: true, clears: true },
  /** Clearing the time is a write, and older runtimes never tried. `getAlarm` then gives a time in the past. */
  "gives up, and keeps the time": { givesUp: true },
  /** workerd does not count a failed commit. Its retries grow ever rarer, and a new alarm waits for the next of them. */
  "backs off": { queuesBehindRetry: true },
};

/** One object's alarm: the time in its database, and the timer of the runtime's scheduler. The two can disagree. */
export class Alarm {
  /** What the database holds. It stays until a handler has ended well. */
  time: number | undefined;
  readonly #world;
  readonly #name: string;
  readonly #handle: () => Promise<unknown>;
  #timer;
  #state: "waiting" | "running" | "retrying" = "waiting";
  /** Whether the time was set after the last try began. */
  #replaced = false;

  constructor(world, name: string, handle: () => Promise<unknown>) {
    this.#world = world;
    this.#name = name;
    this.#handle = handle;
  }

  get(): number | null {
    return this.#state === "running" && !this.#replaced ? null : (this.time ?? null);
  }

  set(time: number | undefined): void {
    this.time = time;
    this.#replaced = true;
    if (this.#state === "running") return;
    if (this.#state === "waiting" || !this.#world.runtime.queuesBehindRetry) this.#schedule();
    // A deletion ends the retries, if the scheduler hears of it: only a turn's last change reaches it.
    else if (time === undefined) this.#world.clock.after(0, () => this.time === undefined && this.#schedule());
  }

  /** The scheduler forgets the alarm, and tells neither the database nor the instance. */
  drop(): void {
    this.#world.clock.cancel(this.#timer);
    if (this.#state === "retrying") this.#state = "waiting";
  }

  #schedule(): void {
    const { clock } = this.#world;
    clock.cancel(this.#timer);
    this.#state = "waiting";
    if (this.time !== undefined) this.#timer = clock.after(this.time - clock.now, () => this.#ring(0));
  }

  async #ring(retries: number): Promise<void> {
    const { clock, history, runtime } = this.#world;
    if (retries > 0 && this.#replaced) return this.#schedule();
    this.#state = "running";
    this.#replaced = false;
    const succeeded = await this.#handle().then(
      () => true,
      () => false,
    );

    if (succeeded && !this.#replaced) this.time = undefined;
    if (succeeded || this.#replaced) return this.#schedule();
    if (retries >= RETRIES) history.fault(runtime.givesUp ? "alarm given up" : "alarm put off", this.#name);
    if (retries >= RETRIES && runtime.givesUp) {
      this.#state = "waiting";
      if (runtime.clears) this.time = undefined;
      return;
    }
    this.#state = "retrying";
    this.#timer = clock.after(Math.min(FIRST_RETRY_MS * 2 ** retries, LONGEST_RETRY_MS), () => this.#ring(retries + 1));
  }
}
