/** Finds events at a cost that follows the page: it leaps over segments by their postings, and bisects for times. */

import { fitsLaterFilters, type LoggedEvent } from "../../schemas/audit.ts";
import { isDropped } from "../../src/core/audit/entry.ts";
import type { Found, Search } from "../contract.ts";
import { first } from "../storage/sql.ts";
import { FILTERS, leapTo, type Order, STRAY, TOWARD } from "./postings.ts";
import { AHEAD_MS, BEHIND_MS, entriesBetween, termsOf } from "./segments.ts";

/** One search looks at no more segments than this. */
const STEPS = 2000;

type Segment = { start: number; end: number; earliest: number; latest: number; clock: number; isDropped: number };

type Terms = readonly (readonly string[])[];

/** The entries from `start` up to `end`, of which only segments with one of each of `terms` can match. */
type Stretch = { start: number; end: number; terms: Terms };

export function findEvents(sql: SqlStorage, log: { id: string; size: number }, search: Search): Found {
  const { order = "asc", limit } = search;
  const ascending = order === "asc";
  const since = search.since === undefined ? -Infinity : Date.parse(search.since);
  const until = search.until === undefined ? Infinity : Date.parse(search.until);
  const wanted = (event: LoggedEvent) =>
    FILTERS.every((field) => search[field] === undefined || search[field] === event[field]) &&
    fitsLaterFilters(event, search) &&
    since <= Date.parse(event.time) &&
    Date.parse(event.time) < until;

  // An event lies near its time's place on the log's clock, or else in a stray segment.
  const terms = termsOf(search);
  const [opens, closes] = [since - AHEAD_MS, until + BEHIND_MS].map((time) => indexAt(sql, time, log.size)) as [
    number,
    number,
  ];
  const [floor, ceiling] = ascending ? [search.from, log.size] : [0, search.from];
  const stretches = [
    { start: 0, end: opens, terms: [...terms, [STRAY]] },
    { start: opens, end: closes, terms },
    { start: Math.max(opens, closes), end: log.size, terms: [...terms, [STRAY]] },
  ].map((each) => ({ ...each, start: Math.max(each.start, floor), end: Math.min(each.end, ceiling) }));

  const items: LoggedEvent[] = [];
  let [steps, room] = [STEPS, search.room];
  for (const stretch of ascending ? stretches : stretches.reverse()) {
    for (const { start, end, earliest, latest, hasTerms } of walk(sql, stretch, order)) {
      if (steps-- === 0 || room <= 0) return { items, next: ascending ? start : end, done: false };
      if (!hasTerms || latest < since || earliest >= until) continue;

      const entries = entriesBetween(sql, start, end);
      for (const entry of ascending ? entries : entries.reverse()) {
        room -= entry.length;
        const event: LoggedEvent = { log: log.id, ...JSON.parse(entry) };
        if (isDropped(entry) || !wanted(event)) continue;
        if (items.length === limit) return { items, next: ascending ? event.index : event.index + 1, done: false };
        items.push(event);
      }
    }
  }
  return { items, next: ascending ? log.size : 0, done: true };
}

/** A stretch's segments, cut to fit it. From one that lacks a term, it leaps toward the next that has that term. */
export function* walk(sql: SqlStorage, { start, end, terms }: Stretch, order: Order) {
  let segment = start < end ? segmentAt(sql, "asc", order === "asc" ? start + 1 : end) : undefined;
  while (segment && segment.start < end && segment.end > start) {
    const needed = nextWithTerms(sql, terms, order, segment.end);
    if (needed === undefined) return;
    const hasTerms = needed === segment.end;
    const cut = { start: Math.max(start, segment.start), end: Math.min(end, segment.end) };
    yield { ...segment, ...cut, hasTerms: hasTerms && !segment.isDropped };
    segment = segmentAt(sql, order, hasTerms ? needed + (order === "asc" ? 1 : -1) : needed);
  }
}

/** `end`, if that segment has every term. Otherwise where to go on, for the first term which it lacks. */
function nextWithTerms(sql: SqlStorage, terms: Terms, order: Order, end: number): number | undefined {
  const [narrowest = []] = terms;
  const among = narrowest.length === 1 ? narrowest[0] : undefined;
  for (const alternatives of terms) {
    const place = leapTo(sql, alternatives, among, order, end);
    if (place !== end) return place;
  }
  return end;
}

function segmentAt(sql: SqlStorage, order: Order, end: number): Segment | undefined {
  const columns =
    "end_index - events AS start, end_index AS end, earliest, latest, clock, typeof(lines) = 'blob' AS isDropped";
  return first<Segment>(sql, `SELECT ${columns} FROM segments WHERE ${TOWARD[order]}`, end);
}

/** The index of the first event that arrived at or after `time`. */
export function indexAt(sql: SqlStorage, time: number, size: number): number {
  let [low, high] = [time === Infinity ? size : 0, time === -Infinity ? 0 : size];
  while (low < high) {
    const middle = segmentAt(sql, "asc", Math.floor((low + high) / 2) + 1) as Segment;
    if (middle.clock < time) low = middle.end;
    else high = middle.start;
  }
  return low;
}
