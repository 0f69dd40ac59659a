import type { Grant } from "../../schemas/grants.ts";
import type { SessionID } from "../../schemas/ids.ts";
import { aboutGrant } from "../../src/core/approval/grants.ts";
import { RESTORED } from "../../src/core/state/consume.ts";
import { cancelApproved, cancelChallengesOf } from "./challenges.ts";
import { markClosed } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";
import { voidReservations } from "./view.ts";

/**
 * Ends all that the ledger may have spent in a history that it has lost. An authorization, a delegation and a session's
 * grant need their session to be open. A second run finds nothing to do.
 */
export function voidAfterRestore(tx: Transaction): void {
  const { sql, now } = tx;
  voidReservations(tx, RESTORED, "TRUE");
  cancelApproved(tx);

  const counted = sql.exec<{ record: string }>("DELETE FROM grants WHERE record ->> 'uses' > 0 RETURNING record");
  for (const { record } of counted.toArray()) {
    tx.record({ type: "standing_grant.revoked", ...aboutGrant(JSON.parse(record) as Grant), approver: undefined });
  }

  const open = sql.exec<{ id: SessionID }>("SELECT id FROM sessions WHERE NOT closed AND expires_at > ?", now);
  for (const { id } of open.toArray()) {
    cancelChallengesOf(tx, id);
    markClosed(tx, id);
  }
}
