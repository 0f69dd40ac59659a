/** Drops the bodies of entries and keeps their hashes, so the tree, its proofs and every checkpoint stand. */

import { APPROVER_TYPES, type IndexRange, type StoredEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { hashWithin, isDropped, writeDropped } from "../../src/core/audit/entry.ts";
import { ownerOf } from "../../src/core/audit/logs.ts";
import type { SubjectQuery } from "../contract.ts";
import { first, versionOf } from "../storage/sql.ts";
import { HAS_DROPPED } from "./migrations.ts";
import { termOf } from "./postings.ts";
import { indexAt, walk } from "./search.ts";
import { entriesBetween, joinDropped, rewriteSegment } from "./segments.ts";

/** One request reads about this much, so that the events which arrive meanwhile do not wait long. */
const STEPS = 1000;
const CHARACTERS = 2 * 1024 * 1024;
const IDLE_LEDGERS = 8;

type Entry = StoredEvent & { index: number };

/** How far retention has come. An event covers the entries below `covered`, and those below `end` have been dropped. */
export type Retention = {
  end: number;
  covered: number;
  coveredAt: number;
  /** The time of the latest event that it dropped. */
  latest: number;
};

export function readRetention(sql: SqlStorage): Retention {
  const query = "SELECT end_index AS end, covered, covered_at AS coveredAt, latest FROM retention";
  const stored = versionOf(sql) >= HAS_DROPPED ? first<Retention>(sql, query) : undefined;
  return stored ?? { end: 0, covered: 0, coveredAt: 0, latest: 0 };
}

export function noteCovered(sql: SqlStorage, end: number, now: number): void {
  sql.exec("UPDATE retention SET covered = ?, covered_at = ?", end, now);
}

/** Where the entries that arrived before `time` end, at `most` or below, between two segments. */
export function endOfOlder(sql: SqlStorage, time: number, size: number, most: number): number {
  const query = "SELECT end_index AS end FROM segments WHERE end_index <= ? ORDER BY end_index DESC LIMIT 1";
  return first<{ end: number }>(sql, query, Math.min(indexAt(sql, time, size), most))?.end ?? 0;
}

/** Retention's own events are no reason to drop again, or an idle log would go on dropping for ever. */
export function hasOthersEvents(sql: SqlStorage, start: number, end: number): boolean {
  const query = "SELECT 1 FROM segments WHERE end_index > ? AND end_index <= ? AND chain NOT GLOB 'log-*' LIMIT 1";
  return first(sql, query, start, end) !== undefined;
}

/**
 * The tenant's changes and the log's own events stay, since later events are verified by them: keys, releases, seals,
 * forks and what covers a dropped entry. Only a retention's earlier event goes, as the next covers all that it did.
 */
function outlivesRetention({ type, chain, target, reasons }: StoredEvent, log: string): boolean {
  if (type === "log.dropped") return target !== log || reasons?.[0] !== "retention";
  return ownerOf(chain) === "log" || (ownerOf(chain) === "tenant" && !type.startsWith("sign_in."));
}

/**
 * The ledgers whose last event is among the next entries from `start` up to `end`, and that have not given up their
 * storage. Answers with them, and with where those entries end.
 */
export function findIdle(sql: SqlStorage, start: number, end: number): { addresses: string[]; end: number } {
  const segments = sql.exec<{ end: number; chain: string; isTail: number }>(
    `SELECT end_index AS end, chain, last_seq IS (SELECT seq FROM chains WHERE chain = segments.chain) AS isTail
     FROM segments WHERE end_index > ? AND end_index <= ? ORDER BY end_index LIMIT ?`,
    start,
    end,
    STEPS,
  );
  const found = { addresses: [] as string[], end: start };
  for (const { end, chain, isTail } of segments.toArray()) {
    if (found.addresses.length === IDLE_LEDGERS) break;
    found.end = end;
    if (!isTail || ["tenant", "log"].includes(ownerOf(chain))) continue;
    const [last = "{}"] = entriesBetween(sql, end - 1, end);
    if (!isDropped(last) && JSON.parse(last).type !== "ledger.emptied") found.addresses.push(ownerOf(chain));
  }
  return found;
}

/** Drops the next of the entries below `end`. */
export function dropOlder(sql: SqlStorage, log: string, end: number, now: number): void {
  const query = "SELECT end_index AS end, latest FROM segments WHERE end_index > ? ORDER BY end_index LIMIT 1";
  let { end: done, latest } = readRetention(sql);
  const start = done;
  for (let room = CHARACTERS; done < end && room > 0; ) {
    const segment = sql.exec<{ end: number; latest: number }>(query, done).one();
    room -= drop(sql, done, segment.end, (event) => !outlivesRetention(event, log));
    [done, latest] = [segment.end, Math.max(latest, Math.min(segment.latest, now))];
  }
  joinDropped(sql, start, done);
  sql.exec("UPDATE retention SET end_index = ?, latest = ?", done, latest);
}

/** The next entries, from the index `from` on, that are a subject's own or name it as an approver. */
export function findSubject(sql: SqlStorage, size: number, query: SubjectQuery, from: number) {
  const { subject, address, until } = query;
  const isTheirs = (event: StoredEvent) => {
    const owner = ownerOf(event.chain);
    // This event names nobody, and can follow the ledger's last transaction.
    if (event.type === "chain.started") return owner === address && Date.parse(event.time) <= until.others;
    const last = owner === address ? until.ledger : owner === "tenant" ? until.tenant : until.others;
    return (event.subject === subject || event.approver === subject) && Date.parse(event.time) <= last;
  };
  const types = [...APPROVER_TYPES, "chain.started"];
  const terms = [[termOf("subject", subject), ...types.map((type) => termOf("type", type))]];
  const ranges: IndexRange[] = [];
  let [steps, room] = [STEPS, CHARACTERS];

  for (const { start, end, hasTerms } of walk(sql, { start: from, end: size, terms }, "asc")) {
    if (steps-- === 0 || room <= 0) return { ranges, next: start };
    for (const entry of hasTerms ? entriesBetween(sql, start, end) : []) {
      room -= entry.length;
      const event: Entry = JSON.parse(entry);
      if (isDropped(entry) || !isTheirs(event)) continue;
      const last = ranges.at(-1);
      if (last?.[1] === event.index) last[1]++;
      else if (ranges.length === LIMITS.dropped_ranges) return { ranges, next: event.index };
      else ranges.push([event.index, event.index + 1]);
    }
  }
  return { ranges, next: size };
}

export function dropRanges(sql: SqlStorage, ranges: readonly IndexRange[]): void {
  const query = `SELECT end_index - events AS start, end_index AS end FROM segments
    WHERE end_index > ? AND end_index <= (SELECT min(end_index) FROM segments WHERE end_index >= ?)`;
  const segments = ranges.flatMap((range) => sql.exec<{ start: number; end: number }>(query, ...range).toArray());
  const indexes = new Set(ranges.flatMap(([start, end]) => Array.from({ length: end - start }, (_, at) => start + at)));
  for (const [end, start] of new Map(segments.map(({ start, end }) => [end, start])))
    drop(sql, start, end, ({ index }) => indexes.has(index));
}

/** Drops some entries of one segment, and answers with how many characters it read. */
function drop(sql: SqlStorage, start: number, end: number, goes: (event: Entry) => boolean): number {
  const before = entriesBetween(sql, start, end);
  const after = before.map((entry, at) =>
    !isDropped(entry) && goes(JSON.parse(entry)) ? writeDropped(start + at, hashWithin(entry)) : entry,
  );
  if (after.some((entry, at) => entry !== before[at])) rewriteSegment(sql, end, before, after);
  return before.reduce((sum, { length }) => sum + length, 0);
}
