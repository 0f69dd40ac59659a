/** Sends the audit log to the webhooks that want it: one request at a time for each, so that a log's events stay in order. */

import type { LoggedEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { type FeedStatus, isFeed } from "../../schemas/webhooks.ts";
import { placeOf } from "../../src/core/audit/logs.ts";
import { shortDigest } from "../../src/core/digest.ts";
import { aheadIn, type FeedReport } from "../contract.ts";
import { backoffMs, giveUpOn, isSuccess } from "./deliveries.ts";
import { type Endpoint, noteHealth } from "./endpoints.ts";
import {
  behindSince,
  type Commit,
  Follower,
  type Piece,
  type Progress,
  progressOf,
  type Reading,
  shareOf,
} from "./follower.ts";
import { attemptTo } from "./sender.ts";

const TOO_LARGE = 413;
/** Not every receiver says that a batch is too large. After this many failures of any kind, smaller ones are tried. */
const FAILURES_BEFORE_SHRINKING = 3;

interface FeedProgress extends Progress {
  readonly lastAttempt?: FeedStatus["last_attempt"];
  readonly failures?: number | undefined;
  /** How many characters of events the next batch may have. It has one event in any case. */
  readonly room?: number | undefined;
  /** Half of what the receiver last refused as too large. `room` grows back as far as this. */
  readonly ceiling?: number | undefined;
  /** The hash of an event that the receiver refused as too large even alone. */
  readonly abridges?: string | undefined;
}

export function reportOf(feed: Endpoint): FeedReport {
  const progress = progressOf<FeedProgress>(feed, "feed");
  const [behind_since, next_attempt_at] = [behindSince(progress), progress.retryAt].map((time) =>
    time === undefined ? undefined : timestamp(time),
  );
  const positions = progress.cursors.map(({ part, index }) => ({ part, index }));
  return { positions, behind_since, last_attempt: progress.lastAttempt, next_attempt_at };
}

export function undeliveredIn(feeds: readonly Endpoint[], log: string): number | undefined {
  const indexes = feeds.flatMap((feed) => aheadIn(progressOf(feed, "feed").cursors, placeOf(log)) ?? []);
  return indexes.length > 0 ? Math.min(...indexes) : undefined;
}

/** Shortens the pieces to what fits `room`, and answers how many characters they then have. */
function fit(pieces: Piece[], room: number): number {
  let characters = 0;
  for (const [at, piece] of pieces.entries()) {
    const cut = piece.items.findIndex((event) => {
      const { length } = JSON.stringify(event);
      const overflows = characters > 0 && characters + length > room;
      if (!overflows) characters += length;
      return overflows;
    });
    const [items, left] = [piece.items.slice(0, cut), piece.items[cut]];
    if (left) pieces[at] = { ...piece, items, next: left.index };
  }
  return characters;
}

/** An event without its lists, which are all that can be long. The receiver can read the rest from the log. */
function abridged(event: LoggedEvent): LoggedEvent & { abridged: true } {
  const fields = Object.entries(event).filter(([, value]) => value === null || typeof value !== "object");
  return { ...(Object.fromEntries(fields) as LoggedEvent), abridged: true };
}

export class Feeds extends Follower<FeedProgress> {
  protected readonly field = "feed";
  protected readonly serves = isFeed;

  protected take(reading: Reading, { room }: FeedProgress, count: number) {
    return reading.search(shareOf(count, room));
  }

  /** Forgets the size that the receiver refused, since its limit may have been raised. */
  protected override atCheck(progress: FeedProgress): FeedProgress {
    return { ...progress, ceiling: undefined };
  }

  protected async handle(feed: Endpoint, progress: FeedProgress, pieces: Piece[]): Promise<Commit<FeedProgress>> {
    const { room = LIMITS.feed_batch_characters, failures = 0, abridges } = progress;
    const characters = fit(pieces, room);
    const events = pieces.flatMap(({ items }) => items).map((each) => (each.hash === abridges ? abridged(each) : each));
    const [oldest] = events;
    if (!oldest) return (_, stored) => ({ progress: { ...stored, retryAt: undefined }, moves: true });

    // Only the same events have the same id, so a receiver that drops repeats by it loses none.
    const id = `msg_${feed.id.slice(4)}_${shortDigest(events.map(({ hash }) => hash).join())}_events`;
    const { retryAfterMs = 0, ...result } = await attemptTo(this.env, feed, id, () => this.#bodyOf(feed, events));
    return (_, { cursors, checkedAt, ceiling }, now) => {
      const kept = { cursors, checkedAt, ceiling, lastAttempt: { time: timestamp(now), ...result } };
      const failed = (changes: Partial<FeedProgress>) => ({
        progress: { ...kept, room, ...changes },
        moves: false,
      });
      const half = Math.ceil(characters / 2);
      if (result.status === TOO_LARGE && events.length > 1) return failed({ failures, room: half, ceiling: half });
      if (result.status === TOO_LARGE && oldest.hash !== abridges) return failed({ failures, abridges: oldest.hash });

      noteHealth(this.storage.sql, feed.id, isSuccess(result), now);
      if (isSuccess(result))
        return {
          progress: { ...kept, room: Math.min(2 * room, ceiling ?? LIMITS.feed_batch_characters) },
          moves: true,
        };
      if (result.status === 410 && feed.kind === "standard") giveUpOn(this.storage.sql, feed.id, now);
      const retryAt = now + Math.max(backoffMs(failures), retryAfterMs);
      return failed({ failures: failures + 1, retryAt, room: failures + 1 < FAILURES_BEFORE_SHRINKING ? room : half });
    };
  }

  async #bodyOf({ kind, tenant }: Endpoint, events: readonly LoggedEvent[]): Promise<string> {
    if (kind !== "otlp")
      return JSON.stringify({ type: "audit.events", timestamp: timestamp(Date.now()), data: { tenant, events } });
    const { otlpLogs } = await import("../../src/platform/otlp-logs.ts");
    return otlpLogs(this.env.OTEL_SERVICE_NAME || "countersign", tenant, events, Date.now());
  }
}
