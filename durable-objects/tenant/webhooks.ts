/** A tenant's webhooks. They are part of the head, so that a callback is checked as a key is. */
import type { Person } from "../../schemas/grants.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import type { WebhookEvent } from "../../schemas/webhooks.ts";
import { randomHex } from "../random.ts";
import type { Change } from "./change.ts";
import type { Head, TenantState } from "./head.ts";

export const NO_WEBHOOK = refusal("not_found", "No webhook has this id.");

/** A webhook with no secret in the clear. `baseUrl` is the service's own, as the request that made the webhook had it. */
export type WebhookClaim = { readonly url: string; readonly baseUrl: string } & (
  | { readonly kind: "standard"; readonly groups?: string[] | undefined; readonly events?: WebhookEvent[] | undefined }
  | { readonly kind: "slack"; readonly approvers: Record<string, Person>; readonly sealed: string }
);

/** `revision` is the one that made it. Its callback's address names that, so it works at once everywhere. */
export type WebhookRecord = WebhookClaim & {
  readonly id: string;
  readonly revision: number;
  readonly created_at: string;
};

/** What the inbox needs of the head. */
export type Roster = Pick<Head, "tenant" | "revision" | "approvalUrl" | "signing" | "webhooks">;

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
