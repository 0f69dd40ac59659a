/**
 * Gathers the calls that arrive together, and runs them back to back. Each is still its own transaction, and fails
 * alone, but with no await between them the runtime makes them durable with one commit instead of one each.
 */
export class Turns {
  readonly #waiting: (() => void)[] = [];

  take<T>(work: () => T): Promise<T> {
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
    for (const turn of this.#waiting.splice(0)) turn();
  }
}
