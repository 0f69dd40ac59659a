import { first } from "../storage/sql.ts";

/** Whether the link was still good. It is not afterwards. */
export function spendSignIn(sql: SqlStorage, nonce: string, expiresAt: number, now: number): boolean {
  sql.exec("DELETE FROM sign_ins WHERE expires_at <= ?", now);
  return (
    now < expiresAt &&
    first(sql, "INSERT OR IGNORE INTO sign_ins (expires_at, nonce) VALUES (?, ?) RETURNING 1", expiresAt, nonce) !==
      undefined
  );
}
