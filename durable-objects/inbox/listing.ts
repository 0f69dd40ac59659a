/** The tenant's pending challenges, as an index. The ledgers hold the truth, and the inbox decides nothing. */

import type { Challenge, ChallengePage } from "../../schemas/challenges.ts";
import { isQuorum, openTo } from "../../src/core/approval/quorum.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import type { Reader } from "../contract.ts";
import { first, scalar } from "../storage/sql.ts";

/** Well past any retry of a notice that a ledger sent while the challenge was still pending. */
const CLOSED_KEPT_MS = 3_600_000;
const SWEEP_ROWS = 1000;

/** One page looks at no more than this. It then ends early, with a cursor. */
const CHARACTERS_PER_PAGE = 4 * 1024 * 1024;

export type ChallengeNews = "challenge.opened" | "challenge.closed";

function audiencesOf({ subject, requirements }: Challenge): string {
  const audiences = requirements.flatMap((requirement) => {
    const { from } = requirement;
    if (typeof from === "object") return from.groups.map((group) => `group ${group}`);
    return [
      ...(from === "subject" ? [] : ["approvers"]),
      ...(isQuorum(requirement) ? [] : [`person ${subject}`, "subjects"]),
    ];
  });
  return JSON.stringify([...new Set(audiences)]);
}

function parse(record: string): Challenge {
  return parseStored(record) as unknown as Challenge;
}

/** Takes in a challenge's state, which may be a repeat or out of date. Says whether it has just opened or closed. */
export function file(sql: SqlStorage, challenge: Challenge): ChallengeNews | undefined {
  const { id, responses } = challenge;
  const record = challenge.status === "pending" ? writeJson(challenge) : null;
  const known = first<{ number: number; responses: number; listed: number }>(
    sql,
    "SELECT number, responses, record IS NOT NULL AS listed FROM challenges WHERE id = ?",
    id,
  );

  if (!known) {
    const values = [id, responses.length, Date.parse(challenge.expires_at), record];
    const number = scalar(
      sql,
      "INSERT INTO challenges (id, responses, expires_at, record) VALUES (?, ?, ?, ?) RETURNING number",
      ...values,
    );
    if (record)
      sql.exec(
        "INSERT INTO audiences (audience, number) SELECT value, ? FROM json_each(?)",
        number,
        audiencesOf(challenge),
      );
    return record ? "challenge.opened" : "challenge.closed";
  }
  if (!known.listed || (record && responses.length <= known.responses)) return undefined;
  sql.exec("UPDATE challenges SET responses = ?, record = ? WHERE id = ?", responses.length, record, id);
  if (record) return undefined;
  unlist(sql, known.number, challenge);
  return "challenge.closed";
}

/** Closes a ledger's challenges from `until` or before. It has said so of each, unless it was restored and forgot some. */
export function closeChallengesOf(sql: SqlStorage, address: string, until: number): void {
  const query = "SELECT record FROM challenges WHERE id GLOB ? AND record IS NOT NULL";
  for (const { record } of sql.exec<{ record: string }>(query, `chl_${address}*`).toArray()) {
    const challenge = parse(record);
    if (Date.parse(challenge.created_at) <= until) file(sql, { ...challenge, status: "cancelled" });
  }
}

function unlist(sql: SqlStorage, number: number, challenge: Challenge): void {
  sql.exec(
    "DELETE FROM audiences WHERE audience IN (SELECT value FROM json_each(?)) AND number = ?",
    audiencesOf(challenge),
    number,
  );
}

/** The pending challenges that a reader's yes would advance, oldest first. */
export function listFor(sql: SqlStorage, reader: Reader, after: number, limit: number, now: number): ChallengePage {
  const { id, groups, relayed } = reader;
  const audiences = [
    id === undefined ? "subjects" : `person ${id}`,
    ...(relayed ? [] : ["approvers"]),
    ...groups.map((group) => `group ${group}`),
  ];
  const mayAnswer = (challenge: Challenge) =>
    (id === undefined ? [challenge.subject, ""] : [id]).some(
      (person) => openTo({ ...reader, id: person }, challenge).length > 0,
    );

  const numbersAfter = (last: number) => {
    const query = "SELECT number FROM audiences WHERE audience = ? AND number > ? ORDER BY number LIMIT ?";
    const numbers = audiences.flatMap((audience) =>
      Array.from(sql.exec<{ number: number }>(query, audience, last, limit + 1), ({ number }) => number),
    );
    // Past these, an audience that was cut short would leave a gap.
    return [...new Set(numbers)].sort((a, b) => a - b).slice(0, limit + 1);
  };

  // A challenge that the reader has answered, or that has expired, stays listed. It takes no place on their page.
  const items: Challenge[] = [];
  let [last, characters] = [after, 0];
  for (let numbers = numbersAfter(last); numbers.length > 0; numbers = numbersAfter(last)) {
    for (const number of numbers) {
      if (characters > CHARACTERS_PER_PAGE) return { items, cursor: String(last) };
      const record = scalar<string>(sql, "SELECT record FROM challenges WHERE number = ?", number);
      characters += record.length;
      const challenge = parse(record);
      if (now < Date.parse(challenge.expires_at) && mayAnswer(challenge)) {
        if (items.length === limit) return { items, cursor: String(last) };
        items.push(challenge);
      }
      last = number;
    }
  }
  return { items };
}

/** Forgets challenges some time after their expiry, also those whose ledger never said that they closed. */
export function sweepListing(sql: SqlStorage, now: number): void {
  const gone = sql.exec<{ number: number; record: string | null }>(
    "DELETE FROM challenges WHERE number IN (SELECT number FROM challenges WHERE expires_at <= ? LIMIT ?) RETURNING number, record",
    now - CLOSED_KEPT_MS,
    SWEEP_ROWS,
  );
  for (const { number, record } of gone.toArray()) if (record) unlist(sql, number, parse(record));
}

export function nextListingSweep(sql: SqlStorage): number | undefined {
  return scalar<number | null>(sql, "SELECT min(expires_at) + ? FROM challenges", CLOSED_KEPT_MS) ?? undefined;
}
