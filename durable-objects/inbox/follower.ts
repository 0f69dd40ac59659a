/**
 * Following a tenant's logs, for feeds and for alerts. A follower is a cursor for each shard, and holds no event. Its
 * progress is a field of its endpoint's record and not a table, so that an earlier version can still open the inbox.
 */

import type { LoggedEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { Log } from "../../schemas/logs.ts";
import { isRefusal } from "../../schemas/problems.ts";
import { isFeed } from "../../schemas/webhooks.ts";
import { placeOf } from "../../src/core/audit/logs.ts";
import type { Env } from "../../src/platform/env.ts";
import { reportFailure } from "../../src/platform/report.ts";
import {
  type FollowerName,
  type Found,
  type Home,
  logOf,
  type Position,
  type Search,
  type Subscription,
  wantsAlerts,
} from "../contract.ts";
import { activeEndpoints, type Endpoint } from "./endpoints.ts";
import { WATCH_MS } from "./sender.ts";

/** Every shard is read this often even if it says nothing, as after a rollback or a restore. */
const CHECK_MS = 3_600_000;
const RETRY_MS = 5000;
const SHARDS_PER_STEP = 16;

export interface Cursor extends Position {
  /** The last event that was taken from this part, kept to detect that the log was restored. */
  readonly last?: Pick<LoggedEvent, "index" | "hash"> | undefined;
  /** Present while the shard may have more: when the cursor was last at its end. */
  readonly behindSince?: number | undefined;
}

export interface Progress {
  readonly cursors: readonly Cursor[];
  readonly checkedAt: number;
  /** No step starts before this. */
  readonly retryAt?: number | undefined;
}

export function followsLogs(webhook: Subscription): boolean {
  return isFeed(webhook) || wantsAlerts(webhook);
}

/** All that is in `Own` beyond `Progress` must be optional. */
export function progressOf<Own extends Progress>(endpoint: Endpoint, field: FollowerName): Own {
  const { home, starts, created_at } = endpoint;
  const checkedAt = Date.parse(created_at);
  const cursorIn = (shard: number) => ({ part: 0, index: 0, ...starts?.[field]?.[shard], behindSince: checkedAt });
  return (endpoint.progress?.[field] ?? {
    cursors: Array.from({ length: home?.shards ?? 0 }, (_, at) => cursorIn(at)),
    checkedAt,
  }) as Own;
}

/** When every cursor was last at the end of its shard, unless they all are. */
export function behindSince({ cursors }: Progress): number | undefined {
  const times = cursors.flatMap((cursor) => cursor.behindSince ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** One shard, as a step finds it. `cursor` is where to read from. */
export interface Reading {
  readonly shard: number;
  readonly cursor: Cursor;
  readonly log: Log;
  search(search: Omit<Search, "from">): Promise<Found>;
}

/** What a step has made of a shard: the events that it takes, and the index after all that it has dealt with. */
export type Taken = Pick<Found, "items" | "next">;
export type Piece = Taken & { readonly reading: Reading };

/** Records a step, within a transaction. It gives the progress to store, and whether the cursors move past the pieces. */
export type Commit<Own> = (endpoint: Endpoint, progress: Own, now: number) => { progress: Own; moves: boolean };

class LogGone extends Error {
  override readonly name = "LogGone";
}

async function openShard(env: Env, home: Home, shard: number, cursor: Cursor): Promise<Reading> {
  const name = { home, place: { shard, part: cursor.part } };
  const object = logOf(env, home, name.place);
  const find = async (search: Search) => {
    const found = await object.search(name, search);
    if (isRefusal(found)) throw new LogGone();
    return found;
  };
  const log = await object.subscribe(name);
  // The part before this one was restored to before its seal.
  if (isRefusal(log) && cursor.part > 0) return openShard(env, home, shard, { part: cursor.part - 1, index: 0 });
  if (isRefusal(log)) throw new LogGone();

  // Nothing says to where a log was restored, so it is read again from its start. An entry that is dropped proves nothing.
  const { last } = cursor;
  const [held] = last && log.size >= cursor.index ? (await find({ from: last.index, limit: 1, room: 1 })).items : [];
  const wasRestored = log.size < cursor.index || (held?.index === last?.index && held?.hash !== last?.hash);
  const start = wasRestored ? { part: cursor.part, index: 0 } : cursor;
  return { shard, cursor: start, log, search: (search) => find({ ...search, from: start.index }) };
}

/**
 * Takes each of its endpoints through the logs, one step at a time. Nothing is written until a step ends, so a crash
 * has it taken again.
 */
export abstract class Follower<Own extends Progress> {
  protected readonly storage: DurableObjectStorage;
  protected readonly env: Env;
  readonly #onRecorded: () => void;
  /** By endpoint: the shards that have grown since its step began. */
  readonly #underWay = new Map<string, Set<number>>();
  /** By endpoint and shard: when it may next be read. They take turns in this order, and one that failed waits. */
  readonly #turns = new Map<string, number[]>();

  protected abstract readonly field: FollowerName;
  protected abstract readonly serves: (endpoint: Endpoint) => boolean;
  /** Reads one of a step's `count` shards. */
  protected abstract take(reading: Reading, progress: Own, count: number): Promise<Taken>;
  /** Delivers or examines the events that were read. It may shorten the pieces. */
  protected abstract handle(endpoint: Endpoint, progress: Own, pieces: Piece[]): Promise<Commit<Own>>;

  constructor(storage: DurableObjectStorage, env: Env, onRecorded: () => void) {
    this.storage = storage;
    this.env = env;
    this.#onRecorded = onRecorded;
  }

  noteGrowth(endpoints: readonly Endpoint[], log: Log, now: number): void {
    const { shard, part } = placeOf(log.id);
    for (const endpoint of endpoints.filter(this.serves)) {
      this.#underWay.get(endpoint.id)?.add(shard);
      const progress = progressOf<Own>(endpoint, this.field);
      const cursor = progress.cursors[shard];
      const isAtEnd = cursor?.part === part && cursor.index === log.size && !log.sealed;
      if (!cursor || cursor.behindSince !== undefined || isAtEnd) continue;
      this.store(endpoint, { ...progress, cursors: progress.cursors.with(shard, { ...cursor, behindSince: now }) });
    }
  }

  /** Starts the steps that are due. Returns when to look again, for each endpoint. */
  dispatch(active: readonly Endpoint[], now: number): number[] {
    for (const id of this.#turns.keys()) if (!active.some((each) => each.id === id)) this.#turns.delete(id);
    return active.filter(this.serves).map((endpoint) => {
      if (this.#underWay.has(endpoint.id)) return now + WATCH_MS;
      const progress = this.#checked(endpoint, now);
      const turns = this.#turns.get(endpoint.id) ?? [];
      this.#turns.set(endpoint.id, turns);
      const dueAt = (shard: number) => Math.max(turns[shard] ?? 0, progress.retryAt ?? 0);
      const behind = progress.cursors.flatMap((cursor, shard) => (cursor.behindSince === undefined ? [] : shard));
      const due = behind.filter((shard) => dueAt(shard) <= now).sort((a, b) => (turns[a] ?? 0) - (turns[b] ?? 0));
      if (due.length === 0) return Math.min(progress.checkedAt + CHECK_MS, ...behind.map(dueAt));
      void this.#run(endpoint, progress, due.slice(0, SHARDS_PER_STEP), turns);
      return now + WATCH_MS;
    });
  }

  protected store({ id }: Endpoint, progress: Own): void {
    const update = "UPDATE endpoints SET record = json_set(record, ?, json(?)) WHERE id = ?";
    this.storage.sql.exec(update, `$.progress.${this.field}`, JSON.stringify(progress), id);
  }

  /** Runs every `CHECK_MS`, for a subclass to drop the parts of its progress that should expire. */
  protected atCheck(progress: Own): Own {
    return progress;
  }

  #checked(endpoint: Endpoint, now: number): Own {
    const progress = progressOf<Own>(endpoint, this.field);
    if (now < progress.checkedAt + CHECK_MS) return progress;
    const cursors = progress.cursors.map((cursor) => ({ ...cursor, behindSince: cursor.behindSince ?? now }));
    const checked = { ...this.atCheck(progress), cursors, checkedAt: now };
    this.store(endpoint, checked);
    return checked;
  }

  async #run(endpoint: Endpoint, progress: Own, shards: number[], turns: number[]): Promise<void> {
    const [grown, began] = [new Set<number>(), Date.now()];
    const failed = (error: unknown, ...which: number[]) => {
      reportFailure("delivery.failed", error, { webhook: endpoint.id });
      for (const shard of which) turns[shard] = Date.now() + RETRY_MS;
      return [];
    };
    const read = async (shard: number): Promise<Piece> => {
      turns[shard] = began;
      const reading = await openShard(this.env, endpoint.home as Home, shard, progress.cursors[shard] as Cursor);
      return { ...(await this.take(reading, progress, shards.length)), reading };
    };

    this.#underWay.set(endpoint.id, grown);
    try {
      // A log that is down does not hold up the others.
      const found = await Promise.all(shards.map((shard) => read(shard).catch((error) => failed(error, shard))));
      const pieces = found.flat();
      const commit = await this.handle(endpoint, progress, pieces);
      this.storage.transactionSync(() => this.#record(endpoint.id, commit, pieces, { grown, began }));
    } catch (error) {
      failed(error, ...shards);
    }
    this.#underWay.delete(endpoint.id);
    try {
      this.#onRecorded();
    } catch (error) {
      failed(error);
    }
  }

  #record(id: string, commit: Commit<Own>, pieces: Piece[], step: { grown: Set<number>; began: number }): void {
    // The endpoint may have changed during the step, or have been deleted.
    const endpoint = activeEndpoints(this.storage.sql).find((each) => each.id === id);
    if (!endpoint) return;
    const { progress, moves } = commit(endpoint, progressOf<Own>(endpoint, this.field), Date.now());
    const cursors = [...progress.cursors];
    for (const { reading, items, next } of moves ? pieces : []) {
      const { shard, cursor, log } = reading;
      const { behindSince } = cursors[shard] as Cursor;
      const newest = items.at(-1);
      const moved = {
        part: cursor.part,
        index: next,
        last: newest ? { index: newest.index, hash: newest.hash } : cursor.last,
      };
      if (next < log.size) cursors[shard] = { ...moved, behindSince };
      else if (log.sealed) cursors[shard] = { part: cursor.part + 1, index: 0, behindSince };
      else cursors[shard] = { ...moved, behindSince: step.grown.has(shard) ? step.began : undefined };
    }
    this.store(endpoint, { ...progress, cursors });
  }
}

/** One of `count` shards' part of a batch. */
export function shareOf(
  count: number,
  characters: number = LIMITS.feed_batch_characters,
): Pick<Search, "limit" | "room"> {
  return { limit: Math.floor(LIMITS.feed_batch_events / count), room: Math.ceil(characters / count) };
}
