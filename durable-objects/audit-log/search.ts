/** Finds events at a cost that follows the page: it leaps over segments by their postings, and bisects for times. */
import type { EventQuery, LoggedEvent } from "../../schemas/audit.ts";
import { first, scalar } from "../storage/sql.ts";
import { entriesBetween, FILTERS, LATE_MS, termsOf } from "./segments.ts";

export interface Search extends Omit<EventQuery, "cursor" | "log"> {
  readonly limit: number;
  /** The events from this index on or, in descending order, those before it. */
  readonly from: number;
  /** How many characters of entries it may read. It then ends early. */
  readonly room: number;
}

export interface Found {
  readonly items: readonly LoggedEvent[];
  /** The `from` of the search that goes on from this one. */
  readonly next: number;
  /** Nothing else in this log, as it stands, can match. */
  readonly done: boolean;
}

/** One search looks at no more segments than this. */
const STEPS = 2000;

type Segment = { start: number; end: number; earliest: number; latest: number; high: number };

/** How to find the nearest row at or beyond an `end_index`. */
const TOWARD = {
  asc: "end_index >= ? ORDER BY end_index LIMIT 1",
  desc: "end_index <= ? ORDER BY end_index DESC LIMIT 1",
};
type Order = keyof typeof TOWARD;

export function findEvents(sql: SqlStorage, log: { id: string; size: number }, search: Search): Found {
  const { order = "asc", limit } = search;
  const ascending = order === "asc";
  const since = search.since === undefined ? -Infinity : Date.parse(search.since);
  const until = search.until === undefined ? Infinity : Date.parse(search.until);
  const wanted = (event: LoggedEvent) =>
    FILTERS.every((field) => search[field] === undefined || search[field] === event[field]) &&
    since <= Date.parse(event.time) &&
    Date.parse(event.time) < until;

  const low = Math.max(ascending ? search.from : 0, startOfTime(sql, since, log.size));
  const high = Math.min(ascending ? log.size : search.from, endOfTime(sql, until, log.size));
  const items: LoggedEvent[] = [];
  let [steps, room] = [STEPS, search.room];

  for (const { segment, hasTerms } of walk(sql, termsOf(search), order, ascending ? low : high - 1)) {
    const [start, end] = [Math.max(low, segment.start), Math.min(high, segment.end)];
    if (start >= end) break;
    if (steps-- === 0 || room <= 0) return { items, next: ascending ? start : end, done: false };
    if (!hasTerms || segment.latest < since || segment.earliest >= until) continue;

    const entries = entriesBetween(sql, start, end);
    for (const entry of ascending ? entries : entries.reverse()) {
      room -= entry.length;
      const event: LoggedEvent = { log: log.id, ...JSON.parse(entry) };
      if (!wanted(event)) continue;
      if (items.length === limit) return { items, next: ascending ? event.index : event.index + 1, done: false };
      items.push(event);
    }
  }
  return { items, next: ascending ? log.size : 0, done: true };
}

/** The segments from the one that holds `index`. From one that lacks a term, it leaps to the next that has that term. */
function* walk(sql: SqlStorage, terms: readonly string[], order: Order, index: number) {
  let segment = segmentAt(sql, "asc", index + 1);
  while (segment) {
    const { end } = segment;
    const needed = nextWithTerms(sql, terms, order, end);
    if (needed === undefined) return;
    yield { segment, hasTerms: needed === end };
    segment = segmentAt(sql, order, needed === end ? end + (order === "asc" ? 1 : -1) : needed);
  }
}

/** `end`, if that segment has every term. Otherwise the next that has the first term which it lacks. */
function nextWithTerms(sql: SqlStorage, terms: readonly string[], order: Order, end: number): number | undefined {
  const query = `SELECT end_index AS end FROM postings WHERE term = ? AND ${TOWARD[order]}`;
  for (const term of terms) {
    const nearest = first<{ end: number }>(sql, query, term, end)?.end;
    if (nearest !== end) return nearest;
  }
  return end;
}

function segmentAt(sql: SqlStorage, order: Order, end: number): Segment | undefined {
  const columns = "end_index - events AS start, end_index AS end, earliest, latest, high";
  return first<Segment>(sql, `SELECT ${columns} FROM segments WHERE ${TOWARD[order]}`, end);
}

/** Every event before this index is earlier than `time`. */
function startOfTime(sql: SqlStorage, time: number, size: number): number {
  let [low, high] = [0, time === -Infinity ? 0 : size];
  while (low < high) {
    const middle = segmentAt(sql, "asc", Math.floor((low + high) / 2) + 1) as Segment;
    if (middle.high < time) low = middle.end;
    else high = middle.start;
  }
  return low;
}

/** No event from this index on is earlier than `time`. */
function endOfTime(sql: SqlStorage, time: number, size: number): number {
  if (time === Infinity) return size;
  const query = "SELECT coalesce(max(end_index), 0) FROM segments INDEXED BY late_segments WHERE late AND earliest < ?";
  return Math.max(startOfTime(sql, time + LATE_MS, size), scalar(sql, query, time));
}
