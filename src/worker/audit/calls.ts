/** The log read as calls. Each is followed beyond the page and the query that found it, so neither changes what it says. */
import type { CallHistory, CallPage, CallQuery, LoggedCall } from "../../../schemas/activity.ts";
import { type EventQuery, fitsLaterFilters, type LoggedEvent } from "../../../schemas/audit.ts";
import { addressOf, TENANT_ADDRESS } from "../../../schemas/ids.ts";
import { DEFAULTS, LIMITS } from "../../../schemas/limits.ts";
import { refusal } from "../../../schemas/problems.ts";
import { isRepeat, isTryOf, outcomeOf, placeOfEvent, summarizeCall, trailFrom } from "../../core/audit/calls.ts";
import { placeOf } from "../../core/audit/logs.ts";
import { readEvent } from "../../core/audit/stored.ts";
import { UNREGISTERED } from "../../core/registry/unregistered.ts";
import { Refused } from "../http/problem.ts";
import type { Exchange } from "../http/route.ts";
import { catchUp } from "./catch-up.ts";
import { type Lane, PAGE_CHARACTERS, type Position, queryEvents, scan } from "./events.ts";
import { Logs } from "./logs.ts";

/** Later tries are no calls of their own, so a page is topped up this many times. */
const QUERIES_PER_PAGE = 4;
/** The reads that one request may make beyond each call's first, shared by the calls whose events lie far apart. */
const FURTHER_READS = 64;

/** The newest first. Each call stands at the first of its decisions that fits the query, so it is on one page only. */
export async function listCalls(logs: Logs, query: CallQuery): Promise<CallPage> {
  const { limit = DEFAULTS.activity_items, outcome, since, until } = query;
  const [opens, closes] = [since ? Date.parse(since) : -Infinity, until ? Date.parse(until) : Infinity];
  const fits = (event: LoggedEvent) =>
    outcomeOf(event) !== undefined &&
    !isRepeat(event) &&
    (outcome === undefined || outcome === event.outcome) &&
    fitsLaterFilters(event, query) &&
    opens <= Date.parse(event.time) &&
    Date.parse(event.time) < closes;

  const reader = new CallReader(logs);
  const items: LoggedCall[] = [];
  let { cursor } = query;
  for (let queries = 0; queries < QUERIES_PER_PAGE; queries++) {
    const search = { ...query, category: "decision", order: "desc", limit: limit - items.length, cursor } as const;
    const found = await queryEvents(logs, search);
    const calls = await Promise.all(found.items.map((decision) => reader.read(decision)));
    for (const { events, ...call } of calls) {
      const first = events.map(understood).find(fits);
      if (first && placeOfEvent(first) === call.id) items.push(call);
    }
    cursor = found.cursor;
    if (cursor === undefined || items.length === limit) break;
  }
  return { items, cursor };
}

export async function readCall(request: Exchange, id: string): Promise<CallHistory> {
  const logs = new Logs(request.service, request.caller.head);
  const [place = "", index] = id.split("-");
  const { log, name } = logs.at(placeOf(place));
  const [event] = (await log.search(name, { from: Number(index), limit: 1, room: 1 })).items;
  if (!event || !outcomeOf(event)) throw new Refused(refusal("not_found", "The log has no decision there."));
  await catchUp(request, { chain: event.chain });
  return new CallReader(logs).read(event);
}

interface Followed {
  readonly events: LoggedEvent[];
  readonly isWhole: boolean;
}

/** Reads calls for one request, the newest first, and shares among them what it has read. */
class CallReader {
  readonly #logs: Logs;
  readonly #followed = new Map<string, Promise<Followed>>();
  readonly #lookedBack = new Map<string, Promise<Lane>>();
  readonly #ends = new Map<number, Promise<Position>>();
  #furtherReads = FURTHER_READS;

  constructor(logs: Logs) {
    this.#logs = logs;
  }

  async read(stored: LoggedEvent): Promise<CallHistory> {
    const decision = understood(stored);
    const opened = await this.#openingOf(decision);
    const asked = opened && (await this.#follow(opened));
    const isAmong = asked?.events.some((event) => placeOfEvent(event) === placeOfEvent(decision));
    const { events, isWhole } = asked && isAmong ? asked : await this.#follow(stored);
    const lacksStart = !isAmong && (decision.challenge_id !== undefined || asked?.isWhole === false);

    const call = summarizeCall(decision, events.map(understood));
    const grants = await Promise.all(
      call.grants.map(async ({ id }) => ({ id, by: await this.#makerOf(id, decision) })),
    );
    return { ...call, grants, partial: !isWhole || lacksStart || undefined, events };
  }

  async #openingOf(decision: LoggedEvent): Promise<LoggedEvent | undefined> {
    const { session, tool } = decision;
    if (!session || !tool) return undefined;
    const query = { type: "challenge.opened", session, tool } as const;
    return this.#findBefore(positionOf(decision), query, (opened) => isTryOf(opened, decision));
  }

  /** A tenant's own events are in its first shard. A subject's grant is in the shard of the call that it bore on. */
  async #makerOf(grant: string, { log, subject }: LoggedEvent): Promise<string | undefined> {
    const isTenants = addressOf(grant) === TENANT_ADDRESS;
    const end = await this.#endOf(isTenants ? 0 : placeOf(log).shard);
    const query = { type: "standing_grant.created", subject: isTenants ? undefined : subject } as const;
    return (await this.#findBefore(end, query, ({ grant_id }) => grant_id === grant))?.approver;
  }

  #endOf(shard: number): Promise<Position> {
    const read = async () => {
      const { id, size } = await this.#logs.openIn(shard);
      return positionOf({ log: id, index: size });
    };
    return once(this.#ends, shard, read);
  }

  /** The nearest event before `position` that fits. The first to ask is the newest, so its search serves the others. */
  async #findBefore(position: Position, query: EventQuery, fits: (event: LoggedEvent) => boolean) {
    let from = position;
    for (let key = JSON.stringify(query); ; key = JSON.stringify([query, from])) {
      const search = { ...query, order: "desc", limit: LIMITS.page_items, room: PAGE_CHARACTERS } as const;
      const { events, next, done } = await once(this.#lookedBack, key, () => scan(this.#logs, from, search));
      const found = events.find((event) => isBefore(positionOf(event), position) && fits(event));
      if (found || done) return found;
      from = isBefore(next, position) ? next : position;
      if (!this.#lookedBack.has(JSON.stringify([query, from])) && this.#furtherReads-- <= 0) return undefined;
    }
  }

  #follow(first: LoggedEvent): Promise<Followed> {
    return once(this.#followed, placeOfEvent(first), async () => {
      const { session, tool = UNREGISTERED } = understood(first);
      const events = [first];
      let [place, from, trail] = [placeOf(first.log), first.index + 1, trailFrom(understood(first))];
      while (session && !trail.isOver) {
        const { log, name } = this.#logs.at(place);
        const read = await log.follow(name, { session, tool, trail, from });
        events.push(...read.items);
        [from, trail] = [read.next, read.trail];
        if (read.done && !read.sealed) break;
        if (read.done) [place, from] = [{ ...place, part: place.part + 1 }, 0];
        else if (this.#furtherReads-- <= 0) return { events, isWhole: false };
      }
      return { events, isWhole: true };
    });
  }
}

function understood(event: LoggedEvent): LoggedEvent {
  return readEvent(event).event;
}

function positionOf({ log, index }: Pick<LoggedEvent, "log" | "index">): Position {
  return { ...placeOf(log), index };
}

/** Within one shard. */
function isBefore(a: Position, b: Position): boolean {
  return (a.part - b.part || a.index - b.index) < 0;
}

function once<Key, Value>(made: Map<Key, Value>, key: Key, make: () => Value): Value {
  if (!made.has(key)) made.set(key, make());
  return made.get(key) as Value;
}
