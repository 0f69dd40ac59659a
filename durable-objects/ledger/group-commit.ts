/** A call that comes this long after the last is taken to be alone, and does not wait for a timer to learn that. */
const ALONE_AFTER_MS = 10;

/**
 * Gathers the calls that arrive together, and runs them back to back. Each is still its own transaction, and fails
 * alone, but with no await between them the runtime makes them durable with one commit instead of one each.
 */
export class GroupCommit {
  readonly #waiting: (() => void)[] = [];
  #joinedAt = 0;

  async join<T>(work: () => T | Promise<T>): Promise<T> {
    const now = Date.now();
    const isAlone = this.#waiting.length === 0 && now - this.#joinedAt >= ALONE_AFTER_MS;
    this.#joinedAt = now;
    if (isAlone) return work();

    if (this.#waiting.length === 0) setTimeout(() => this.#run(), 0);
    return new Promise((resolve, reject) => {
      this.#waiting.push(() => {
        try {
          resolve(work());
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  #run(): void {
    for (const work of this.#waiting.splice(0)) work();
  }
}
