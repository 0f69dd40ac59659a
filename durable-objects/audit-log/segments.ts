/**
 * The log's entries, stored in segments: runs of one chain that arrived together. A row and an index entry for each event
 * would cost several times the call that caused it, so `postings` lists only the segments in which a value occurs.
 */
import { CATEGORIES, categoryOf, type EventQuery } from "../../schemas/audit.ts";
import type { ChainedEvent } from "../../src/core/audit/chain.ts";
import { writeEntry } from "../../src/core/audit/entry.ts";
import { EVENTS_PER_ROW, filling, packRows } from "../storage/rows.ts";
import { first } from "../storage/sql.ts";

/** How far a segment's times may lie from the log's `clock`. One that lies further is posted under `STRAY`. */
export const SLACK_MS = 15_000;
export const STRAY = "stray";

/** The fields that a query can ask for, the most selective first. */
export const FILTERS = ["session", "subject", "tool", "would", "type", "outcome"] as const;

/** A Worker may make only so many requests, so a piece of an export is large. */
const EXPORT_BYTES = 4 * 1024 * 1024;
const EXPORT_SEGMENTS = 5000;

/** A segment can match only if it is posted under one term of each list. */
export function termsOf(query: EventQuery): string[][] {
  const exact = FILTERS.flatMap((field) => (query[field] === undefined ? [] : [[termOf(field, query[field])]]));
  const category = categoryOf(query);
  return category ? [...exact, CATEGORIES[category].map((type) => termOf("type", type))] : exact;
}

function termOf(field: string, value: string): string {
  return `${field}=${value}`;
}

export function lastSegment(sql: SqlStorage): { end: number; clock: number } {
  const query = "SELECT end_index AS end, clock FROM segments ORDER BY end_index DESC LIMIT 1";
  return first<{ end: number; clock: number }>(sql, query) ?? { end: 0, clock: 0 };
}

/** Appends events, each of which follows the one before it in one chain. */
export function storeSegments(sql: SqlStorage, run: readonly ChainedEvent[]): void {
  const before = lastSegment(sql);
  const clock = Math.max(before.clock, Date.now());
  let { end } = before;
  const entries = run.map(({ event, link, line }, at) => ({ event, line: writeEntry(end + at, link.hash, line) }));
  for (const { events, last, lines } of packRows(entries)) {
    const valuesOf = (field: (typeof FILTERS)[number] | "time") =>
      [...new Set(events.map(({ event }) => event[field]))].filter((value) => value !== undefined);
    const times = valuesOf("time").map(Date.parse);
    const [earliest, latest] = [Math.min(...times), Math.max(...times)];
    const terms = FILTERS.flatMap((field) => valuesOf(field).map((value) => termOf(field, value)));
    end += events.length;
    if (earliest < clock - SLACK_MS || latest > clock + SLACK_MS) terms.push(STRAY);
    const row = [end, events.length, last.event.chain, last.event.seq, earliest, latest, clock, lines];
    sql.exec(
      `INSERT INTO segments (end_index, events, chain, last_seq, earliest, latest, clock, lines)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
      ...row,
    );
    sql.exec("INSERT INTO postings (term, end_index) SELECT value, ? FROM json_each(?)", end, JSON.stringify(terms));
  }
}

/** The entries from the index `start` up to, but not including, `end`. */
export function entriesBetween(sql: SqlStorage, start: number, end: number): string[] {
  const rows = sql.exec<{ start: number; lines: string }>(
    `SELECT end_index - events AS start, lines FROM segments
     WHERE end_index > ? AND end_index <= (SELECT min(end_index) FROM segments WHERE end_index >= ?) ORDER BY end_index`,
    start,
    end,
  );
  return rows.toArray().flatMap((row) => row.lines.split("\n").slice(Math.max(0, start - row.start), end - row.start));
}

/** The entries of a chain from `fromSeq` through `toSeq`. If the chain has forked, those of each branch. */
export function entriesOfChain(sql: SqlStorage, chain: string, fromSeq: number, toSeq: number): string[] {
  const rows = sql.exec<{ seq: number; lines: string }>(
    `SELECT last_seq - events + 1 AS seq, lines FROM segments
     WHERE chain = ?1 AND last_seq BETWEEN ?2 AND ?3 + ?4 AND last_seq - events < ?3`,
    chain,
    fromSeq,
    toSeq,
    EVENTS_PER_ROW,
  );
  return rows
    .toArray()
    .flatMap(({ seq, lines }) => lines.split("\n").slice(Math.max(0, fromSeq - seq), toSeq - seq + 1));
}

/** The next piece of an export. `start` and `end` are sizes that the log has had, so they lie between segments. */
export function exportSegments(sql: SqlStorage, start: number, end: number): { text: string; next: number } {
  const range = "FROM segments WHERE end_index > ? AND end_index <= ? ORDER BY end_index";
  const sizes = sql.exec<{ end: number; bytes: number }>(
    `SELECT end_index AS end, octet_length(lines) AS bytes ${range} LIMIT ${EXPORT_SEGMENTS}`,
    start,
    end,
  );
  const next = filling(sizes.toArray(), EXPORT_BYTES).at(-1)?.end;
  if (next === undefined) throw new RangeError("The log is shorter than it was when the export began.");
  const rows = sql.exec<{ lines: string }>(`SELECT lines ${range}`, start, next);
  return { text: Array.from(rows, ({ lines }) => `${lines}\n`).join(""), next };
}
