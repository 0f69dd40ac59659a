/** Ending what a ledger has given out: in one session, or in all after a restore. */
import type { Grant } from "../../schemas/grants.ts";
import type { SessionID } from "../../schemas/ids.ts";
import { aboutGrant } from "../../src/core/approval/grants.ts";
import { ENDED } from "../../src/core/authorization/validate.ts";
import { RESTORED } from "../../src/core/state/consume.ts";
import { storedRecords } from "../storage/sql.ts";
import { cancelApproved, cancelChallengesOf } from "./challenges.ts";
import { markClosed } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";
import { voidReservations } from "./view.ts";

export function closeSession(tx: Transaction, id: SessionID): void {
  cancelChallengesOf(tx, id);
  voidReservations(tx, ENDED, "session = ?", id);
  markClosed(tx, id);
}

/** After a restore of the ledger or its log, a reservation or an approval that looks unspent may have been spent. */
export function voidUnspent(tx: Transaction): void {
  voidReservations(tx, RESTORED, "TRUE");
  cancelApproved(tx);
}

/**
 * Ends all that the ledger may have spent in a history that it has lost. An authorization, a delegation and a session's
 * grant need their session to be open. A second run finds nothing to do.
 */
export function voidAfterRestore(tx: Transaction): void {
  const { sql, now } = tx;
  voidUnspent(tx);

  const counted = storedRecords<Grant>(sql, "DELETE FROM grants WHERE record ->> 'uses' > 0 RETURNING record");
  for (const grant of counted) {
    tx.record({ type: "standing_grant.revoked", ...aboutGrant(grant), approver: undefined });
  }

  const open = sql.exec<{ id: SessionID }>("SELECT id FROM sessions WHERE NOT closed AND expires_at > ?", now);
  for (const { id } of open.toArray()) closeSession(tx, id);
}
