import type { Platform } from "../service.ts";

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
