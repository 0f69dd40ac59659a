/** The ledgers that may hold grants. Objects cannot be listed, so this is how all of a tenant's grants are found. */

/** A ledger is noted before its grant is made, so one that is still empty is not forgotten for this long. */
const NOTED_KEPT_MS = 10 * 60_000;

export function noteHolder(sql: SqlStorage, address: string, now: number): void {
  sql.exec("INSERT OR REPLACE INTO holders (address, noted_at) VALUES (?, ?)", address, now);
}

export function holdersFrom(sql: SqlStorage, from: string, limit: number): string[] {
  const rows = sql.exec<{ address: string }>(
    "SELECT address FROM holders WHERE address >= ? ORDER BY address LIMIT ?",
    from,
    limit,
  );
  return Array.from(rows, ({ address }) => address);
}

export function forgetHolders(sql: SqlStorage, empty: readonly string[], now: number): void {
  sql.exec(
    "DELETE FROM holders WHERE address IN (SELECT value FROM json_each(?)) AND noted_at <= ?",
    JSON.stringify(empty),
    now - NOTED_KEPT_MS,
  );
}
