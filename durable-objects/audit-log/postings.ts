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

/** The nearest segment at or beyond `?3`, which is in the block `?2`, that has the term `?1` and so the text `?4`. */
const NEAREST_BY_BLOCK = {
  asc: `SELECT end_index AS end FROM block_postings CROSS JOIN segments
    WHERE term = ?1 AND block >= ?2 AND instr(lines, ?4)
      AND end_index BETWEEN max(block * ${BLOCK_EVENTS}, ?3) AND (block + 1) * ${BLOCK_EVENTS} - 1
    ORDER BY block, end_index LIMIT 1`,
  desc: `SELECT end_index AS end FROM block_postings CROSS JOIN segments
    WHERE term = ?1 AND block <= ?2 AND instr(lines, ?4)
      AND end_index BETWEEN block * ${BLOCK_EVENTS} AND min((block + 1) * ${BLOCK_EVENTS} - 1, ?3)
    ORDER BY block DESC, end_index DESC LIMIT 1`,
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

/** The end of the nearest segment, at or beyond `end`, that has one of the terms. */
export function nearestWith(sql: SqlStorage, terms: readonly string[], order: Order, end: number): number | undefined {
  const exact = `SELECT end_index AS end FROM segment_postings WHERE term = ? AND ${TOWARD[order]}`;
  const found: number[] = [];
  const isHere = (query: string, ...bindings: unknown[]) => {
    const row = first<{ end: number }>(sql, query, ...bindings);
    if (row) found.push(row.end);
    return row?.end === end;
  };
  // An earlier version posts the common terms by segment too.
  if (terms.some((term) => isHere(exact, term, end))) return end;
  if (terms.filter(isCommon).some((term) => isHere(NEAREST_BY_BLOCK[order], term, blockOf(end), end, textOf(term))))
    return end;
  if (found.length === 0) return undefined;
  return order === "asc" ? Math.min(...found) : Math.max(...found);
}
