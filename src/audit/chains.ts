import type { StoredEvent } from "../../schemas/audit.ts";
import { ownerOf } from "../core/audit/logs.ts";
import type { Dropped } from "./dropped.ts";
import type { Entry } from "./entries.ts";
import { Halt } from "./faults.ts";

interface Tail {
  readonly seq: number;
  readonly hash: string | null;
  /** The line of the chain's last event. */
  readonly line?: number;
  /** How many dropped entries came before that event. */
  readonly dropped?: number;
}

const EMPTY: Tail = { seq: 0, hash: null };

/** Follows each hash chain, from one part of its shard to the next. It holds only their tails. */
export class Chains {
  readonly #tails = new Map<string, Tail>();
  /** The chains whose next event is on another branch. */
  readonly #forked = new Set<string>();
  readonly #isMidway: boolean;
  readonly #dropped: Dropped;
  /** How many began before the first event that was seen. */
  inherited = 0;

  /** @param isMidway The shard's earlier parts are not at hand. */
  constructor(isMidway: boolean, dropped: Dropped) {
    this.#dropped = dropped;
    this.#isMidway = isMidway;
  }

  follow({ event: { chain, seq, prev }, hash }: Entry, line: number): void {
    const tail = this.#tails.get(chain);
    this.#tails.set(chain, { seq, hash, line, dropped: this.#dropped.count });
    if (this.#forked.delete(chain)) return;

    const expected = tail ?? EMPTY;
    if (seq === expected.seq + 1 && prev === expected.hash) return;
    if (this.#mayLeadTo(expected, { seq: seq - 1, hash: prev })) return;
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
    if ((tail.seq !== stated.seq || tail.hash !== stated.hash) && !this.#mayLeadTo(tail, stated)) {
      throw new Halt("broken_chain", "The fork is recorded at another event than its chain's last.");
    }
    this.#forked.add(target);
  }

  /** Whether dropped entries can be what lies after the last event that was seen, up to and with `later`. */
  #mayLeadTo(seen: Tail, later: Tail): boolean {
    return later.seq > seen.seq && this.#dropped.mayHave(later.hash, seen.dropped ?? 0);
  }
}

/** What an event shows of its object's history, beyond that it went on. */
interface Break {
  /** The chain that a restore forked. Of the events that show one restore, only the first has this. */
  readonly forked?: string | undefined;
  /** The object's events just before this one are not in the export: a restored log lost them, an earlier part has them, or they were dropped. */
  readonly followsGap?: boolean;
}

interface CurrentChain {
  readonly chain: string;
  seq: number;
  /** Whether a restore put the object on this chain, which it leaves once it learns of that. */
  readonly isRestored: boolean;
  /** The ledger may have given up its storage, and then rightly starts another chain. */
  isEmptied?: boolean;
}

/**
 * Finds restores, in events that `Chains` has accepted. The log records one with `chain.forked` if it is sent another
 * branch, and the object with `chain.started` once it learns of it. Either can come alone, and an object that was put
 * back to before its creation only turns up with another chain.
 */
export class Histories {
  readonly #current = new Map<string, CurrentChain>();

  follow(event: StoredEvent): Break | undefined {
    const found = this.#follow(event);
    const current = this.#current.get(ownerOf(event.chain));
    if (current) current.isEmptied = event.type === "ledger.emptied";
    return found;
  }

  #follow(event: StoredEvent): Break | undefined {
    const { type, chain, seq, target, tail } = event;
    if (type === "chain.forked" && target !== undefined && tail) return this.#fork(target, tail.seq);
    const owner = ownerOf(chain);
    if (owner === "log") return undefined;

    const known = this.#current.get(owner);
    // Retention keeps the record of a fork, and drops the events by which the ledger left that chain.
    const mayHaveLeft = known?.isEmptied || known?.seq === 0;
    const last = mayHaveLeft && known?.chain !== chain ? undefined : known;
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
    this.#current.set(owner, { chain, seq: this.#current.get(owner)?.seq ? seq : 0, isRestored: true });
    return { forked: chain };
  }
}
