// What a measure starts and writes, so that none of it outlasts the measure.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export class Lab {
  #root = mkdtempSync(join(tmpdir(), "countersign-bench-"));
  #stops = new Set();
  #remove = () => rmSync(this.#root, { recursive: true, force: true, maxRetries: 3 });

  constructor() {
    process.once("exit", this.#remove);
  }

  folder() {
    return mkdtempSync(join(this.#root, "part-"));
  }

  /** Has `stop` called when the lab closes, unless the result is called sooner. */
  own(stop) {
    this.#stops.add(stop);
    return () => this.#stops.delete(stop) && stop();
  }

  async close() {
    await Promise.allSettled([...this.#stops].map((stop) => stop()));
    process.off("exit", this.#remove);
    this.#remove();
  }
}
