import { leafOf } from "../core/audit/entry.ts";
import { Frontier } from "../core/audit/merkle.ts";
import { toBase64 } from "../core/base64.ts";
import { Halt } from "./faults.ts";
import type { Checkpoint } from "./notes.ts";

/** Builds a log's tree again from its entries, and holds it to each checkpoint as it reaches that size. */
export class Tree {
  readonly checkpoint: Checkpoint;
  /** The size of the largest earlier checkpoint. */
  readonly since: number | undefined;
  readonly #frontier = new Frontier();
  /** The earlier checkpoints that are yet to be reached, the next one last. */
  readonly #ahead: Checkpoint[];

  constructor(checkpoint: Checkpoint, earlier: readonly Checkpoint[]) {
    this.checkpoint = checkpoint;
    this.#ahead = earlier.toSorted((a, b) => b.size - a.size);
    this.since = this.#ahead[0]?.size;
    if (this.since !== undefined && this.since > checkpoint.size) {
      const sizes = `The log has ${checkpoint.size} entries, and an earlier checkpoint has ${this.since}.`;
      throw new Halt("inconsistent", `${sizes} It was cut, or this export is the older of the two.`);
    }
  }

  get size(): number {
    return this.#frontier.size;
  }

  get isWhole(): boolean {
    return this.size === this.checkpoint.size;
  }

  /** A root covers all entries before it, so these faults name no single one. */
  append(eventHash: string): void {
    this.#frontier.append(leafOf(eventHash));
    if (this.isWhole && this.#root !== this.checkpoint.root) {
      const message = "The entries are not those that the checkpoint signs. Some were replaced, with their hashes.";
      throw new Halt("wrong_root", message, { index: undefined, line: undefined });
    }
    while (this.#ahead.at(-1)?.size === this.size) {
      if (this.#ahead.pop()?.root === this.#root) continue;
      const message = `The first ${this.size} entries are not those of the earlier checkpoint. The log was rewritten.`;
      throw new Halt("inconsistent", message, { index: undefined, line: undefined });
    }
  }

  get #root(): string {
    return toBase64(this.#frontier.head.root);
  }
}
