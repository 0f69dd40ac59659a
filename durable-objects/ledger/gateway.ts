/** What the MCP gateway keeps in a subject's ledger, since any isolate may get their next request. */

import type { SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, type Refusal } from "../../schemas/problems.ts";
import type { FullSession, GatewayNote, SessionOpening } from "../contract.ts";
import { first, versionOf } from "../storage/sql.ts";
import { addInfluence } from "./influences.ts";
import { HAS_NOTES } from "./migrations.ts";
import { openingDigest, openSession, readSession } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** A session with less time than a challenge may need is replaced at its next use. */
const LEAST_LEFT_MS = LIMITS.challenge_seconds * 1000;

/**
 * The one session that an identity provider has opened for this person. When their groups change, or it nears its end,
 * a new one takes its place and its labels. `close` ends the old one.
 */
export function followPerson(
  tx: Transaction,
  opening: SessionOpening,
  close: (id: SessionID) => void,
): FullSession | Refusal {
  const found = first<{ id: SessionID; opening: string }>(
    tx.sql,
    `SELECT id, opening FROM sessions
     WHERE sweep_at > ?1 AND NOT closed AND expires_at > ?1 AND record ->> '$.keys[0]' GLOB 'idp_*'`,
    tx.now,
  );
  const earlier = found && readSession(tx, found.id);
  if (isRefusal(earlier)) return earlier;
  if (earlier && found.opening === openingDigest(opening) && earlier.expiresAt > tx.now + LEAST_LEFT_MS) return earlier;

  const session = openSession(tx, opening);
  if (isRefusal(session) || !earlier) return session;
  if (earlier.labels.length > 0) addInfluence(tx, session.id, { kind: "earlier_session", labels: [...earlier.labels] });
  close(earlier.id);
  return readSession(tx, session.id);
}

/** Past the limit, those that would end soonest go. */
export function putNote({ sql, now }: Transaction, key: string, note: GatewayNote): void {
  sql.exec("INSERT OR REPLACE INTO notes (key, until, note) VALUES (?, ?, ?)", key, note.until, JSON.stringify(note));
  sql.exec(
    "DELETE FROM notes WHERE until <= ? OR key IN (SELECT key FROM notes ORDER BY until DESC LIMIT -1 OFFSET ?)",
    now,
    LIMITS.gateway_notes,
  );
}

export function readNotes({ sql, now }: Transaction, keys: readonly string[], spends: boolean) {
  const query = spends
    ? "DELETE FROM notes WHERE key = ? AND until > ? RETURNING note"
    : "SELECT note FROM notes WHERE key = ? AND until > ?";
  return keys.map((key): GatewayNote | undefined => {
    const row = versionOf(sql) >= HAS_NOTES ? first<{ note: string }>(sql, query, key, now) : undefined;
    return row && JSON.parse(row.note);
  });
}
