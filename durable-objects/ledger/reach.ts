/** Which of a subject's sessions their own login reaches. */
import type { ChallengeID, DelegationID, ReceiptID, SessionID } from "../../schemas/ids.ts";
import { isSignInID } from "../../schemas/ids.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import { keyWithin } from "../../src/core/state/view.ts";
import { NOT_OWN_SESSION } from "../contract.ts";
import { first } from "../storage/sql.ts";
import { findCall } from "./calls.ts";
import { sessionOfDelegation } from "./delegations.ts";
import type { Transaction } from "./transaction.ts";

export const NOTHING = refusal("not_found", "Nothing has this id.");

/** What an operation acts on. */
export type Target =
  | { readonly type: "newSession" }
  /** The operation checks each of its targets itself. */
  | { readonly type: "several" }
  | { readonly type: "session"; readonly id: SessionID }
  | { readonly type: "delegation"; readonly id: DelegationID }
  | { readonly type: "challenge"; readonly id: ChallengeID }
  | { readonly type: "receipt"; readonly id: ReceiptID };

/**
 * An application's session holds what its subject must not decide, such as whether a call failed and gives a budget back.
 * So a login reaches only what belongs to a session that a sign-in opened. An operation that names no target is refused,
 * so that a new one is closed to logins until it names one.
 */
export function checkLoginReaches(tx: Transaction, target: Target | undefined): Refusal | undefined {
  if (!target) return refusal("forbidden", "A person's login cannot do this.");
  if (target.type === "newSession" || target.type === "several") return undefined;
  const row = first<{ opener: string }>(
    tx.sql,
    "SELECT record ->> '$.keys[0]' AS opener FROM sessions WHERE id = ?",
    sessionOf(tx, target) ?? null,
  );
  if (!row) return NOTHING;
  return isSignInID(row.opener) ? undefined : NOT_OWN_SESSION;
}

function sessionOf(
  tx: Transaction,
  target: Exclude<Target, { type: "newSession" | "several" }>,
): SessionID | undefined {
  switch (target.type) {
    case "session":
      return target.id;
    case "delegation":
      return sessionOfDelegation(target.id);
    case "challenge":
      return first<{ session: SessionID }>(tx.sql, "SELECT session FROM challenges WHERE id = ?", target.id)?.session;
    case "receipt":
      return findCall(tx, keyWithin(target.id))?.authorization?.call.session;
  }
}
