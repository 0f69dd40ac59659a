/** One page of events from all of a tenant's shards. Each keeps its own order, and they are merged by time. */
import { type EventPage, type EventQuery, fitsLaterFilters, type LoggedEvent } from "../../../schemas/audit.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { placeOf } from "../../core/audit/logs.ts";
import { malformed } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Logs } from "./logs.ts";

/** The characters of entries that one page may read, over all shards. */
export const PAGE_CHARACTERS = 8 * 1024 * 1024;
/** An index past the end of any log. */
const END = 999_999_999_999_999;

/** A place between two events of a shard. A cursor holds one for each shard. */
export interface Position {
  readonly shard: number;
  readonly part: number;
  readonly index: number;
}

/** The events found in one shard, and where to go on once they are all taken. */
export interface Lane {
  readonly events: LoggedEvent[];
  readonly next: Position;
  readonly done: boolean;
}

export async function queryEvents(logs: Logs, query: EventQuery): Promise<EventPage> {
  return (await findEvents(logs, query))();
}

/** Searches once, and answers with the way to make the page, or a page of only its first `length` events. */
export async function findEvents(logs: Logs, query: EventQuery): Promise<(length?: number) => EventPage> {
  const { limit = DEFAULTS.page_items, order = "asc" } = query;
  const starts = await startsOf(logs, query);
  const room = PAGE_CHARACTERS / starts.length;
  const lanes = await Promise.all(starts.map((start) => scan(logs, start, { ...query, limit, order, room })));
  return (length = limit) => merge(lanes, starts, { ...query, limit: length });
}

function merge(found: readonly Lane[], starts: readonly Position[], query: EventQuery & { limit: number }): EventPage {
  const { limit, order = "asc" } = query;
  const lanes = found.map((lane) => ({ ...lane, events: [...lane.events] }));
  const items: LoggedEvent[] = [];
  // A lane that has no events left but is not done may hold the next event, so the page ends there.
  while (items.length < limit && lanes.every(({ events, done }) => events.length > 0 || done)) {
    const event = nextIn(lanes, order)?.events.shift();
    if (!event) break;
    items.push(event);
  }

  const cursor = writeCursor(lanes.map((lane) => positionOf(lane, order)));
  const isLast = lanes.every(({ events, done }) => events.length === 0 && done);
  const resume = order === "asc" ? cursor : query.cursor === undefined ? writeCursor(starts) : undefined;
  return { items, cursor: isLast ? undefined : cursor, resume };
}

async function startsOf(logs: Logs, { log, cursor, order }: EventQuery): Promise<Position[]> {
  const only = log === undefined ? undefined : placeOf(log);
  const shards = only ? [only.shard] : logs.shards;
  if (cursor !== undefined) {
    const positions = readCursor(cursor, shards);
    if (positions.length === shards.length && (!only || only.part === positions[0]?.part)) return positions;
    throw new Refused(malformed({ path: "/cursor", message: "is from a query of other logs." }, "The query"));
  }
  if (order !== "desc") return shards.map((shard) => ({ shard, part: only?.part ?? 0, index: 0 }));
  const ends = await Promise.all(shards.map((shard) => (only ? logs.one(log) : logs.openIn(shard))));
  return ends.map(({ id, size }) => ({ ...placeOf(id), index: size }));
}

/** Searches a shard from `start`, and on through its other parts while they have too little. */
export async function scan(
  logs: Logs,
  start: Position,
  search: EventQuery & { limit: number; room: number },
): Promise<Lane> {
  const { shard, part, index: from } = start;
  const { log, name } = logs.at({ shard, part });
  const { items: found, next, done, sealed } = await log.search(name, { ...search, from });
  const items = found.filter((event) => fitsLaterFilters(event, search));
  const ascending = search.order === "asc";
  const goesOn = done && search.log === undefined && (ascending ? sealed : part > 0);
  if (!goesOn) return { events: items, next: { shard, part, index: next }, done };

  const beyond = ascending ? { shard, part: part + 1, index: 0 } : { shard, part: part - 1, index: END };
  const rest = await scan(logs, beyond, { ...search, limit: search.limit - items.length });
  return { ...rest, events: [...items, ...rest.events] };
}

/** The lane whose first event comes first. */
function nextIn(lanes: readonly Lane[], order: "asc" | "desc"): Lane | undefined {
  const rank = ({ events: [event] }: Lane) => (event ? Date.parse(event.time) * (order === "asc" ? 1 : -1) : Infinity);
  return lanes.reduce((best, lane) => (rank(lane) < rank(best) ? lane : best));
}

function positionOf({ events: [event], next }: Lane, order: "asc" | "desc"): Position {
  return event ? { ...placeOf(event.log), index: event.index + (order === "asc" ? 0 : 1) } : next;
}

function writeCursor(positions: readonly Position[]): string {
  return positions.map(({ part, index }) => `${part}.${index}`).join("_");
}

function readCursor(cursor: string, shards: readonly number[]): Position[] {
  return cursor.split("_").map((text, at) => {
    const [part = 0, index = 0] = text.split(".").map(Number);
    return { shard: shards[at] ?? 0, part, index };
  });
}
