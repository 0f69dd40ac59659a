/**
 * The log's index: in which segments a term, such as `subject=ada`, occurs. Most terms get a row for each segment. Those
 * that nearly every call has would be most of the rows, so they get one for each block of the log, and a search tests the
 * text of that block's segments.
 */
import type { StoredEvent } from "../../schemas/audit.ts";
import { first, hasTable } from "../storage/sql.ts";

/** The fields that a query can ask for, the most selective first. */
export const FILTERS = ["session", "subject", "tool", "would", "type", "outcome"] as const;

/** The term of a segment that arrived far off its events' times. */
export const STRAY = "stray";

/** A segment is in the block that its `end_index` falls in. Stored rows and the view depend on this number. */
const BLOCK_EVENTS = 512;

/** With every tool's, these terms are posted by block. One that has been listed must stay, or its rows are not read. */
const COMMON_TERMS = new Set([
  "type=call.allow",
  "type=authorization.issued",
  "type=authorization.consumed",
  "type=call.outcome",
  "outcome=allow",
  "outcome=succeeded",
]);

/**
 * This is no migration, since an earlier version must still open the log. That version knows only `postings`, which
 * becomes a view: it lists a term under every segment of its blocks, and a search checks each event anyway.
 * `block_terms` is there so that the view need not pass over all segments for a term that has no block.
 */
const BLOCK_INDEX = `
  ALTER TABLE postings RENAME TO segment_postings;
  CREATE TABLE block_postings (term TEXT NOT NULL, block INTEGER NOT NULL, PRIMARY KEY (term, block)) WITHOUT ROWID;
  CREATE TABLE block_terms (term TEXT PRIMARY KEY) WITHOUT ROWID;

  CREATE VIEW postings (term, end_index) AS
    SELECT term, end_index FROM segment_postings
    UNION ALL
    SELECT block_terms.term, end_index FROM block_terms CROSS JOIN segments CROSS JOIN block_postings
    WHERE block_postings.term = block_terms.term AND block = end_index / ${BLOCK_EVENTS};
  CREATE TRIGGER posting_added INSTEAD OF INSERT ON postings BEGIN
    INSERT INTO segment_postings (term, end_index) VALUES (NEW.term, NEW.end_index);
  END;
  CREATE TRIGGER posting_deleted INSTEAD OF DELETE ON postings BEGIN
    DELETE FROM segment_postings WHERE term = OLD.term AND end_index = OLD.end_index;
  END;`;

export type Order = "asc" | "desc";

/** How to find the nearest row at or beyond an `end_index`. */
export const TOWARD = {
  asc: "end_index >= ? ORDER BY end_index LIMIT 1",
  desc: "end_index <= ? ORDER BY end_index DESC LIMIT 1",
};

/** It copies nothing, so it takes no longer for a large log. What is posted already stays as it is. */
export function addBlockIndex(storage: DurableObjectStorage): void {
  if (!hasTable(storage.sql, "block_postings")) storage.transactionSync(() => storage.sql.exec(BLOCK_INDEX));
}

export function termOf(field: string, value: string): string {
  return `${field}=${value}`;
}

export function termsIn(events: readonly StoredEvent[]): string[] {
  return FILTERS.flatMap((field) =>
    [...new Set(events.map((event) => event[field]))].flatMap((value) =>
      value === undefined ? [] : termOf(field, value),
    ),
  );
}

function isCommon(term: string): boolean {
  return term.startsWith("tool=") || COMMON_TERMS.has(term);
}

function blockOf(end: number): number {
  return Math.floor(end / BLOCK_EVENTS);
}

function lastOf(block: number): number {
  return (block + 1) * BLOCK_EVENTS - 1;
}

/** A term as it stands in an event's canonical form. */
function textOf(term: string): string {
  const equals = term.indexOf("=");
  return `"${term.slice(0, equals)}":${JSON.stringify(term.slice(equals + 1))}`;
}

/** Posts the segment that ends at `end`. Only an earlier version reads the terms `forEarlier`. */
export function post(sql: SqlStorage, end: number, terms: readonly string[], forEarlier: readonly string[]): void {
  const exact = JSON.stringify(terms.filter((term) => !isCommon(term)));
  const common = JSON.stringify([...terms.filter(isCommon), ...forEarlier]);
  sql.exec("INSERT INTO segment_postings (term, end_index) SELECT value, ? FROM json_each(?)", end, exact);
  sql.exec(
    "INSERT OR IGNORE INTO block_postings (term, block) SELECT value, ? FROM json_each(?)",
    blockOf(end),
    common,
  );
  sql.exec("INSERT OR IGNORE INTO block_terms (term) SELECT value FROM json_each(?)", common);
}

/** Takes out terms that a stored segment no longer has. A block keeps one while another of its segments has it. */
export function unpost(sql: SqlStorage, end: number, terms: readonly string[]): void {
  const query = "DELETE FROM segment_postings WHERE term IN (SELECT value FROM json_each(?)) AND end_index = ?";
  sql.exec(query, JSON.stringify(terms), end);
  for (const term of terms.filter(isCommon)) {
    // Retention drops the oldest first, so the search starts from the newest.
    sql.exec(
      `DELETE FROM block_postings WHERE term = ?1 AND block = ?2 AND (
         SELECT end_index FROM segments
         WHERE end_index BETWEEN ?2 * ${BLOCK_EVENTS} AND (?2 + 1) * ${BLOCK_EVENTS} - 1 AND instr(lines, ?3)
         ORDER BY end_index DESC LIMIT 1) IS NULL`,
      term,
      blockOf(end),
      textOf(term),
    );
    sql.exec(
      "DELETE FROM block_terms WHERE term = ?1 AND NOT EXISTS (SELECT 1 FROM block_postings WHERE term = ?1)",
      term,
    );
  }
}

/**
 * `end`, if that segment has one of the terms. Otherwise an index beyond it, such that no segment in between has one,
 * or nothing if none is left. With `among`, segments that lack that term may be passed over too.
 */
export function leapTo(
  sql: SqlStorage,
  terms: readonly string[],
  among: string | undefined,
  order: Order,
  end: number,
): number | undefined {
  // An earlier version posts the common terms by segment too.
  const exact = `SELECT end_index AS end FROM segment_postings WHERE term = ? AND ${TOWARD[order]}`;
  const places = terms.flatMap((term) => first<{ end: number }>(sql, exact, term, end)?.end ?? []);
  if (places.includes(end)) return end;
  places.push(...terms.filter(isCommon).flatMap((term) => leapByBlock(sql, term, among, order, end) ?? []));
  if (places.length === 0) return undefined;
  return order === "asc" ? Math.min(...places) : Math.max(...places);
}

/** The nearest segment of `end`'s own block that has the term, or else the near edge of the next block that has it. */
function leapByBlock(sql: SqlStorage, term: string, among: string | undefined, order: Order, end: number) {
  const isAscending = order === "asc";
  const nearest = `SELECT block FROM block_postings WHERE term = ? AND block ${isAscending ? ">=" : "<="} ?
    ORDER BY block ${order} LIMIT 1`;
  const own = blockOf(end);
  let block = first<{ block: number }>(sql, nearest, term, own)?.block;

  if (block === own) {
    const [low, high] = isAscending ? [end, lastOf(own)] : [own * BLOCK_EVENTS, end];
    const fits = `end_index BETWEEN ? AND ? AND instr(lines, ?) ORDER BY end_index ${order} LIMIT 1`;
    const [from, ...narrowing] =
      among === undefined || isCommon(among)
        ? ["segments WHERE"]
        : ["segment_postings CROSS JOIN segments USING (end_index) WHERE term = ? AND", among];
    const query = `SELECT end_index AS end FROM ${from} ${fits}`;
    const found = first<{ end: number }>(sql, query, ...narrowing, low, high, textOf(term));
    if (found) return found.end;
    block = first<{ block: number }>(sql, nearest, term, own + (isAscending ? 1 : -1))?.block;
  }
  if (block === undefined) return undefined;
  return isAscending ? block * BLOCK_EVENTS : lastOf(block);
}
