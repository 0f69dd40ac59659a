import type { Challenge, ChallengePage } from "../../schemas/challenges.ts";
import type { Log } from "../../schemas/logs.ts";
import type { DeliveryPage } from "../../schemas/webhooks.ts";
import type { Responder } from "../../src/core/approval/quorum.ts";
import type { FeedReport, RaisedAlert } from "./feeds.ts";
import type { WebhookSettings } from "./tenant.ts";

/** Who reads the inbox: a person, or a relay for all whom it may vouch for, in which case there is no `id`. */
export type Reader = Omit<Responder, "id"> & { readonly id: string | undefined };

export interface InboxApi {
  notify(challenges: readonly Challenge[]): void;
  passOnCheckpoints(logs: readonly Log[]): Promise<void>;
  list(reader: Reader, after: number, limit: number): ChallengePage;
  noteHolder(address: string): void;
  holders(from: string, limit: number): string[];
  forgetHolders(empty: readonly string[]): void;
  adopt(settings: WebhookSettings): void;
  /** Forgets what it holds of a subject whose ledger closed at `until`. */
  eraseSubject(subject: string, address: string, until: number): void;
  disabledWebhooks(): string[];
  deliveries(webhook: string, before: number, limit: number): DeliveryPage;
  /** Answers whether any webhook still follows the logs. */
  logGrew(log: Log): boolean;
  /** By webhook. */
  feeds(): Record<string, FeedReport>;
  /** The first index of a log that some active feed has yet to deliver. Nothing, if none has any more to do with the log. */
  undelivered(log: string): number | undefined;
  raise(alerts: readonly RaisedAlert[]): void;
}
