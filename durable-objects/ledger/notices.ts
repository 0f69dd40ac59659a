/** What the tenant's inbox has yet to be told. A challenge is stored before it is announced, and announced at least once. */
import type { ChallengeID } from "../../schemas/ids.ts";

const NOTICES_AT_ONCE = 16;

export function addNotice(sql: SqlStorage, id: ChallengeID): void {
  sql.exec("INSERT INTO notices (challenge) VALUES (?)", id);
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
