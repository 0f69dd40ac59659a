import { runInDurableObject } from "cloudflare:test";
import { expect, onTestFinished, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { digestJson } from "../../src/core/digest.ts";
import { evict } from "./harness.ts";

export const types = (events) => events.map(({ type }) => type);

/** Every chain is whole, and every log's indexes have no gap. */
export function expectWholeChains(events) {
  const [tails, sizes] = [new Map(), new Map()];
  for (const { log, index, hash, ...event } of events) {
    const tail = tails.get(event.chain) ?? { seq: 0, hash: null };
    expect([index, event.seq, event.prev, hash]).toEqual([
      sizes.get(log) ?? 0,
      tail.seq + 1,
      tail.hash,
      digestJson(event),
    ]);
    tails.set(event.chain, { seq: event.seq, hash });
    sizes.set(log, index + 1);
  }
}

/** Keeps the operator's log out of the test's output, and gives the names of its events: one tenant's, or all. */
export function quietly() {
  const spies = ["info", "warn", "error"].map((level) => vi.spyOn(console, level).mockImplementation(() => {}));
  return (tenant?) =>
    spies
      .flatMap(({ mock }) => mock.calls.map(([line]) => JSON.parse(line)))
      .flatMap((line) => (!tenant || line.tenant === tenant.id ? line.event : []));
}

/** While `work` runs, a log seals itself after each batch. */
export async function sealing(work) {
  const { log_bytes } = LIMITS;
  const reset = () => void Object.assign(LIMITS, { log_bytes });
  onTestFinished(reset);
  LIMITS.log_bytes = 1;
  await work().finally(reset);
}

/** Copies an object's rows. The answer puts them back, as an operator's point-in-time recovery does. */
export async function bookmark(object) {
  const tables = await runInDurableObject(object(), (_, { storage: { sql } }) =>
    sql
      .exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite*'")
      .toArray()
      .map(({ name }) => [name, [...sql.exec(`SELECT * FROM ${name}`).raw()]]),
  );
  return async () => {
    await runInDurableObject(object(), (_, { storage: { sql } }) => {
      for (const [name, rows] of tables) {
        sql.exec(`DELETE FROM ${name}`);
        for (const row of rows) sql.exec(`INSERT INTO ${name} VALUES (${row.map(() => "?")})`, ...row);
      }
    });
    await evict(object);
  };
}
