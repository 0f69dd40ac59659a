/** The part of the contract about webhooks that follow the audit log: feeds, and those that want alerts. */
import type { Alert } from "../../schemas/alerts.ts";
import type { FeedStatus, WebhookEvent } from "../../schemas/webhooks.ts";
import type { LogPlace } from "../../src/core/audit/logs.ts";
import type { Home } from "./home.ts";

/** The next entry to read in a shard. */
export interface Position {
  readonly part: number;
  readonly index: number;
}

/** A webhook may follow the logs twice: for its feed, and to watch for alerts. */
export type FollowerName = "feed" | "watch";

/** What a webhook is sent. The rest is in its record, since an inbox of any version copies that whole. */
export interface Subscription {
  readonly events?: WebhookEvent[] | undefined;
  /** Present if it follows the logs. */
  readonly home?: Home | undefined;
  /** Where its feed and its alerts start, for each shard. At the beginning, if absent. */
  readonly starts?: { readonly [Name in FollowerName]?: readonly Position[] | undefined } | undefined;
}

export function wantsAlerts({ events }: Subscription): boolean {
  return events?.includes("alert") ?? false;
}

/** `positions` has an item for each shard. */
export type FeedReport = Omit<FeedStatus, "behind"> & { readonly positions: readonly Position[] };

/** The first index of a log that lies ahead of these positions, unless they are past the whole log. */
export function aheadIn(positions: readonly Position[], { shard, part }: LogPlace): number | undefined {
  const position = positions[shard];
  if (!position || position.part > part) return undefined;
  return position.part === part ? position.index : 0;
}

/** An alert to queue. A webhook is sent at most one alert about the same `episode` in `quietMs`. */
export interface RaisedAlert {
  readonly alert: Alert;
  /** It is kept in the delivery log, so it must name no subject. */
  readonly episode: string;
  readonly quietMs: number;
}
