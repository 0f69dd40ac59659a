/** Where each chain stands in this log, and which of a batch's events it already holds. */

import { type ChainedEvent, follows } from "../../src/core/audit/chain.ts";
import { hashWithin } from "../../src/core/audit/entry.ts";
import type { KnownChain } from "../contract.ts";
import { first } from "../storage/sql.ts";
import { readRetention } from "./dropping.ts";
import { entriesOfChain } from "./segments.ts";

export function findChain(sql: SqlStorage, chain: string): KnownChain | undefined {
  const row = first<{ seq: number; hash: string; forked: number }>(
    sql,
    "SELECT chain, seq, hash, forked FROM chains WHERE chain = ?",
    chain,
  );
  return row && { ...row, chain, forked: row.forked === 1 };
}

export function storeChain(sql: SqlStorage, { chain, seq, hash, forked }: KnownChain): void {
  sql.exec(
    "INSERT OR REPLACE INTO chains (chain, seq, hash, forked) VALUES (?, ?, ?, ?)",
    chain,
    seq,
    hash,
    forked ? 1 : 0,
  );
}

/**
 * A batch less its repeats. Repeats are recognised by their hashes: after a restore, an old number can name a new
 * event.
 */
export function withoutRepeats(sql: SqlStorage, known: KnownChain, batch: ChainedEvent[]): ChainedEvent[] {
  const [oldest, newest] = [batch[0], batch.at(-1)];
  if (!oldest || !newest || (follows(oldest.event, known) && !known.forked)) return batch;
  const held = new Set(entriesOfChain(sql, known.chain, oldest.event.seq, newest.event.seq).map(hashWithin));
  // What retention has dropped can no longer be found by its chain.
  const { latest } = readRetention(sql);
  return batch.filter(
    ({ event, link }) => !held.has(link.hash) && !(event.seq <= known.seq && Date.parse(event.time) <= latest),
  );
}

/** Splits events wherever one does not follow the one before it. */
export function runsOf(events: readonly ChainedEvent[]): [ChainedEvent, ...ChainedEvent[]][] {
  const runs: [ChainedEvent, ...ChainedEvent[]][] = [];
  for (const each of events) {
    const run = runs.at(-1);
    const before = run?.at(-1);
    if (run && before && follows(each.event, before.link)) run.push(each);
    else runs.push([each]);
  }
  return runs;
}
