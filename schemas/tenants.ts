import * as v from "valibot";
import { described, fieldCheck, list, nonEmptyList, optional, text } from "./fields.ts";
import { KeyID, TenantID } from "./ids.ts";
import { duration, EffectiveAt, Name, PositiveInteger, PublicKey, Timestamp, wholeNumber } from "./primitives.ts";
import { Scope } from "./scope.ts";
import { WebhookID } from "./webhooks.ts";

const Lease = duration("lease_seconds");
const LEASE = "How long a tenant-wide change may take to take effect everywhere.";

const ApprovalUrl = v.pipe(
  text("message_length"),
  v.regex(/^https?:\/\/[^\s/]+\S*\{id\}\S*$/, "must be an http or https URL that holds {id}"),
);
const APPROVAL_URL = "The application's own page for a challenge, with `{id}` for the challenge's id.";

export const NewTenant = v.strictObject({
  id: TenantID,
  lease: optional(Lease, `${LEASE} 10s, if absent.`),
  jurisdiction: optional(v.picklist(["eu", "fedramp"]), "Where Cloudflare keeps the tenant's ledgers and audit log."),
  audit_shards: optional(
    wholeNumber("audit_shards"),
    "How many logs take the tenant's events side by side. 1, if absent.",
  ),
  approval_url: optional(ApprovalUrl, APPROVAL_URL),
});
export type NewTenant = v.InferOutput<typeof NewTenant>;

export const CreatedTenant = v.strictObject({
  id: TenantID,
  admin_key: described(v.string(), "Shown once."),
  warnings: v.optional(v.array(v.string())),
});
export type CreatedTenant = v.InferOutput<typeof CreatedTenant>;

export const Tenant = v.strictObject({ id: TenantID, created_at: Timestamp });
export type Tenant = v.InferOutput<typeof Tenant>;

const Retention = duration("retention_seconds");
const RETENTION = "How long the audit log keeps the body of an event.";

/** The thresholds of the alerts that webhooks may ask for. */
export const Alerts = v.strictObject({
  denials_per_minute: described(PositiveInteger, "This many denials within a minute are a spike."),
  budget_percent: described(
    v.pipe(PositiveInteger, v.maxValue(100, "must be at most 100")),
    "A counter that reaches this share of a rule's bound is near its cap.",
  ),
});
export type Alerts = v.InferOutput<typeof Alerts>;

export const Settings = v.strictObject({
  lease: described(Lease, LEASE),
  approval_url: optional(ApprovalUrl, APPROVAL_URL),
  audit_retention: optional(Retention, `${RETENTION} For ever, if absent.`),
  alerts: Alerts,
});
export type Settings = v.InferOutput<typeof Settings>;

/** What is absent stays as it is, and null puts the default back. */
export const SettingsChange = v.strictObject({
  lease: optional(v.nullable(Lease), LEASE),
  approval_url: optional(v.nullable(ApprovalUrl), APPROVAL_URL),
  audit_retention: optional(v.nullable(Retention), RETENTION),
  alerts: v.optional(v.nullable(v.partial(Alerts))),
});
export type SettingsChange = v.InferOutput<typeof SettingsChange>;

export const ChangedSettings = v.strictObject({
  ...Settings.entries,
  effective_at: EffectiveAt,
  warnings: v.optional(v.array(v.string())),
});
export type ChangedSettings = v.InferOutput<typeof ChangedSettings>;

export const Role = v.picklist(["admin", "host", "executor", "approver", "relay", "auditor", "records"]);
export type Role = v.InferOutput<typeof Role>;

const keyFields = {
  name: Name,
  roles: nonEmptyList(Role),
  principal: optional(Name, "The person that an approver key answers as."),
  groups: optional(list(Name, "groups"), "An approver's groups, or those that a relay may vouch for."),
  public_key: optional(PublicKey, "The key with which an approver signs."),
  ceiling: optional(Scope, "The most that any call made through this key may do."),
  subject: optional(Name, "The only subject for whom a host or executor key may act."),
};

const hasAny = ({ roles }: { roles: Role[] }, ...wanted: Role[]) => roles.some((role) => wanted.includes(role));
const runsCalls = (key: { roles: Role[] }) => hasAny(key, "host", "executor");

export const NewKey = v.pipe(
  v.strictObject({
    ...keyFields,
    ttl: optional(duration("key_seconds"), "It is then as if revoked. Never, if absent."),
  }),
  fieldCheck(
    "roles",
    "cannot join host or executor with admin, approver or relay: no key may both propose and approve",
    (key) => !(runsCalls(key) && hasAny(key, "admin", "approver", "relay")),
  ),
  fieldCheck(
    "principal",
    "is required for an approver key",
    (key) => key.principal !== undefined || !hasAny(key, "approver"),
  ),
  fieldCheck("ceiling", "applies only to a host or executor key", (key) => key.ceiling === undefined || runsCalls(key)),
  fieldCheck(
    "subject",
    "applies only to a key whose roles are host or executor, and no other",
    (key) => key.subject === undefined || key.roles.every((role) => role === "host" || role === "executor"),
  ),
  fieldCheck(
    "public_key",
    "applies only to an approver key",
    (key) => key.public_key === undefined || hasAny(key, "approver"),
  ),
);
export type NewKey = v.InferOutput<typeof NewKey>;

/** Whether the key has a bound that the first version does not know. */
export function isBounded({ ttl, subject }: NewKey): boolean {
  return ttl !== undefined || subject !== undefined;
}

export const Key = v.strictObject({
  id: KeyID,
  ...keyFields,
  created_at: Timestamp,
  expires_at: v.optional(Timestamp),
});
export type Key = v.InferOutput<typeof Key>;

export const CreatedKey = v.strictObject({
  ...Key.entries,
  key: described(v.string(), "The credential. Shown once."),
  warnings: optional(v.array(v.string()), "What was asked for, and has no effect on this key."),
});
export type CreatedKey = v.InferOutput<typeof CreatedKey>;

export const RevokedKey = v.strictObject({ id: KeyID, effective_at: EffectiveAt });
export type RevokedKey = v.InferOutput<typeof RevokedKey>;

export const Freeze = v.strictObject({ frozen: v.boolean() });
export const FreezeState = v.strictObject({ ...Freeze.entries, effective_at: EffectiveAt });
export type FreezeState = v.InferOutput<typeof FreezeState>;

export const Rotation = v.strictObject({ generation: PositiveInteger, kid: v.string(), effective_at: EffectiveAt });
export type Rotation = v.InferOutput<typeof Rotation>;

export const SecretStatus = v.strictObject({
  id: TenantID,
  under: described(
    v.picklist(["current", "previous", "unknown"]),
    "The master secret that the tenant needs. With `previous` it has yet to be moved, and with `unknown` it is not served.",
  ),
  rotating: described(v.boolean(), "Whether `PREVIOUS_MASTER_SECRET` is set."),
});
export type SecretStatus = v.InferOutput<typeof SecretStatus>;

export const MovedTenant = v.strictObject({
  id: TenantID,
  moved: described(v.boolean(), "False if there was nothing left to move."),
  verifier_key: described(v.string(), "The key that the tenant's auditors are to trust from now on."),
});
export type MovedTenant = v.InferOutput<typeof MovedTenant>;

export const ReissuedWebhook = v.strictObject({
  id: WebhookID,
  callback_url: optional(v.string(), "Absent if it takes no answers."),
  secret: optional(v.string(), "A standard webhook's. Slack's own signing secret stays as it is."),
});
export type ReissuedWebhook = v.InferOutput<typeof ReissuedWebhook>;

export const PublicJwk = v.strictObject({
  kty: v.literal("OKP"),
  crv: v.literal("Ed25519"),
  alg: v.literal("EdDSA"),
  use: v.literal("sig"),
  kid: v.string(),
  x: v.string(),
});
export type PublicJwk = v.InferOutput<typeof PublicJwk>;

export const Jwks = v.strictObject({ keys: v.array(PublicJwk) });
