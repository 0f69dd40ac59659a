/**
 * The log's entries, stored in segments: runs of one chain that arrived together. A row and an index entry for each event
 * would cost several times the call that caused it, so postings.ts lists only the segments in which a value occurs.
 */
import { concatBytes } from "@noble/hashes/utils.js";
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import { APPROVER_TYPES, CATEGORIES, categoryOf, type EventQuery } from "../../schemas/audit.ts";
import type { ChainedEvent } from "../../src/core/audit/chain.ts";
import { hashWithin, isDropped, writeDropped, writeEntry } from "../../src/core/audit/entry.ts";
import { EVENTS_PER_ROW, filling, packRows } from "../storage/rows.ts";
import { first } from "../storage/sql.ts";
import { FILTERS, post, STRAY, termOf, termsIn, unpost } from "./postings.ts";

/** How far a segment's times may lie ahead of the log's `clock`, and behind it. One that lies further is posted under `STRAY`. */
export const AHEAD_MS = 15_000;
export const BEHIND_MS = 35_000;
/** An earlier version looks no further behind than this for a segment that is not stray. */
const EARLIER_BEHIND_MS = 15_000;

/** A Worker may make only so many requests, so a piece of an export is large. */
const EXPORT_BYTES = 4 * 1024 * 1024;
const EXPORT_SEGMENTS = 5000;

const HASH_BYTES = 32;
/** How many hashes retention joins into one row. */
const JOINED_HASHES = 4096;

/** `lines` is a blob of hashes where no entry has a body. */
type Lines = { start: number; lines: string | ArrayBuffer };

/** A segment can match only if it is posted under one term of each list. */
export function termsOf(query: EventQuery): string[][] {
  const exact = FILTERS.flatMap((field) => (query[field] === undefined ? [] : [[termOf(field, query[field])]]));
  const category = categoryOf(query);
  const types = [category && CATEGORIES[category], query.approver !== undefined && APPROVER_TYPES];
  return [...exact, ...types.flatMap((each) => (each ? [each.map((type) => termOf("type", type))] : []))];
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
    const times = [...new Set(events.map(({ event }) => event.time))].map(Date.parse);
    const [earliest, latest] = [Math.min(...times), Math.max(...times)];
    const terms = termsIn(events.map(({ event }) => event));
    end += events.length;
    if (earliest < clock - BEHIND_MS || latest > clock + AHEAD_MS) terms.push(STRAY);
    const row = [end, events.length, last.event.chain, last.event.seq, earliest, latest, clock, lines];
    sql.exec(
      `INSERT INTO segments (end_index, events, chain, last_seq, earliest, latest, clock, lines)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
      ...row,
    );
    post(sql, end, terms, earliest < clock - EARLIER_BEHIND_MS ? [STRAY] : []);
  }
}

/** Stores a segment again, with some of its entries dropped. What only those held leaves the postings too. */
export function rewriteSegment(
  sql: SqlStorage,
  end: number,
  before: readonly string[],
  after: readonly string[],
): void {
  const termsOfAll = (entries: readonly string[]) =>
    termsIn(entries.filter((entry) => !isDropped(entry)).map((entry) => JSON.parse(entry)));
  const isEmptied = after.every(isDropped);
  const kept = new Set(termsOfAll(after));
  const gone = [...termsOfAll(before).filter((term) => !kept.has(term)), ...(isEmptied ? [STRAY] : [])];
  const lines = isEmptied ? joined(after.map((entry) => fromBase64url(hashWithin(entry)))) : after.join("\n");
  sql.exec("UPDATE segments SET lines = ? WHERE end_index = ?", lines, end);
  unpost(sql, end, gone);
}

/** Makes one row of neighbours that have no body left, from the segment that ends at `start` up to `end`. They lose their chains. */
export function joinDropped(sql: SqlStorage, start: number, end: number): void {
  type Row = { start: number; end: number; clock: number; lines: ArrayBuffer };
  const rows = sql.exec<Row>(
    `SELECT end_index - events AS start, end_index AS end, clock, lines FROM segments
     WHERE end_index BETWEEN ? AND ? AND typeof(lines) = 'blob' ORDER BY end_index`,
    start,
    end,
  );
  const runs: (Omit<Row, "lines"> & { parts: Uint8Array[] })[] = [];
  for (const { lines, ...row } of rows) {
    const run = runs.at(-1);
    if (run?.end === row.start && row.end - run.start <= JOINED_HASHES) {
      Object.assign(run, { end: row.end, clock: row.clock }).parts.push(new Uint8Array(lines));
    } else runs.push({ ...row, parts: [new Uint8Array(lines)] });
  }
  for (const run of runs.filter(({ parts }) => parts.length > 1)) {
    sql.exec("DELETE FROM segments WHERE end_index > ? AND end_index <= ?", run.start, run.end);
    sql.exec(
      `INSERT INTO segments (end_index, events, chain, last_seq, earliest, latest, clock, lines)
       VALUES (?1, ?2, '', 0, ?3, ?3, ?3, ?4)`,
      run.end,
      run.end - run.start,
      run.clock,
      joined(run.parts),
    );
  }
}

function joined(parts: readonly Uint8Array[]): ArrayBuffer {
  return concatBytes(...parts).buffer as ArrayBuffer;
}

/** The index of the entry with this hash, if it is among the last `most` below `end` and its segment has no body left. */
export function findDropped(sql: SqlStorage, hash: string, end: number, most: number): number | undefined {
  return first<{ found: number }>(
    sql,
    `SELECT end_index - events + instr(lines, ?1) / ${HASH_BYTES} AS found FROM segments
     WHERE end_index BETWEEN ?2 - ?3 AND ?2 AND typeof(lines) = 'blob' AND instr(lines, ?1) % ${HASH_BYTES} = 1 LIMIT 1`,
    fromBase64url(hash).buffer,
    end,
    most,
  )?.found;
}

/** A segment's entries from its `from`th up to its `to`th. */
function entriesIn({ start, lines }: Lines, from: number, to: number): string[] {
  const first = Math.max(0, from);
  if (typeof lines === "string") return lines.split("\n").slice(first, to);
  return Array.from({ length: Math.min(to, lines.byteLength / HASH_BYTES) - first }, (_, at) =>
    writeDropped(start + first + at, base64url(new Uint8Array(lines, (first + at) * HASH_BYTES, HASH_BYTES))),
  );
}

/** The entries from the index `start` up to, but not including, `end`. */
export function entriesBetween(sql: SqlStorage, start: number, end: number): string[] {
  const rows = sql.exec<Lines>(
    `SELECT end_index - events AS start, lines FROM segments
     WHERE end_index > ? AND end_index <= (SELECT min(end_index) FROM segments WHERE end_index >= ?) ORDER BY end_index`,
    start,
    end,
  );
  return rows.toArray().flatMap((row) => entriesIn(row, start - row.start, end - row.start));
}

/** The entries of a chain from `fromSeq` through `toSeq`. If the chain has forked, those of each branch. */
export function entriesOfChain(sql: SqlStorage, chain: string, fromSeq: number, toSeq: number): string[] {
  const rows = sql.exec<Lines & { seq: number }>(
    `SELECT last_seq - events + 1 AS seq, end_index - events AS start, lines FROM segments
     WHERE chain = ?1 AND last_seq BETWEEN ?2 AND ?3 + ?4 AND last_seq - events < ?3`,
    chain,
    fromSeq,
    toSeq,
    EVENTS_PER_ROW,
  );
  return rows.toArray().flatMap((row) => entriesIn(row, fromSeq - row.seq, toSeq - row.seq + 1));
}

/** The next piece of an export, of the entries from the index `start` up to `end`. */
export function exportSegments(sql: SqlStorage, start: number, end: number): { text: string; next: number } {
  if (lastSegment(sql).end < end) throw new RangeError("The log is shorter than it was when the export began.");
  // A dropped entry's line is three times as long as its hash.
  const sizes = sql.exec<{ end: number; bytes: number }>(
    `SELECT end_index AS end, octet_length(lines) * iif(typeof(lines) = 'blob', 3, 1) AS bytes FROM segments
     WHERE end_index > ? ORDER BY end_index LIMIT ${EXPORT_SEGMENTS}`,
    start,
  );
  const next = Math.min(filling(sizes.toArray(), EXPORT_BYTES).at(-1)?.end ?? end, end);
  return {
    text: entriesBetween(sql, start, next)
      .map((entry) => `${entry}\n`)
      .join(""),
    next,
  };
}
