import { setImmediate } from "node:timers/promises";

/** Virtual time, and the queue of all that is to happen in it. Nothing in a run waits for anything else. */
export class Clock {
  now = Date.UTC(2030, 0, 1);
  /** The next is last. */
  readonly #timers = [];

  after(ms: number, run: () => void) {
    const timer = { due: this.now + Math.max(ms, 0), run };
    this.#timers.splice(this.#timers.findLastIndex(({ due }) => due > timer.due) + 1, 0, timer);
    return timer;
  }

  cancel(timer): void {
    const index = this.#timers.indexOf(timer);
    if (index >= 0) this.#timers.splice(index, 1);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Fires timers until `story` ends. All the promises that one timer settles have run before the next is fired. */
  async run(story: Promise<unknown>): Promise<void> {
    let ended = false;
    const end = () => {
      ended = true;
    };
    story.then(end, end);
    for (await setImmediate(); !ended; await setImmediate()) {
      const timer = this.#timers.pop();
      if (!timer) throw new Error("The run waits for something that will never happen.");
      this.now = Math.max(this.now, timer.due);
      timer.run();
    }
    await story;
  }
}
