/**
 * The log's events, stored in segments: runs that arrived together. A row and an index entry for each event would cost
 * several times the call that caused it, so `postings` lists only the segments in which a value occurs.
 */
import type { AuditEvent, EventPage, EventQuery, LoggedEvent } from "../../schemas/audit.ts";
import { DEFAULTS } from "../../schemas/limits.ts";
import { digestText } from "../../src/core/digest.ts";
import { packRows } from "../storage/lines.ts";
import { scalar } from "../storage/sql.ts";

/** A segment is keyed by `end_index`, the index after its last event. */
export const SEGMENT_TABLES = `
  CREATE TABLE segments (
    end_index INTEGER PRIMARY KEY, earliest INTEGER NOT NULL, latest INTEGER NOT NULL, lines TEXT NOT NULL
  );
  CREATE TABLE postings (term TEXT NOT NULL, end_index INTEGER NOT NULL, PRIMARY KEY (term, end_index)) WITHOUT ROWID;`;

/** The fields that a query can ask for, the most selective first. */
const FILTERS = ["session", "subject", "tool", "type", "outcome"] as const;

/** One page looks at no more than this. It then ends early, with a cursor. */
const SEGMENTS_PER_PAGE = 5000;
const CHARACTERS_PER_PAGE = 8 * 1024 * 1024;

type Segment = { end_index: number; earliest: number; latest: number };

function termsOf(fields: EventQuery | AuditEvent): string[] {
  return FILTERS.flatMap((field) => (fields[field] === undefined ? [] : `${field}=${fields[field]}`));
}

export function storeEvents(sql: SqlStorage, accepted: readonly { event: AuditEvent; line: string }[]): void {
  let end = scalar(sql, "SELECT coalesce(max(end_index), 0) FROM segments");
  for (const { events, lines } of packRows(accepted)) {
    end += events.length;
    const times = events.map(({ event }) => Date.parse(event.time));
    const terms = new Set(events.flatMap(({ event }) => termsOf(event)));
    sql.exec("INSERT INTO segments VALUES (?, ?, ?, ?)", end, Math.min(...times), Math.max(...times), lines);
    sql.exec("INSERT INTO postings SELECT value, ? FROM json_each(?)", end, JSON.stringify([...terms]));
  }
}

export function findEvents(sql: SqlStorage, query: EventQuery): EventPage {
  const { limit = DEFAULTS.page_items, cursor = "0" } = query;
  const since = query.since === undefined ? -Infinity : Date.parse(query.since);
  const until = query.until === undefined ? Infinity : Date.parse(query.until);
  const wanted = (event: AuditEvent) =>
    FILTERS.every((field) => query[field] === undefined || query[field] === event[field]) &&
    since <= Date.parse(event.time) &&
    Date.parse(event.time) < until;

  const items: LoggedEvent[] = [];
  let next = Number(cursor);
  let segments = 0;
  let characters = 0;
  for (const { end_index: end, earliest, latest } of candidates(sql, termsOf(query)[0], next)) {
    if (++segments > SEGMENTS_PER_PAGE || characters > CHARACTERS_PER_PAGE) return { items, cursor: String(next) };
    if (latest >= since && earliest < until) {
      const text = scalar<string>(sql, "SELECT lines FROM segments WHERE end_index = ?", end);
      characters += text.length;
      const lines = text.split("\n");
      for (const [offset, line] of lines.entries()) {
        const index = end - lines.length + offset;
        const event: AuditEvent | undefined = index < next ? undefined : JSON.parse(line);
        if (!event || !wanted(event)) continue;
        if (items.length === limit) return { items, cursor: String(index) };
        items.push({ index, hash: digestText(line), ...event });
      }
    }
    next = end;
  }
  return { items };
}

/** The segments that hold `term` and any event from the index `from` on, in order. No cursor is left open. */
function* candidates(sql: SqlStorage, term: string | undefined, from: number) {
  const [source, terms] =
    term === undefined
      ? ["segments WHERE", []]
      : ["postings CROSS JOIN segments USING (end_index) WHERE term = ? AND", [term]];
  for (let after: number | undefined = from; after !== undefined; ) {
    const some: Segment[] = sql
      .exec<Segment>(
        `SELECT end_index, earliest, latest FROM ${source} end_index > ? ORDER BY end_index LIMIT 100`,
        ...terms,
        after,
      )
      .toArray();
    yield* some;
    after = some.at(-1)?.end_index;
  }
}
