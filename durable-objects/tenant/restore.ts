import { isSignInID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { Restore } from "../../schemas/restore.ts";
import type { TenantState } from "../contract.ts";
import type { Change } from "./changes.ts";
import { queryPeople } from "./people.ts";

/** Ends every sign-in, since any may have been ended in the history that was lost. The one event stands for them all. */
export function recordRestore(
  { sql, now, record }: Change,
  { at, takenAt }: Restore,
): { update: Partial<TenantState> } {
  queryPeople(sql, "DELETE FROM people_sign_ins");
  record({ type: "tenant.restored", taken_at: takenAt });
  // Keys and tokens of the lost history name revisions that are unknown here. The clock exceeds them all.
  return { update: { restoredAt: at, revision: now } };
}

/** Whether a link that ends then was made before the last restore, and so may have been used. A terminal's code went with its sign-in. */
export function isLinkVoid({ restoredAt = 0 }: TenantState, nonce: string, expiresAt: number): boolean {
  return !isSignInID(nonce) && expiresAt - LIMITS.sign_in_link_seconds * 1000 <= restoredAt;
}

/** The same for a key's cookie, which may have signed out. */
export function isCookieVoid({ restoredAt = 0 }: TenantState, expiresAt: number): boolean {
  return expiresAt - LIMITS.sign_in_seconds * 1000 <= restoredAt;
}
