import type { Challenge } from "../../schemas/challenges.ts";
import type { ChallengeID, DelegationID, SessionID } from "../../schemas/ids.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import type { CancelReason, ChallengeEnd } from "../../src/core/approval/challenge.ts";
import {
  type ApprovalChallenge,
  type ChallengeRecord,
  type ErasableTerms,
  type ErasableText,
  endOf,
  expiryOf,
  isOpen,
  restoreChallenge,
  showChallenge,
  showEdit,
} from "../../src/core/approval/challenge.ts";
import type { Offered } from "../../src/core/approval/offers.ts";
import { REPLACED_TOKEN } from "../../src/core/state/consume.ts";
import type { SessionPass } from "../../src/core/state/view.ts";
import { reaches } from "../../src/core/state/view.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import { jsonBytes, writeJson } from "../../src/lang/json/write.ts";
import { blobBytes, deleteBlob, readBlob, writeBlob } from "../storage/rows.ts";
import { scalar } from "../storage/sql.ts";
import { selectChallenges } from "./challenge-rows.ts";
import { endEdit, endEditsOf, spendAllEdits } from "./edits.ts";
import { describeInfluence } from "./influences.ts";
import { findSession, keepOpenUntil } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** The inbox, sockets and webhooks carry arguments up to this long. Longer ones are read from the challenge itself. */
const ANNOUNCED_BYTES = 16 * 1024;

const NOTICES_AT_ONCE = 16;

/** Patterns can spell a whole command, so they are erased with the arguments. */
const NOTHING_OFFERED: Record<keyof Offered, undefined> = {
  patterns: undefined,
  readable: undefined,
  similar: undefined,
  asking: undefined,
};

const argumentsBlob = (id: ChallengeID) => `${id}/arguments`;

const NO_CHALLENGE = refusal("not_found", "No challenge has this id. It is forgotten soon after its session ends.");

/** Ends those that have expired as it reads them, so that nothing depends on the alarm being on time. */
function selectCurrent(tx: Transaction, condition: string, ...bindings: unknown[]): ApprovalChallenge[] {
  return selectChallenges(tx, condition, ...bindings).map((challenge) =>
    isOpen(challenge) && tx.now >= expiryOf(challenge) ? endChallenge(tx, challenge, "expired") : challenge,
  );
}

export function challengesAbout(tx: Transaction, session: SessionID, request: string): ApprovalChallenge[] {
  const current = "(open OR (expires_at > ? AND record ->> 'status' = 'rejected'))";
  return selectChallenges(tx, `session = ? AND request = ? AND ${current}`, session, request, tx.now);
}

export function countOpenChallenges({ sql, now }: Transaction, session: SessionID): number {
  return scalar(sql, "SELECT count(*) FROM challenges WHERE open AND session = ? AND expires_at > ?", session, now);
}

export function storeChallenge(
  tx: Transaction,
  challenge: ChallengeRecord,
  { argumentsJson, ...erasable }: ErasableText,
): void {
  const { id, session_id: session, request_digest: request } = challenge.terms;
  const record = writeJson(challenge);
  tx.sql.exec(
    "INSERT INTO challenges (id, session, request, open, expires_at, record) VALUES (?, ?, ?, 1, ?, ?)",
    id,
    session,
    request,
    expiryOf(challenge),
    record,
  );
  keepOpenUntil(tx, session, expiryOf(challenge));
  writeBlob(tx.sql, id, writeJson(erasable));
  writeBlob(tx.sql, argumentsBlob(id), argumentsJson);
  if (challenge.status === "pending") announce(tx, id);
}

function endChallenge(tx: Transaction, challenge: ChallengeRecord, status: ChallengeEnd, why?: CancelReason) {
  const ended = restoreChallenge(tx.boundary, { ...challenge, status });
  updateChallenge(tx, challenge, ended);
  tx.record(endOf(challenge, status, why));
  return ended;
}

export function updateChallenge(tx: Transaction, before: ChallengeRecord, after: ChallengeRecord): void {
  const { id } = after.terms;
  tx.sql.exec(
    "UPDATE challenges SET open = ?, record = ? WHERE id = ?",
    isOpen(after) ? 1 : 0,
    writeJson(isOpen(after) ? after : { ...after, ...NOTHING_OFFERED }),
    id,
  );
  if (!isOpen(after)) for (const name of [id, argumentsBlob(id)]) deleteBlob(tx.sql, name);
  if (before.status === "pending") announce(tx, id);
}

/** Leaves a notice for the inbox. A challenge is stored before it is announced, and announced at least once. */
function announce({ sql, changed }: Transaction, id: ChallengeID): void {
  sql.exec("INSERT INTO notices (challenge) VALUES (?)", id);
  changed.add(id);
}

export function oldestNotices(sql: SqlStorage): { ids: ChallengeID[]; through: number } | undefined {
  const rows = sql
    .exec<{ number: number; challenge: ChallengeID }>(
      "SELECT number, challenge FROM notices ORDER BY number LIMIT ?",
      NOTICES_AT_ONCE,
    )
    .toArray();
  const last = rows.at(-1);
  return last && { ids: [...new Set(rows.map(({ challenge }) => challenge))], through: last.number };
}

export function deleteNotices(sql: SqlStorage, through: number): void {
  sql.exec("DELETE FROM notices WHERE number <= ?", through);
}

/** A session's token reaches only that session's challenges, and only under its current intent. */
export function findChallenge(tx: Transaction, id: ChallengeID, reader?: SessionPass): ApprovalChallenge | Refusal {
  const [challenge] = selectCurrent(tx, "id = ?", id);
  if (!challenge || (reader && !reaches(reader, challenge.terms.session_id, challenge.terms.delegation_id)))
    return NO_CHALLENGE;
  if (reader && findSession(tx, reader.id)?.generation !== reader.generation) return REPLACED_TOKEN;
  return challenge;
}

/** `abridged` is for a challenge that is passed on. Long arguments are then left out unread, and with them the nonce. So is a long edit. */
export function show(
  tx: Transaction,
  challenge: ChallengeRecord | Refusal,
  { abridged = false } = {},
): Challenge | Refusal {
  if (isRefusal(challenge)) return challenge;
  const shown = showChallenge(challenge, readErasable(tx.sql, challenge.terms.id, abridged));
  const edit = showEdit(challenge, tx.now);
  if (edit && !(abridged && jsonBytes(edit) > ANNOUNCED_BYTES)) return { ...shown, edit };
  const session = challenge.status === "pending" ? findSession(tx, challenge.terms.session_id) : undefined;
  return session ? { ...shown, influence: describeInfluence(tx, session) } : shown;
}

function readErasable(sql: SqlStorage, id: ChallengeID, abridged: boolean): Partial<ErasableTerms> | undefined {
  const text = readBlob(sql, id);
  if (text === undefined) return undefined;
  const { nonce, resources } = parseStored(text) as Omit<ErasableTerms, "arguments">;
  if (abridged && blobBytes(sql, argumentsBlob(id)) > ANNOUNCED_BYTES) return { resources };
  return { nonce, resources, arguments: parseStored(readBlob(sql, argumentsBlob(id)) as string) as JsonObject };
}

export function cancelChallenge(tx: Transaction, id: ChallengeID, reader?: SessionPass): ChallengeRecord | Refusal {
  const challenge = findChallenge(tx, id, reader);
  if (isRefusal(challenge) || challenge.status === "cancelled") return challenge;
  // An editor's unspent yes is an approval too. The rejection stands.
  if (challenge.edit?.yes && tx.now < expiryOf(challenge)) {
    endEdit(tx, id);
    tx.record(endOf(challenge, "cancelled"));
    return findChallenge(tx, id);
  }
  if (!isOpen(challenge)) return refusal("challenge_closed", `The challenge is already ${challenge.status}.`);
  return endChallenge(tx, challenge, "cancelled");
}

/** Cancels a session's open challenges, or only those of some of its delegations. */
export function cancelChallengesOf(
  tx: Transaction,
  session: SessionID,
  only?: readonly (DelegationID | undefined)[],
): void {
  for (const challenge of selectCurrent(tx, "open AND session = ?", session).filter(isOpen)) {
    if (only?.includes(challenge.terms.delegation_id) !== false)
      endChallenge(tx, challenge, "cancelled", "session_ended");
  }
  endEditsOf(tx, session, only);
}

/** After a restore, an approval that looks unspent may have been spent. */
export function cancelApproved(tx: Transaction): void {
  for (const challenge of selectCurrent(tx, "open AND record ->> 'status' = 'approved'").filter(isOpen)) {
    endChallenge(tx, challenge, "cancelled", "restored");
  }
  spendAllEdits(tx);
}

export function expireChallenges(tx: Transaction, most: number): void {
  selectCurrent(tx, "open AND expires_at <= ? LIMIT ?", tx.now, most);
}
