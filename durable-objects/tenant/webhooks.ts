/** A tenant's webhooks. They are part of the head, so that a callback is checked as a key is. */

import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal } from "../../schemas/problems.ts";
import { randomHex } from "../../src/platform/random.ts";
import type { TenantState, WebhookClaim, WebhookRecord } from "../contract.ts";
import { NO_WEBHOOK } from "../contract.ts";
import type { Change } from "./change.ts";

export function readWebhooks(sql: SqlStorage): WebhookRecord[] {
  const rows = sql.exec<{ record: string }>("SELECT record FROM webhooks ORDER BY rowid");
  return Array.from(rows, ({ record }) => JSON.parse(record));
}

export function createWebhook(
  { sql, now, record, head }: Change,
  claim: WebhookClaim,
): { webhook: WebhookRecord; update: Pick<TenantState, "hadWebhooks"> } | Refusal {
  if (head.webhooks.length >= LIMITS.webhooks) return overLimit("too_many", "The number of webhooks", "webhooks");
  const webhook: WebhookRecord = {
    ...claim,
    id: `whk_${randomHex(20)}`,
    revision: head.revision + 1,
    created_at: timestamp(now),
  };
  sql.exec("INSERT INTO webhooks (id, record) VALUES (?, ?)", webhook.id, JSON.stringify(webhook));
  record({ type: "webhook.created", target: webhook.id });
  return { webhook, update: { hadWebhooks: true } };
}

export function deleteWebhook({ sql, record, head }: Change, id: string): { id: string } | Refusal {
  if (!head.webhooks.some((webhook) => webhook.id === id)) return NO_WEBHOOK;
  sql.exec("DELETE FROM webhooks WHERE id = ?", id);
  record({ type: "webhook.deleted", target: id });
  return { id };
}
