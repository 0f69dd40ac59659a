import type { StoredEvent } from "../../schemas/audit.ts";
import { ownerOf } from "./chains.ts";

/** What an event shows of its object's history, beyond that it went on. */
interface Break {
  /** The chain that a restore forked. Of the events that show one restore, only the first has this. */
  readonly forked?: string | undefined;
  /** The object's events just before this one are not in the export: a restored log lost them, or an earlier part has them. */
  readonly followsGap?: boolean;
}

interface Position {
  readonly chain: string;
  seq: number;
  /** Whether a restore put the object on this chain, which it leaves once it learns of that. */
  readonly isRestored: boolean;
}

/**
 * Finds restores, in events that `Chains` has accepted. The log records one with `chain.forked` if it is sent another
 * branch, and the object with `chain.started` once it learns of it. Either can come alone, and an object that was put
 * back to before its creation only turns up with another chain.
 */
export class Histories {
  readonly #positions = new Map<string, Position>();

  follow(event: StoredEvent): Break | undefined {
    const { type, chain, seq, target, tail } = event;
    if (type === "chain.forked" && target !== undefined && tail) return this.#fork(target, tail.seq);
    const owner = ownerOf(chain);
    if (owner === "log") return undefined;

    const last = this.#positions.get(owner);
    if (last?.chain === chain) {
      const followsGap = seq > last.seq + 1;
      last.seq = seq;
      return followsGap ? { followsGap } : undefined;
    }

    this.#positions.set(owner, { chain, seq, isRestored: last !== undefined && seq > 1 });
    if (type !== "chain.started") return { forked: last?.chain, followsGap: !last && seq > 1 };
    const isReported = last?.isRestored && last.chain === target && last.seq === tail?.seq;
    return isReported ? undefined : { forked: target ?? chain, followsGap: !last };
  }

  #fork(chain: string, seq: number): Break {
    const owner = ownerOf(chain);
    this.#positions.set(owner, { chain, seq: this.#positions.has(owner) ? seq : 0, isRestored: true });
    return { forked: chain };
  }
}
