/** The events that the audit log has yet to acknowledge, and how they get there. */

import { isRefusal } from "../../schemas/problems.ts";
import type { ChainedEvent, ChainTail } from "../../src/core/audit/chain.ts";
import { shardOf } from "../../src/core/audit/logs.ts";
import type { Env } from "../../src/platform/env.ts";
import type { KnownChain } from "../contract.ts";
import { type Home, homeOf, logOf } from "../contract.ts";
import { filling, packRows } from "./rows.ts";
import { first } from "./sql.ts";

/** Adding to a row writes all of it again, so it stays within two pages. */
const SHARED_ROW_CHARACTERS = 8000;
const BATCH_ROWS = 1000;
const BATCH_BYTES = 1024 * 1024;

/** An event's place in its chain. `count` is its place among all that the object has recorded, in any chain. */
export type Mark = { count: number; chain: string; seq: number; hash: string | null };

/** The newest row, which later events of its chain may join until a drain reads it. */
export type OpenRow = { readonly id: number; readonly chain: string; readonly characters: number };

/** A batch that the log now holds: its last event, the part that has it, and what that knows of its chain. */
export interface Delivered {
  readonly last: Mark;
  readonly part: number;
  readonly known: KnownChain;
}

export function createOutbox(sql: SqlStorage, chain: string, home: Home): void {
  sql.exec(
    "INSERT INTO chain (count, chain, seq, hash, part, home) VALUES (0, ?, 0, NULL, 0, ?)",
    chain,
    JSON.stringify(homeOf(home)),
  );
}

export function readOutbox(sql: SqlStorage): { home: Home; logged: Mark; part: number; recorded: Mark } {
  const { home, part, ...logged } = sql
    .exec<Mark & { home: string; part: number }>("SELECT count, chain, seq, hash, part, home FROM chain")
    .one();
  const newest = first<Mark>(sql, "SELECT count, chain, seq, hash FROM outbox ORDER BY id DESC LIMIT 1");
  return { home: JSON.parse(home), logged, part, recorded: newest ?? logged };
}

/** Stores events that follow the first `count`. */
export function enqueueEvents(
  sql: SqlStorage,
  count: number,
  events: readonly ChainedEvent[],
  open: OpenRow | undefined,
): OpenRow | undefined {
  let [through, newest] = [count, open];
  for (const { events: run, last, lines } of packRows(events)) {
    const { chain, seq, hash }: ChainTail = last.link;
    through += run.length;
    if (newest?.chain === chain && newest.characters + lines.length < SHARED_ROW_CHARACTERS) {
      sql.exec(
        "UPDATE outbox SET count = ?, seq = ?, hash = ?, lines = lines || char(10) || ? WHERE id = ?",
        through,
        seq,
        hash,
        lines,
        newest.id,
      );
      newest = { id: newest.id, chain, characters: newest.characters + lines.length };
    } else {
      sql.exec(
        "INSERT INTO outbox (id, count, chain, seq, hash, lines) VALUES (?1, ?1, ?2, ?3, ?4, ?5)",
        through,
        chain,
        seq,
        hash,
        lines,
      );
      newest = { id: through, chain, characters: lines.length };
    }
  }
  return newest;
}

/**
 * Sends the oldest events of one chain to its shard, from `part` on to the first that is not sealed. Until `acknowledge`
 * has committed, a crash sends them again the same way, and each log on that way drops what it holds.
 */
export async function deliver(sql: SqlStorage, env: Env, home: Home, part: number): Promise<Delivered | undefined> {
  const oldest = sql
    .exec<Mark & { bytes: number }>(
      "SELECT count, chain, seq, hash, octet_length(lines) AS bytes FROM outbox ORDER BY id LIMIT ?",
      BATCH_ROWS,
    )
    .toArray();
  const last = filling(oldest, BATCH_BYTES).findLast(({ chain }) => chain === oldest[0]?.chain);
  if (!last) return undefined;
  const rows = sql.exec<{ lines: string }>("SELECT lines FROM outbox WHERE id <= ? ORDER BY id", last.count);
  let lines = Array.from(rows, (row) => row.lines).join("\n");
  let before: KnownChain | undefined;

  for (let place = { shard: shardOf(last.chain, home.shards), part }; ; place = { ...place, part: place.part + 1 }) {
    const answer = await logOf(env, home, place).append({ home, place }, { chain: last.chain, lines, before });
    if (isRefusal(answer)) throw new LogMissing();
    if (answer.left === 0) return { last, part: place.part, known: answer.known };
    lines = lines.split("\n").slice(-answer.left).join("\n");
    before = answer.known;
  }
}

/** Deletes what the log holds, and nothing else. */
export function acknowledge(sql: SqlStorage, { last: { count, chain, seq, hash }, part }: Delivered): void {
  sql.exec("DELETE FROM outbox WHERE id <= ?", count);
  sql.exec("UPDATE chain SET count = ?, chain = ?, seq = ?, hash = ?, part = ?", count, chain, seq, hash, part);
}

/** A log that once took this object's events is gone, and the one before it is not sealed. Both were restored. */
class LogMissing extends Error {
  override readonly name = "LogMissing";
}
