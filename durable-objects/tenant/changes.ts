import type { Grant } from "../../schemas/grants.ts";
import { type GrantID, TENANT_ADDRESS } from "../../schemas/ids.ts";
import { DEFAULTS, LIMITS } from "../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../schemas/primitives.ts";
import { isRefusal, overLimit, type Refusal } from "../../schemas/problems.ts";
import type { SettingsChange } from "../../schemas/tenants.ts";
import { isFeed } from "../../schemas/webhooks.ts";
import {
  aboutGrant,
  EXPIRED_GRANT_KEPT_MS,
  type GrantClaim,
  hasExpired,
  makeGrant,
  NO_GRANT,
} from "../../src/core/approval/grants.ts";
import { randomHex } from "../../src/platform/random.ts";
import {
  type Head,
  leasesEndAt,
  NO_WEBHOOK,
  type TenantState,
  type WebhookClaim,
  type WebhookRecord,
} from "../contract.ts";
import type { Recorder } from "../storage/journal.ts";
import { first, storedRecords } from "../storage/sql.ts";

/** One transaction on a tenant. An operation that refuses must do so before it writes. */
export interface Change {
  readonly sql: SqlStorage;
  readonly now: number;
  readonly record: Recorder;
  /** The tenant as it stood before. */
  readonly head: Head;
}

export function configure({ now, record, head }: Change, settings: SettingsChange): { update: Partial<TenantState> } {
  const { lease, approval_url: url, audit_retention: retention, alerts } = settings;
  const update: Partial<TenantState> = {
    ...(lease !== undefined && {
      leaseMs: milliseconds(lease ?? DEFAULTS.lease),
      longerLeaseEndsAt: leasesEndAt(head, now),
    }),
    ...(url !== undefined && { approvalUrl: url ?? undefined }),
    ...(retention !== undefined && { retention: retention ?? undefined }),
    ...(alerts !== undefined && { alerts: alerts && { ...head.alerts, ...alerts } }),
  };
  // A URL may hold a token.
  const shown = { lease, approval_url: url && "…", audit_retention: retention, ...(alerts ?? { alerts }) };
  const changed = Object.entries(shown).filter(([, value]) => value !== undefined);
  record({ type: "tenant.configured", settings: changed.map(([name, value]) => `${name}=${value ?? "default"}`) });
  return { update };
}

export function rotateSigningKey({ now, record, head }: Change): { update: Pick<TenantState, "signing"> } | Refusal {
  const { generation } = head.signing;
  const retired = head.signing.retired.filter(({ until }) => now < until);
  if (retired.length + 1 >= LIMITS.signing_keys)
    return overLimit("too_many", "The number of signing keys in use", "signing_keys");
  // A Worker may sign with the old key until its lease ends, and that token lives for its own lifetime more.
  const until = leasesEndAt(head, now) + LIMITS.authorization_seconds * 1000;
  record({ type: "key.rotated", target: String(generation + 1) });
  return { update: { signing: { generation: generation + 1, retired: [{ generation, until }, ...retired] } } };
}

/** Whether the link, the terminal's code or the cookie of a key was still good. It is not afterwards. */
export function spendSignIn(sql: SqlStorage, nonce: string, expiresAt: number, now: number): boolean {
  sql.exec("DELETE FROM sign_ins WHERE expires_at <= ?", now);
  return (
    now < expiresAt &&
    first(sql, "INSERT OR IGNORE INTO sign_ins (expires_at, nonce) VALUES (?, ?) RETURNING 1", expiresAt, nonce) !==
      undefined
  );
}

export function isSignInSpent(sql: SqlStorage, nonce: string, expiresAt: number): boolean {
  return first(sql, "SELECT 1 FROM sign_ins WHERE expires_at = ? AND nonce = ?", expiresAt, nonce) !== undefined;
}

// Tenant-wide grants. They are part of the head, so they count no uses and are few.

export function readGrants(sql: SqlStorage): Grant[] {
  return storedRecords(sql, "SELECT record FROM grants ORDER BY rowid");
}

export function createGrant({ sql, now, record, head }: Change, claim: GrantClaim): { grant: Grant } | Refusal {
  const grant = makeGrant(claim, `grt_${TENANT_ADDRESS}${randomHex(20)}` as GrantID, now);
  if (isRefusal(grant)) return grant;
  // Allow grants are counted apart, so that they cannot stand in the way of a deny.
  const alike = head.grants.filter(({ effect }) => effect === grant.effect);
  const keptMs = alike.length < LIMITS.tenant_grants ? EXPIRED_GRANT_KEPT_MS : 0;
  const lapsed = alike.filter((each) => hasExpired(each, now - keptMs));
  if (alike.length - lapsed.length >= LIMITS.tenant_grants)
    return overLimit("too_many", "The number of tenant-wide grants", "tenant_grants");

  for (const { id } of lapsed) sql.exec("DELETE FROM grants WHERE id = ?", id);
  sql.exec("INSERT INTO grants (id, record) VALUES (?, ?)", grant.id, JSON.stringify(grant));
  record({ type: "standing_grant.created", ...aboutGrant(grant) });
  return { grant };
}

export function revokeGrant({ sql, record, head }: Change, id: GrantID): { grant: Grant } | Refusal {
  const grant = head.grants.find((each) => each.id === id);
  if (!grant) return NO_GRANT;
  sql.exec("DELETE FROM grants WHERE id = ?", id);
  record({ type: "standing_grant.revoked", ...aboutGrant(grant), approver: undefined });
  return { grant };
}

// A tenant's webhooks. They are part of the head, so that a callback is checked as a key is.

export function readWebhooks(sql: SqlStorage): WebhookRecord[] {
  return storedRecords(sql, "SELECT record FROM webhooks ORDER BY rowid");
}

export function createWebhook(
  { sql, now, record, head }: Change,
  claim: WebhookClaim,
): { webhook: WebhookRecord; update: Pick<TenantState, "hadWebhooks"> } | Refusal {
  if (head.webhooks.length >= LIMITS.webhooks) return overLimit("too_many", "The number of webhooks", "webhooks");
  if (isFeed(claim) && head.webhooks.filter(isFeed).length >= LIMITS.feeds)
    return overLimit("too_many", "The number of feeds", "feeds");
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
