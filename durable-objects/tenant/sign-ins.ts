import { first } from "../storage/sql.ts";

/** The sign-in links that have been used, until they expire. A link itself is a MAC, and is not stored. */
export const SIGN_INS_TABLE =
  "CREATE TABLE sign_ins (expires_at INTEGER, nonce TEXT, PRIMARY KEY (expires_at, nonce)) WITHOUT ROWID;";

/** Whether the link was still good. It is not afterwards. */
export function spendSignIn(sql: SqlStorage, nonce: string, expiresAt: number, now: number): boolean {
  sql.exec("DELETE FROM sign_ins WHERE expires_at <= ?", now);
  return (
    now < expiresAt &&
    first(sql, "INSERT OR IGNORE INTO sign_ins VALUES (?, ?) RETURNING 1", expiresAt, nonce) !== undefined
  );
}
