/**
 * Finds grants by their resources, in a ledger that has many for one tool. The index follows from `grants` alone, and is
 * no migration: an earlier version passes over it, the trigger sees its deletions, and what it adds is filed later.
 */

import type { Grant } from "../../schemas/grants.ts";
import { keysOfGrant } from "../../src/core/approval/grant-keys.ts";
import { hasTable, scalar } from "../storage/sql.ts";

/** One call files about this many patterns. It reads the grants that are left over, as it would with no index. */
const FILED_AT_ONCE = 2000;
/** A key with this many grants is as bad as any fuller one. */
const CROWDED = 16;

const INDEX = `
  CREATE TABLE grant_keys (key TEXT NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (key, number)) WITHOUT ROWID;
  CREATE INDEX grant_keys_by_number ON grant_keys (number);
  CREATE TRIGGER grant_deleted AFTER DELETE ON grants BEGIN DELETE FROM grant_keys WHERE number = old.number; END;`;

const UNFILED = "number > (SELECT coalesce(max(number), 0) FROM grant_keys)";

function keyIn({ effect, tool }: Pick<Grant, "effect" | "tool">, key: string): string {
  return JSON.stringify([effect, tool, key]);
}

/** The numbers of the grants that are filed under one of these keys, or not yet filed. */
export function numbersUnder(
  sql: SqlStorage,
  about: Pick<Grant, "effect" | "tool">,
  keys: readonly string[],
): number[] {
  if (!hasTable(sql, "grant_keys")) sql.exec(INDEX);
  fileNext(sql);
  const rows = sql.exec<{ number: number }>(
    `SELECT number FROM grant_keys WHERE key IN (SELECT value FROM json_each(?))
     UNION SELECT number FROM grants WHERE ${UNFILED}`,
    JSON.stringify(keys.map((key) => keyIn(about, key))),
  );
  return Array.from(rows, ({ number }) => number);
}

/** Each pattern goes under the emptiest of its keys, since many share a folder or a file's name. */
function fileNext(sql: SqlStorage): void {
  const fullness = (key: string) =>
    scalar(sql, "SELECT count(*) FROM (SELECT 1 FROM grant_keys WHERE key = ? LIMIT ?)", key, CROWDED);
  const unfiled = sql.exec<{ number: number; record: string }>(
    `SELECT number, record FROM grants WHERE ${UNFILED} ORDER BY number LIMIT ?`,
    FILED_AT_ONCE,
  );
  let room = FILED_AT_ONCE;
  for (const { number, record } of unfiled.toArray()) {
    const grant: Grant = JSON.parse(record);
    for (const choices of keysOfGrant(grant)) {
      const keys = choices.map((key) => keyIn(grant, key));
      const counts = keys.map(fullness);
      const emptiest = keys[counts.lastIndexOf(Math.min(...counts))];
      sql.exec("INSERT OR IGNORE INTO grant_keys (key, number) VALUES (?, ?)", emptiest, number);
      room--;
    }
    if (room <= 0) return;
  }
}
