/**
 * An edit is part of its rejected challenge's record. Two blobs with nothing in them index it by their names, so that a
 * ledger needs no new table: one by the call that it leads to, and one by the time when its changes are erased.
 */
import type { ChallengeID, DelegationID, SessionID } from "../../schemas/ids.ts";
import type { ApprovalChallenge, ChallengeRecord } from "../../src/core/approval/challenge.ts";
import type { CallParts, StoredEdit } from "../../src/core/approval/edit.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { deleteBlob, writeBlob } from "../storage/rows.ts";
import { scalar } from "../storage/sql.ts";
import { selectChallenges } from "./challenge-rows.ts";
import type { Transaction } from "./transaction.ts";

const ENDS = "edit-ends/";
const TIME_DIGITS = 15;
/** The names that start with the first binding. */
const STARTING = "name > ?1 AND name < ?1 || '~'";

const ofSession = (session: SessionID) => `edit/${session}/`;
const leadingTo = (session: SessionID, { hidden, shown }: CallParts) => `${ofSession(session)}${hidden}/${shown}/`;
const endingAt = (time: number) => `${ENDS}${String(time).padStart(TIME_DIGITS, "0")}/`;

function namesFrom({ sql }: Transaction, start: string): string[] {
  const rows = sql.exec<{ name: string }>(`SELECT name FROM blobs WHERE ${STARTING}`, start);
  return Array.from(rows, ({ name }) => name);
}

function idIn(name: string): ChallengeID {
  return name.slice(name.lastIndexOf("/") + 1) as ChallengeID;
}

export function findEdited(tx: Transaction, id: ChallengeID): ApprovalChallenge | undefined {
  return selectChallenges(tx, "id = ?", id)[0];
}

/** Oldest first. */
export function editsTo(tx: Transaction, session: SessionID, parts: CallParts): ApprovalChallenge[] {
  return namesFrom(tx, leadingTo(session, parts))
    .flatMap((name) => findEdited(tx, idIn(name)) ?? [])
    .sort((a, b) => Date.parse(a.terms.created_at) - Date.parse(b.terms.created_at));
}

export function indexEdit({ sql }: Transaction, { terms, editable, edit }: ChallengeRecord): void {
  if (!editable || !edit) return;
  writeBlob(sql, leadingTo(terms.session_id, { ...editable, shown: edit.shown }) + terms.id, "-");
  writeBlob(sql, endingAt(edit.until) + terms.id, "-");
}

/** Changes an edit that has not been erased. */
function update(tx: Transaction, id: ChallengeID, change: (edit: StoredEdit) => StoredEdit): void {
  const challenge = findEdited(tx, id);
  const before = challenge?.edit;
  if (!before?.changes) return;
  const edit = change(before);
  if (edit === before) return;
  tx.sql.exec("UPDATE challenges SET record = ? WHERE id = ?", writeJson({ ...challenge, edit }), id);
  if (edit.changes && edit.until === before.until) return;
  deleteBlob(tx.sql, endingAt(before.until) + id);
  if (edit.changes) writeBlob(tx.sql, endingAt(edit.until) + id, "-");
}

export function spendEdit(tx: Transaction, id: ChallengeID): void {
  update(tx, id, (edit) => (edit.yes ? { ...edit, yes: undefined } : edit));
}

/** Keeps an edit until a later time. An edit that has lapsed stays lapsed, whether or not the sweep has come to it. */
export function keepEdit(tx: Transaction, id: ChallengeID, until: number): void {
  update(tx, id, (edit) => (tx.now < edit.until && edit.until < until ? { ...edit, until } : edit));
}

/** Erases the changes, and the yes with them. */
export function endEdit(tx: Transaction, id: ChallengeID): void {
  update(tx, id, ({ shown, until }) => ({ shown, until }));
}

/** Ends a session's edits, or only those of some of its delegations. */
export function endEditsOf(tx: Transaction, session: SessionID, only?: readonly (DelegationID | undefined)[]): void {
  for (const id of namesFrom(tx, ofSession(session)).map(idIn)) {
    if (!only || only.includes(findEdited(tx, id)?.terms.delegation_id)) endEdit(tx, id);
  }
}

/** After a restore, a yes that looks unspent may have been spent. */
export function spendAllEdits(tx: Transaction): void {
  for (const name of namesFrom(tx, ENDS)) spendEdit(tx, idIn(name));
}

export function deleteEditsOf({ sql }: Transaction, session: SessionID): void {
  sql.exec(`DELETE FROM blobs WHERE ${STARTING}`, ofSession(session));
}

export function endLapsedEdits(tx: Transaction, most: number): void {
  const query = "SELECT name FROM blobs WHERE name > ? AND name < ? LIMIT ?";
  for (const { name } of tx.sql.exec<{ name: string }>(query, ENDS, endingAt(tx.now + 1), most).toArray()) {
    endEdit(tx, idIn(name));
    // An earlier version may have deleted the challenge, and left this.
    deleteBlob(tx.sql, name);
  }
}

/** When the next edit lapses. Infinity, if there is none. */
export function nextEditEnd(sql: SqlStorage): number {
  const name = scalar<string | null>(sql, `SELECT min(name) FROM blobs WHERE ${STARTING}`, ENDS);
  return name === null ? Infinity : Number.parseInt(name.slice(ENDS.length), 10);
}
