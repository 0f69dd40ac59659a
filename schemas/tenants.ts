import * as v from "valibot";
import { described, fieldCheck, list, nonEmptyList, optional, text } from "./fields.ts";
import { KeyID, TenantID } from "./ids.ts";
import { duration, Name, PositiveInteger, PublicKey, Timestamp, wholeNumber } from "./primitives.ts";
import { Scope } from "./scope.ts";

export const NewTenant = v.strictObject({
  id: TenantID,
  lease: optional(
    duration("lease_seconds"),
    "How long a tenant-wide change may take to take effect everywhere. 10s, if absent.",
  ),
  jurisdiction: optional(v.picklist(["eu", "fedramp"]), "Where Cloudflare keeps the tenant's ledgers and audit log."),
  audit_shards: optional(
    wholeNumber("audit_shards"),
    "How many logs take the tenant's events side by side. 1, if absent.",
  ),
  approval_url: optional(
    v.pipe(
      text("message_length"),
      v.regex(/^https?:\/\/[^\s/]+\S*\{id\}\S*$/, "must be an http or https URL that holds {id}"),
    ),
    "The application's own page for a challenge, with `{id}` for the challenge's id.",
  ),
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

const effective_at = described(Timestamp, "From this time on, the change is in effect everywhere.");

export const RevokedKey = v.strictObject({ id: KeyID, effective_at });
export type RevokedKey = v.InferOutput<typeof RevokedKey>;

export const Freeze = v.strictObject({ frozen: v.boolean() });
export const FreezeState = v.strictObject({ ...Freeze.entries, effective_at });
export type FreezeState = v.InferOutput<typeof FreezeState>;

export const Rotation = v.strictObject({ generation: PositiveInteger, kid: v.string(), effective_at });
export type Rotation = v.InferOutput<typeof Rotation>;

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
