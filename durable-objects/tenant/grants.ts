/** Tenant-wide grants. They are part of the head, so they count no uses and are few. */

import type { Grant } from "../../schemas/grants.ts";
import { type GrantID, TENANT_ADDRESS } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, overLimit, type Refusal } from "../../schemas/problems.ts";
import {
  aboutGrant,
  EXPIRED_GRANT_KEPT_MS,
  type GrantClaim,
  hasExpired,
  makeGrant,
  NO_GRANT,
} from "../../src/core/approval/grants.ts";
import { randomHex } from "../../src/platform/random.ts";
import type { Change } from "./change.ts";

export function readGrants(sql: SqlStorage): Grant[] {
  return Array.from(sql.exec<{ record: string }>("SELECT record FROM grants ORDER BY rowid"), ({ record }) =>
    JSON.parse(record),
  );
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
