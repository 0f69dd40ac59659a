/** The queue of messages to webhooks. A row loses its body when it ends, and is then a line of the delivery log. */

import type { Alert } from "../../schemas/alerts.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { CheckpointNews } from "../../schemas/logs.ts";
import { timestamp } from "../../schemas/primitives.ts";
import type { Delivery, DeliveryPage, WebhookEvent } from "../../schemas/webhooks.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import type { Attempt } from "../../src/platform/outbound.ts";
import { slackQuestion } from "../../src/platform/slack-message.ts";
import { first, scalar } from "../storage/sql.ts";
import { disable, type Endpoint, failingSince, noteHealth, pause, wants } from "./endpoints.ts";
import type { ChallengeNews } from "./listing.ts";

const FIRST_WAIT_MS = 1000;
const STEADY_WAIT_MS = 30_000;
const SWEEP_ROWS = 1000;

/** Slack's reasons for a webhook that was removed or revoked, or whose workspace or channel was. They come with 400 to 404. */
const GONE_FROM_SLACK = "no_service no_active_hooks invalid_token no_team team_disabled channel_not_found".split(" ");

const COLUMNS = "webhook, number, type, topic, created_at, status, attempts, last_attempt, due_at";

type Key = { webhook: string; number: number };

export type Queued = Key & {
  type: WebhookEvent;
  topic: string;
  created_at: number;
  status: Delivery["status"];
  attempts: number;
  last_attempt: string | null;
  due_at: number | null;
};

/** Something to tell the endpoints that want it. */
export interface Message {
  readonly type: WebhookEvent;
  /** The challenge, log or episode that it is about. */
  readonly topic: string;
  /** When it is given up. */
  readonly endsAt: number;
  readonly bodyFor: (endpoint: Endpoint) => string;
}

/** The same on every attempt, and for no other message. */
export function messageId({ webhook, number, type, topic }: Queued): string {
  const name = type.startsWith("challenge.") ? topic.slice(4) : number;
  return `msg_${webhook.slice(4)}_${name}_${type.split(".").at(-1)}`;
}

/** Queues a message for each endpoint that wants it. It replaces any about the same challenge or log that has not gone out. */
export function enqueue(sql: SqlStorage, endpoints: readonly Endpoint[], message: Message, now: number): void {
  const { type, topic, endsAt } = message;
  if (type !== "alert") endWhere(sql, "topic = ?", topic, "superseded", now);

  for (const endpoint of endpoints.filter((each) => wants(each, type))) {
    const [webhook, body] = [endpoint.id, message.bodyFor(endpoint)];
    const { number, queued } = sql
      .exec<{ number: number; queued: number }>(
        `UPDATE endpoints SET last_number = last_number + 1, queued = queued + octet_length(?) WHERE id = ?
         RETURNING last_number AS number, queued`,
        body,
        webhook,
      )
      .one();
    const values = [webhook, number, type, topic, now, endsAt, now, body];
    sql.exec(
      `INSERT INTO deliveries (webhook, number, type, topic, created_at, ends_at, status, attempts, last_attempt, due_at, body)
     VALUES (?, ?, ?, ?, ?, ?, 'pending', 0, NULL, ?, ?)`,
      ...values,
    );
    if (queued > LIMITS.webhook_queue_bytes) end(sql, { webhook, number }, "dropped", now);
    forget(sql, { webhook, number: number - LIMITS.webhook_deliveries });
  }
}

/** Whether an endpoint's log has a message about a topic from after a time. */
export function wasTold(sql: SqlStorage, webhook: string, topic: string, since: number): boolean {
  const query =
    "SELECT 1 FROM deliveries WHERE webhook = ? AND topic = ? AND created_at > ? ORDER BY number DESC LIMIT 1";
  return first(sql, query, webhook, topic, since) !== undefined;
}

/** An endpoint's deliveries that are due, those that have waited longest first. */
export function dueFor(sql: SqlStorage, webhook: string, now: number, limit: number): Queued[] {
  const query = `SELECT ${COLUMNS} FROM deliveries WHERE webhook = ?1 AND due_at <= ?2 AND ends_at > ?2 ORDER BY due_at LIMIT ?3`;
  return sql.exec<Queued>(query, webhook, now, limit).toArray();
}

export function nextDueFor(sql: SqlStorage, webhook: string): number | undefined {
  const query = "SELECT min(due_at) FROM deliveries WHERE webhook = ? AND due_at IS NOT NULL";
  return scalar<number | null>(sql, query, webhook) ?? undefined;
}

export function bodyOf(sql: SqlStorage, { webhook, number }: Key): string {
  return scalar<string>(sql, "SELECT body FROM deliveries WHERE webhook = ? AND number = ?", webhook, number);
}

/** Records an attempt. Its delivery may have been superseded or deleted meanwhile, and is then not tried again. */
export function recordAttempt(
  sql: SqlStorage,
  delivery: Queued,
  { retryAfterMs, ...result }: Attempt,
  now: number,
): void {
  const { webhook, number } = delivery;
  sql.exec(
    `UPDATE deliveries SET attempts = attempts + 1, last_attempt = ?, due_at = iif(due_at IS NULL, NULL, ?)
     WHERE webhook = ? AND number = ?`,
    JSON.stringify({ time: timestamp(now), ...result }),
    now + Math.max(backoffMs(delivery.attempts, now - delivery.created_at), retryAfterMs ?? 0),
    webhook,
    number,
  );

  const { status = 0, reason = "" } = result;
  const isDelivered = isSuccess(result);
  noteHealth(sql, webhook, isDelivered, now);
  if (isDelivered) {
    end(sql, delivery, "delivered", now);
  } else if (status === 410 || (status < 500 && GONE_FROM_SLACK.includes(reason))) {
    giveUpOn(sql, webhook, now);
  } else if (retryAfterMs !== undefined || [429, 502, 504].includes(status)) {
    pause(sql, webhook, now + (retryAfterMs ?? FIRST_WAIT_MS));
  }
}

export function isSuccess({ status = 0 }: Attempt): boolean {
  return status >= 200 && status < 300;
}

/** For an endpoint that has said that it is gone. */
export function giveUpOn(sql: SqlStorage, webhook: string, now: number): void {
  disable(sql, webhook);
  endWhere(sql, "webhook = ?", webhook, "failed", now);
}

/** Doubles up to a steady wait, so that someone is asked soon after an endpoint is back. An old message waits a tenth of its age. */
export function backoffMs(attempts: number, ageMs = 0): number {
  const wait = Math.min(FIRST_WAIT_MS * 2 ** attempts, Math.max(STEADY_WAIT_MS, ageMs / 10));
  return Math.round(wait * (1 - Math.random() / 4));
}

/** Gives up the messages about a subject, but for those about a challenge that is pending: the subject has come back. */
export function dropMessagesAbout(sql: SqlStorage, subject: string, address: string, now: number): void {
  const isOver = "topic NOT IN (SELECT id FROM challenges WHERE record IS NOT NULL)";
  endWhere(sql, `topic GLOB ? AND ${isOver}`, `chl_${address}*`, "dropped", now);
  endWhere(sql, "type = 'alert' AND body ->> '$.data.subject' = ?", subject, "dropped", now);
}

function endWhere(sql: SqlStorage, condition: string, value: string, status: Delivery["status"], now: number): void {
  const pending = sql.exec<Key>(
    `SELECT webhook, number FROM deliveries WHERE ${condition} AND due_at IS NOT NULL`,
    value,
  );
  for (const key of pending.toArray()) end(sql, key, status, now);
}

function end(sql: SqlStorage, key: Key, status: Delivery["status"], now: number): void {
  release(sql, key);
  sql.exec(
    "UPDATE deliveries SET status = ?, ends_at = ?, due_at = NULL, body = NULL WHERE webhook = ? AND number = ?",
    status,
    now + LIMITS.delivery_log_seconds * 1000,
    key.webhook,
    key.number,
  );
}

function forget(sql: SqlStorage, key: Key): void {
  release(sql, key);
  sql.exec("DELETE FROM deliveries WHERE webhook = ? AND number = ?", key.webhook, key.number);
}

/** Gives the room that a body takes back to its endpoint's queue. */
function release(sql: SqlStorage, { webhook, number }: Key): void {
  const query = "SELECT octet_length(body) AS bytes FROM deliveries WHERE webhook = ? AND number = ?";
  const bytes = first<{ bytes: number | null }>(sql, query, webhook, number)?.bytes;
  if (bytes) sql.exec("UPDATE endpoints SET queued = queued - ? WHERE id = ?", bytes, webhook);
}

/** Gives up on what is too old to send, and forgets what is too old to show. */
export function sweepDeliveries(sql: SqlStorage, now: number): void {
  const over = sql.exec<Queued>(`SELECT ${COLUMNS} FROM deliveries WHERE ends_at <= ? LIMIT ?`, now, SWEEP_ROWS);
  for (const row of over.toArray()) {
    if (row.status === "pending") end(sql, row, "failed", now);
    else forget(sql, row);
  }
}

export function nextDeliverySweep(sql: SqlStorage): number | undefined {
  return scalar<number | null>(sql, "SELECT min(ends_at) FROM deliveries") ?? undefined;
}

/** A page of the log, newest first. */
export function listDeliveries(sql: SqlStorage, webhook: string, before: number, limit: number): DeliveryPage {
  const query = `SELECT ${COLUMNS} FROM deliveries WHERE webhook = ? AND number < ? ORDER BY number DESC LIMIT ?`;
  const rows = sql.exec<Queued>(query, webhook, before, limit + 1).toArray();
  const items = rows.slice(0, limit).map((row) => ({
    id: messageId(row),
    type: row.type,
    ...aboutOf(row),
    status: row.status,
    attempts: row.attempts,
    last_attempt: row.last_attempt === null ? undefined : JSON.parse(row.last_attempt),
    next_attempt_at: row.due_at === null ? undefined : timestamp(row.due_at),
    created_at: timestamp(row.created_at),
  }));
  const cursor = rows.length > limit ? String(rows[limit - 1]?.number) : undefined;
  return { items, cursor, failing_since: failingSince(sql, webhook) };
}

function aboutOf({ type, topic }: Queued): Pick<Delivery, "alert" | "log" | "challenge_id"> {
  if (type === "alert") return { alert: topic.split(" ")[0] };
  return type === "audit.checkpoint" ? { log: topic } : { challenge_id: topic as ChallengeID };
}

// What webhooks are sent, and for how long it is tried.

const CLOSED_TRIED_MS = 3_600_000;
/** No successor makes up for an alert, or for a sealed log's last checkpoint, so an endpoint gets days to come back. */
const LONG_TRIED_MS = 72 * 3_600_000;

export function challengeMessage(type: ChallengeNews, challenge: Challenge, now: number): Message {
  return {
    type,
    topic: challenge.id,
    endsAt: type === "challenge.opened" ? Date.parse(challenge.expires_at) : now + CLOSED_TRIED_MS,
    bodyFor({ kind, link }) {
      const url = link.replaceAll("{id}", challenge.id);
      if (kind === "slack") return writeJson(slackQuestion(challenge, url));
      return writeJson({ type, timestamp: timestamp(now), data: { ...challenge, url } });
    },
  };
}

export function checkpointMessage(data: CheckpointNews, now: number): Message {
  const type = "audit.checkpoint";
  const body = writeJson({ type, timestamp: timestamp(now), data });
  return { type, topic: data.id, endsAt: now + LONG_TRIED_MS, bodyFor: () => body };
}

/**
 * An alert for Slack is stored in the same form, and worded when it is sent, so that no stored text names a subject.
 */
export function alertMessage(data: Alert, topic: string, now: number): Message {
  const type = "alert";
  const body = writeJson({ type, timestamp: timestamp(now), data });
  return { type, topic, endsAt: now + LONG_TRIED_MS, bodyFor: () => body };
}
