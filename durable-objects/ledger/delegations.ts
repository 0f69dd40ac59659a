import { type DelegationID, localPart, type SessionID } from "../../schemas/ids.ts";
import { DEFAULTS, LIMITS } from "../../schemas/limits.ts";
import type { SessionOverview } from "../../schemas/oversight.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { REPLACED_TOKEN } from "../../src/core/state/consume.ts";
import type { SessionPass } from "../../src/core/state/view.ts";
import { first, scalar } from "../storage/sql.ts";
import { findSession } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** The ids of a session's delegations all start with this, and then go on in hex. */
const OF_SESSION = "id > ?1 AND id < ?1 || 'g'";

function prefixOf({ address }: Transaction, session: SessionID): string {
  return `dlg_${address}${localPart(session)}`;
}

export function sessionOfDelegation(id: DelegationID): SessionID {
  return `ses${id.slice(3, -16)}` as SessionID;
}

export function isLive({ sql, now }: Transaction, id: DelegationID): boolean {
  return first(sql, "SELECT 1 FROM delegations WHERE id = ? AND NOT revoked AND expires_at > ?", id, now) !== undefined;
}

/** `scopeDigest` is for the log. The Worker has checked that the scope lies within the delegating token's. */
export function delegate(
  tx: Transaction,
  pass: SessionPass,
  expiresAt: number,
  scopeDigest: string,
): { id: DelegationID } | Refusal {
  const { sql } = tx;
  const prefix = prefixOf(tx, pass.id);
  sql.exec(`DELETE FROM delegations WHERE ${OF_SESSION} AND (revoked OR expires_at <= ?2)`, prefix, tx.now);
  if (scalar(sql, `SELECT count(*) FROM delegations WHERE ${OF_SESSION}`, prefix) >= LIMITS.delegations) {
    return overLimit("too_many", "The number of this session's delegations", "delegations");
  }

  const id = (prefix + tx.random(16)) as DelegationID;
  const above = pass.delegation
    ? scalar<string>(sql, "SELECT path FROM delegations WHERE id = ?", pass.delegation)
    : "";
  sql.exec(
    "INSERT INTO delegations (id, path, revoked, expires_at) VALUES (?, ?, 0, ?)",
    id,
    `${above}/${id}`,
    expiresAt,
  );
  tx.record({
    type: "delegation.created",
    session: pass.id,
    delegation: id,
    parent: pass.delegation,
    digest: scopeDigest,
  });
  return { id };
}

/** Revokes a delegation and all below it. A token reaches its own delegation, and those below it. */
export function revokeDelegation(tx: Transaction, id: DelegationID, by?: SessionPass): DelegationID[] | Refusal {
  const session = sessionOfDelegation(id);
  const row = first<{ path: string }>(tx.sql, "SELECT path FROM delegations WHERE id = ?", id);
  if (!row || (by && (by.id !== session || !row.path.includes(by.delegation ?? "")))) {
    return refusal("not_found", "No delegation has this id.");
  }
  if (by && findSession(tx, session)?.generation !== by.generation) return REPLACED_TOKEN;

  const revoked = endDelegations(tx, session, id);
  for (const delegation of revoked) tx.record({ type: "delegation.revoked", session, delegation });
  return revoked;
}

/** Ends a session's delegations, or only `top` and those below it. Answers with those it ended. */
export function endDelegations(tx: Transaction, session: SessionID, top = "/"): DelegationID[] {
  const rows = tx.sql.exec<{ id: DelegationID }>(
    `UPDATE delegations SET revoked = 1 WHERE ${OF_SESSION} AND NOT revoked AND instr(path, ?2) RETURNING id`,
    prefixOf(tx, session),
    top,
  );
  return Array.from(rows, ({ id }) => id);
}

export function listDelegations(tx: Transaction, session: SessionID): SessionOverview["delegations"] {
  const rows = tx.sql.exec<{ id: DelegationID; path: string; revoked: number; expires_at: number }>(
    `SELECT id, path, revoked, expires_at FROM delegations WHERE ${OF_SESSION} ORDER BY path LIMIT ?2`,
    prefixOf(tx, session),
    DEFAULTS.page_items,
  );
  return Array.from(rows, ({ id, path, revoked, expires_at }) => ({
    id,
    parent: (path.split("/").at(-2) || undefined) as DelegationID | undefined,
    status: revoked ? "revoked" : tx.now < expires_at ? "live" : "expired",
  }));
}

export function deleteDelegationsOf(tx: Transaction, session: SessionID): void {
  tx.sql.exec(`DELETE FROM delegations WHERE ${OF_SESSION}`, prefixOf(tx, session));
}
