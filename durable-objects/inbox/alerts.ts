/** Queues alerts, once for each episode, and finds those that show in the logs or in the inbox itself. */

import type { Alert } from "../../schemas/alerts.ts";
import type { LoggedEvent } from "../../schemas/audit.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { isFeed } from "../../schemas/webhooks.ts";
import { counted } from "../../src/core/counted.ts";
import { shortDigest } from "../../src/core/digest.ts";
import { alertsOf, type RaisedAlert, wantsAlerts } from "../contract.ts";
import { alertMessage, enqueue, wasTold } from "./deliveries.ts";
import type { Endpoint } from "./endpoints.ts";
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

/** A spike is over once the rate has stayed below the threshold for this long. Denials are counted as far back. */
const CALM_SECONDS = 300;
/** A feed that has not caught up for this long is a backlog. */
const FEED_BACKLOG_MS = 15 * 60_000;

export function raiseAlerts(
  sql: SqlStorage,
  endpoints: readonly Endpoint[],
  alerts: readonly RaisedAlert[],
  now: number,
): void {
  for (const { alert, episode, quietMs } of alerts) {
    const topic = `${alert.kind} ${episode}`;
    const untold = endpoints.filter(
      (each) => wantsAlerts(each) && !wasTold(sql, each.id, topic, Math.max(0, now - quietMs)),
    );
    enqueue(sql, untold, alertMessage(alert, topic, now), now);
  }
}

interface WatchProgress extends Progress {
  /** How many calls were denied in each of the latest seconds that had any. */
  readonly denials?: readonly (readonly [second: number, count: number])[];
  /** The last second at which the denials of a minute reached the threshold. */
  readonly spikeAt?: number | undefined;
  /** The feeds whose backlog this endpoint has been told of, and that have not caught up since. */
  readonly lateFeeds?: readonly string[];
}

/** Counts denials by their own times, since events reach the logs late and out of order. */
function findSpikes({ tenant, alerts, created_at }: Endpoint, progress: WatchProgress, events: readonly LoggedEvent[]) {
  const { denials_per_minute: threshold } = alertsOf({ alerts });
  const counts = new Map(progress.denials);
  for (const { time } of events.filter(({ time }) => time >= created_at)) {
    const second = Math.floor(Date.parse(time) / 1000);
    counts.set(second, (counts.get(second) ?? 0) + 1);
  }
  const seconds = [...counts].sort(([a], [b]) => a - b);

  const spikes: Alert[] = [];
  let { spikeAt } = progress;
  for (const [at, [second]] of seconds.entries()) {
    const minute = seconds.slice(Math.max(0, at - 59), at + 1).filter(([each]) => each > second - 60);
    const denials = minute.reduce((sum, [, count]) => sum + count, 0);
    if (denials < threshold) continue;
    if (spikeAt === undefined || second > spikeAt + CALM_SECONDS) {
      const message = `${counted(denials, "call")} got a denial within a minute. The threshold is ${threshold}.`;
      spikes.push({ kind: "denials", tenant, message, denials, time: timestamp((second + 1) * 1000) });
    }
    spikeAt = Math.max(second, spikeAt ?? 0);
  }
  const newest = seconds.at(-1)?.[0] ?? 0;
  return { spikes, spikeAt, denials: seconds.filter(([second]) => second > newest - CALM_SECONDS) };
}

function forkAlert(tenant: string, { log, index, target: chain = "", subject }: LoggedEvent): RaisedAlert {
  const message = `A chain forked at entry ${index} of log ${log}. Its object was restored, or its history was changed.`;
  const alert = { kind: "fork", tenant, message, log, index, chain, subject } as const;
  return { alert, episode: shortDigest(chain), quietMs: Infinity };
}

export class AlertWatch extends Follower<WatchProgress> {
  protected readonly field = "watch";
  protected readonly serves = wantsAlerts;

  override dispatch(active: readonly Endpoint[], now: number): number[] {
    const lateAt = (feed: Endpoint) => (behindSince(progressOf(feed, "feed")) ?? Infinity) + FEED_BACKLOG_MS;
    const [watchers, feeds] = [active.filter(wantsAlerts), active.filter(isFeed)];
    const late = feeds.filter((feed) => lateAt(feed) <= now);
    const current = active.map((each) => (wantsAlerts(each) ? this.#tellOfLateFeeds(each, late, now) : each));
    const deadlines = watchers.length > 0 ? feeds.map(lateAt).filter((time) => time > now) : [];
    return [...super.dispatch(current, now), ...deadlines];
  }

  /** Answers with the endpoint as it then is. */
  #tellOfLateFeeds(watcher: Endpoint, late: readonly Endpoint[], now: number): Endpoint {
    const progress = progressOf<WatchProgress>(watcher, this.field);
    const { lateFeeds: told = [] } = progress;
    const untold = late.filter(({ id }) => !told.includes(id));
    if (untold.length === 0 && late.length === told.length) return watcher;

    const alerts = untold.map((feed): RaisedAlert => {
      const since = timestamp(behindSince(progressOf(feed, "feed")) ?? now);
      const message = `The feed ${feed.id} has been behind the audit log since ${since}.`;
      return {
        alert: { kind: "backlog", tenant: feed.tenant, message, since, webhook: feed.id },
        episode: feed.id,
        quietMs: 0,
      };
    });
    const watch = { ...progress, lateFeeds: late.map(({ id }) => id) };
    this.storage.transactionSync(() => {
      raiseAlerts(this.storage.sql, [watcher], alerts, now);
      this.store(watcher, watch);
    });
    return { ...watcher, progress: { ...watcher.progress, watch } };
  }

  /** The log finds both kinds of event by its postings, and reads little else. */
  protected async take({ search }: Reading, _: WatchProgress, count: number) {
    const found = await Promise.all(
      (["call.deny", "chain.forked"] as const).map((type) => search({ ...shareOf(count), type })),
    );
    const next = Math.min(...found.map((each) => each.next));
    const items = found.flatMap((each) => each.items).filter(({ index }) => index < next);
    return { items: items.sort((a, b) => a.index - b.index), next };
  }

  protected async handle(_: Endpoint, __: WatchProgress, pieces: Piece[]): Promise<Commit<WatchProgress>> {
    const ofType = (type: string) => pieces.flatMap(({ items }) => items).filter((event) => event.type === type);
    return (watcher, progress, now) => {
      const { spikes, ...counts } = findSpikes(watcher, progress, ofType("call.deny"));
      const alerts = [
        ...spikes.map((alert) => ({ alert, episode: shortDigest(JSON.stringify(alert)), quietMs: Infinity })),
        ...ofType("chain.forked").map((event) => forkAlert(watcher.tenant, event)),
      ];
      raiseAlerts(this.storage.sql, [watcher], alerts, now);
      return { progress: { ...progress, ...counts }, moves: true };
    };
  }
}
