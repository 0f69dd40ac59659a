/** The inbox's copy of the tenant's webhooks, so that filing a challenge waits for no other object. */

import { timestamp } from "../../schemas/primitives.ts";
import type { Alerts } from "../../schemas/tenants.ts";
import type { WebhookEvent } from "../../schemas/webhooks.ts";
import { linkTemplate } from "../../src/core/approval/challenge.ts";
import { alertsOf, type FollowerName, type WebhookRecord, type WebhookSettings, wantsAlerts } from "../contract.ts";
import { first, scalar } from "../storage/sql.ts";

export type Endpoint = WebhookRecord & {
  readonly tenant: string;
  readonly secret?: WebhookSettings["secret"];
  /** The address of a challenge's page, with `{id}` for its id. */
  readonly link: string;
  readonly pausedUntil: number;
  /** The thresholds, for a webhook that wants alerts. Absent if an earlier version stored the endpoint. */
  readonly alerts?: Alerts | undefined;
  /** Each follower's progress, once it has taken a step. */
  readonly progress?: { readonly [Name in FollowerName]?: object };
};

/** Takes in the tenant's webhooks, unless a later list came first. A deleted webhook's deliveries go with it. */
export function adopt(sql: SqlStorage, settings: WebhookSettings): void {
  const { tenant, revision, approvalUrl, signing, secret, webhooks } = settings;
  const update = "UPDATE roster SET revision = ?1, generation = ?2 WHERE revision < ?1 RETURNING 1";
  if (!first(sql, update, revision, signing.generation)) return;
  const gone = sql.exec<{ id: string }>(
    "DELETE FROM endpoints WHERE id NOT IN (SELECT value FROM json_each(?)) RETURNING id",
    JSON.stringify(webhooks.map(({ id }) => id)),
  );
  for (const { id } of gone.toArray()) sql.exec("DELETE FROM deliveries WHERE webhook = ?", id);
  for (const webhook of webhooks) {
    const link = linkTemplate(approvalUrl, webhook.baseUrl);
    const alerts = wantsAlerts(webhook) ? alertsOf(settings) : undefined;
    const record = JSON.stringify({ ...webhook, approvers: undefined, tenant, link, secret, alerts });
    sql.exec(
      "INSERT INTO endpoints (id, record) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = json_patch(record, ?2)",
      webhook.id,
      record,
    );
  }
}

export function activeEndpoints(sql: SqlStorage): Endpoint[] {
  const rows = sql.exec<{ record: string; pausedUntil: number }>(
    "SELECT record, paused_until AS pausedUntil FROM endpoints WHERE NOT disabled",
  );
  return Array.from(rows, ({ record, pausedUntil }) => ({ ...JSON.parse(record), pausedUntil }));
}

export function wants(endpoint: Endpoint, type: WebhookEvent): boolean {
  if (endpoint.events) return endpoint.events.includes(type);
  // Slack's incoming webhook cannot change its earlier message, so a close would only be noise in the channel.
  return type === "challenge.opened" || (type === "challenge.closed" && endpoint.kind === "standard");
}

export function signingGeneration(sql: SqlStorage): number {
  return scalar(sql, "SELECT generation FROM roster");
}

export function disabledEndpoints(sql: SqlStorage): string[] {
  return Array.from(sql.exec<{ id: string }>("SELECT id FROM endpoints WHERE disabled"), ({ id }) => id);
}

export function disable(sql: SqlStorage, id: string): void {
  sql.exec("UPDATE endpoints SET disabled = 1 WHERE id = ?", id);
}

export function failingSince(sql: SqlStorage, id: string): string | undefined {
  const query = "SELECT record ->> 'failingSince' AS since FROM endpoints WHERE id = ?";
  return first<{ since: string | null }>(sql, query, id)?.since ?? undefined;
}

/** Notes how an attempt went. Only the first failure of a run, and the success that ends it, write anything. */
export function noteHealth(sql: SqlStorage, id: string, isDelivered: boolean, now: number): void {
  if (isDelivered === (failingSince(sql, id) === undefined)) return;
  const since = isDelivered ? null : timestamp(now);
  sql.exec("UPDATE endpoints SET record = json_set(record, '$.failingSince', ?) WHERE id = ?", since, id);
}

export function pause(sql: SqlStorage, id: string, until: number): void {
  sql.exec("UPDATE endpoints SET paused_until = max(paused_until, ?) WHERE id = ?", until, id);
}
