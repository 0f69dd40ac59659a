import type { StoredEvent } from "../../schemas/audit.ts";
import type { Entry } from "./entries.ts";
import { Halt } from "./faults.ts";

interface Tail {
  readonly seq: number;
  readonly hash: string | null;
  /** The line of the chain's last event. */
  readonly line?: number;
}

const EMPTY: Tail = { seq: 0, hash: null };

/** Follows each hash chain, from one part of its shard to the next. It holds only their tails. */
export class Chains {
  readonly #tails = new Map<string, Tail>();
  /** The chains whose next event is on another branch. */
  readonly #forked = new Set<string>();
  readonly #isMidway: boolean;
  /** How many began before the first event that was seen. */
  inherited = 0;

  /** @param isMidway The shard's earlier parts are not at hand. */
  constructor(isMidway: boolean) {
    this.#isMidway = isMidway;
  }

  follow({ event: { chain, seq, prev }, hash }: Entry, line: number): void {
    const tail = this.#tails.get(chain);
    this.#tails.set(chain, { seq, hash, line });
    if (this.#forked.delete(chain)) return;

    const expected = tail ?? EMPTY;
    if (seq === expected.seq + 1 && prev === expected.hash) return;
    if (tail) {
      const message = `The event does not follow the one before it in its chain, on line ${tail.line}.`;
      throw new Halt("broken_chain", `${message} One of the two was changed, or what lay between them is gone.`);
    }
    if (!this.#isMidway || seq === 1) throw new Halt("broken_chain", "The start of the event's chain is missing.");
    this.inherited++;
  }

  /** Excuses one break in a chain, if the log's record of the fork says truly where the chain stood. */
  fork({ target, tail: stated }: StoredEvent): void {
    if (target === undefined || !stated) throw new Halt("invalid_entry", "The fork names no chain, or no tail.");
    const tail = this.#tails.get(target) ?? (this.#isMidway ? stated : EMPTY);
    if (tail.seq !== stated.seq || tail.hash !== stated.hash) {
      throw new Halt("broken_chain", "The fork is recorded at another event than its chain's last.");
    }
    this.#forked.add(target);
  }
}

/** The ledger's address, or `tenant`, or `log`. A restored object starts a new chain under the same one. */
export function ownerOf(chain: string): string {
  const dash = chain.indexOf("-");
  return dash < 0 ? chain : chain.slice(0, dash);
}

/** What an event shows of its object's history, beyond that it went on. */
interface Break {
  /** The chain that a restore forked. Of the events that show one restore, only the first has this. */
  readonly forked?: string | undefined;
  /** The object's events just before this one are not in the export: a restored log lost them, or an earlier part has them. */
  readonly followsGap?: boolean;
}

interface CurrentChain {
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
  readonly #current = new Map<string, CurrentChain>();

  follow(event: StoredEvent): Break | undefined {
    const { type, chain, seq, target, tail } = event;
    if (type === "chain.forked" && target !== undefined && tail) return this.#fork(target, tail.seq);
    const owner = ownerOf(chain);
    if (owner === "log") return undefined;

    const last = this.#current.get(owner);
    if (last?.chain === chain) {
      const followsGap = seq > last.seq + 1;
      last.seq = seq;
      return followsGap ? { followsGap } : undefined;
    }

    this.#current.set(owner, { chain, seq, isRestored: last !== undefined && seq > 1 });
    if (type !== "chain.started") return { forked: last?.chain, followsGap: !last && seq > 1 };
    const isReported = last?.isRestored && last.chain === target && last.seq === tail?.seq;
    return isReported ? undefined : { forked: target ?? chain, followsGap: !last };
  }

  #fork(chain: string, seq: number): Break {
    const owner = ownerOf(chain);
    this.#current.set(owner, { chain, seq: this.#current.has(owner) ? seq : 0, isRestored: true });
    return { forked: chain };
  }
}
