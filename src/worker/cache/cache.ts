import type { Platform } from "../service.ts";
/** A map that drops its least recently used entries once their weights pass a capacity. The newest always stays. */
export class BoundedCache<Value> {
  readonly #entries = new Map<string, { value: Value; weight: number }>();
  readonly #capacity: number;
  #weight = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    if (entry && this.#entries.delete(key)) this.#entries.set(key, entry);
    return entry?.value;
  }

  set(key: string, value: Value, weight = 1): Value {
    this.delete(key);
    this.#weight += weight;
    for (const oldest of this.#entries.keys()) {
      if (this.#weight <= this.#capacity) break;
      this.delete(oldest);
    }
    this.#entries.set(key, { value, weight });
    return value;
  }

  delete(key: string): void {
    this.#weight -= this.#entries.get(key)?.weight ?? 0;
    this.#entries.delete(key);
  }
}

/** A load whose request was cut off may never settle, so nobody joins one that is older than this. */
const JOINABLE_MS = 5000;

/** Lets requests that need the same thing at the same time share one load of it. */
export class SharedLoads<Value> {
  readonly #running = new Map<string, { readonly startedAt: number; readonly result: Promise<Value> }>();

  join(platform: Platform, key: string, load: () => Promise<Value>): Promise<Value> {
    const running = this.#running.get(key);
    if (running && Date.now() < running.startedAt + JOINABLE_MS) return running.result;

    const started = { startedAt: Date.now(), result: load() };
    const forget = () => this.#running.get(key) === started && this.#running.delete(key);
    this.#running.set(key, started);
    platform.waitUntil(started.result.then(forget, forget));
    return started.result;
  }
}
