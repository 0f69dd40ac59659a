import { BOUNDS } from "./bounds.ts";

interface Held<Item> {
  readonly items: Map<string, Item>;
  sweepAt: number;
}

/** What ledgers have opened and not ended, for about as long as it can last. */
export class Outstanding<Item extends { readonly openedAt: number }> {
  readonly #lifetimeMs: number;
  /** Each lapses by its own ledger's clock, since a ledger's events can reach the log late. */
  readonly #held = new Map<string, Held<Item>>();
  /** A clock that ran ahead can step back, and then what had lapsed is good again. */
  readonly #lapsed = new Recent<Item>(BOUNDS.ended);
  readonly #unseenUntil = new Map<string, number>();
  readonly #mentioned = new Recent<true>(BOUNDS.ended);

  constructor(lifetimeMs: number) {
    this.#lifetimeMs = lifetimeMs;
  }

  add(ledger: string, id: string, item: Item): void {
    const now = item.openedAt;
    const held = this.#held.get(ledger) ?? { items: new Map(), sweepAt: now + this.#lifetimeMs };
    this.#held.set(ledger, held);
    held.items.set(id, item);
    if (now >= held.sweepAt) this.#sweep(ledger, held, now);
  }

  get(ledger: string, id: string): Item | undefined {
    return this.#held.get(ledger)?.items.get(id) ?? this.#lapsed.get(keyOf(ledger, id));
  }

  take(ledger: string, id: string): Item | undefined {
    const item = this.get(ledger, id);
    const items = this.#held.get(ledger)?.items;
    this.#mentioned.delete(keyOf(ledger, id));
    if (!items?.delete(id)) this.#lapsed.delete(keyOf(ledger, id));
    else if (items.size === 0) this.#held.delete(ledger);
    return item;
  }

  /** Notes that up to `now` the ledger may have opened what is not held here. */
  allowUnseen(ledger: string, now: number): void {
    this.#unseenUntil.set(ledger, now + this.#lifetimeMs);
  }

  mayHaveUnseen(ledger: string, now: number): boolean {
    return now <= (this.#unseenUntil.get(ledger) ?? -Infinity);
  }

  /** Notes that an event of an unknown type named this id, and so may have opened it or changed its terms. */
  mention(ledger: string, id: string): void {
    this.#mentioned.set(keyOf(ledger, id), true);
  }

  isMentioned(ledger: string, id: string): boolean {
    return this.#mentioned.get(keyOf(ledger, id)) ?? false;
  }

  #sweep(ledger: string, held: Held<Item>, now: number): void {
    held.sweepAt = now + this.#lifetimeMs;
    for (const [id, item] of held.items) {
      if (now <= item.openedAt + this.#lifetimeMs) continue;
      held.items.delete(id);
      this.#lapsed.set(keyOf(ledger, id), item);
    }
  }
}

function keyOf(ledger: string, id: string): string {
  return `${ledger}-${id}`;
}

/** Remembers the latest entries: at least `least` of them, and at most twice as many. */
export class Recent<Value> {
  readonly #least: number;
  /** When the newer of these is full, the older is dropped. */
  #newer = new Map<string, Value>();
  #older = new Map<string, Value>();

  constructor(least: number) {
    this.#least = least;
  }

  get(key: string): Value | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  set(key: string, value: Value): void {
    if (this.#newer.size === this.#least) [this.#older, this.#newer] = [this.#newer, new Map()];
    this.#newer.set(key, value);
  }

  delete(key: string): void {
    this.#newer.delete(key);
    this.#older.delete(key);
  }
}
