/** What the MCP gateway keeps in a subject's ledger, since any isolate may get their next request. */

import type { SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, type Refusal } from "../../schemas/problems.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import type { FullSession, GatewayNote, SessionOpening } from "../contract.ts";
import { first, versionOf } from "../storage/sql.ts";
import { closeSession } from "./ending.ts";
import { addInfluence } from "./influences.ts";
import { HAS_NOTES } from "./migrations.ts";
import { openSession, readSession } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** A session with less time than a challenge may need is replaced at its next use. */
const LEAST_LEFT_MS = LIMITS.challenge_seconds * 1000;

/**
 * The one session that an identity provider has opened for this person, with the groups that they now have. When it
 * nears its end, or their provider is another, it is closed, and a new one takes over its labels.
 */
export function followPerson(tx: Transaction, opening: SessionOpening): FullSession | Refusal {
  const found = first<{ id: SessionID }>(
    tx.sql,
    `SELECT id FROM sessions
     WHERE sweep_at > ?1 AND NOT closed AND expires_at > ?1 AND record ->> '$.keys[0]' GLOB 'idp_*'`,
    tx.now,
  );
  const earlier = found && readSession(tx, found.id);
  if (isRefusal(earlier)) return earlier;
  if (earlier?.record.keys[0] === opening.key && earlier.expiresAt > tx.now + LEAST_LEFT_MS) {
    const record = { ...earlier.record, claims: { ...earlier.record.claims, subject: opening.request.subject } };
    tx.sql.exec("UPDATE sessions SET record = ?1 WHERE id = ?2 AND record != ?1", writeJson(record), earlier.id);
    return { ...earlier, record };
  }

  const session = openSession(tx, opening);
  if (isRefusal(session) || !earlier) return session;
  if (earlier.labels.length > 0) addInfluence(tx, session.id, { kind: "earlier_session", labels: [...earlier.labels] });
  closeSession(tx, earlier.id);
  return readSession(tx, session.id);
}

/**
 * A key starts with its kind and a slash. Past the limit, the notes of that kind which would expire soonest are
 * deleted.
 */
export function putNote({ sql, now }: Transaction, key: string, note: GatewayNote, joins: boolean): void {
  if (!joins) sql.exec("DELETE FROM notes WHERE key = ?", key);
  sql.exec(
    `DELETE FROM notes
     WHERE until <= ? OR rowid IN (SELECT rowid FROM notes WHERE key GLOB ? ORDER BY until DESC LIMIT -1 OFFSET ?)`,
    now,
    `${key.split("/")[0]}/*`,
    LIMITS.gateway_notes - 1,
  );
  sql.exec("INSERT INTO notes (key, until, note) VALUES (?, ?, ?)", key, note.until, JSON.stringify(note));
}

/** The oldest live note under each key. With `spends`, each note that is read is deleted. */
export function readNotes({ sql, now }: Transaction, keys: readonly string[], spends: boolean) {
  const query = "SELECT rowid, note FROM notes WHERE key = ? AND until > ? ORDER BY rowid LIMIT 1";
  return keys.map((key): GatewayNote | undefined => {
    const row = versionOf(sql) >= HAS_NOTES ? first<{ rowid: number; note: string }>(sql, query, key, now) : undefined;
    if (row && spends) sql.exec("DELETE FROM notes WHERE rowid = ?", row.rowid);
    return row && JSON.parse(row.note);
  });
}
