export type Row = Record<string, SqlStorageValue>;

/** The first row of a query's result, if it has any. */
export function first<T extends Row>(sql: SqlStorage, query: string, ...bindings: unknown[]): T | undefined {
  return sql.exec<T>(query, ...bindings).toArray()[0];
}

/** The one value of a query that always has a row, such as a count or a minimum. */
export function scalar<T extends SqlStorageValue = number>(sql: SqlStorage, query: string, ...bindings: unknown[]): T {
  return Object.values(sql.exec(query, ...bindings).one())[0] as T;
}

/** The parsed JSON in the column `record` of each row of a query's result. */
export function storedRecords<T>(sql: SqlStorage, query: string, ...bindings: unknown[]): T[] {
  return Array.from(sql.exec<{ record: string }>(query, ...bindings), ({ record }) => JSON.parse(record));
}

/**
 * Whether the object has tables. Anyone can name an object that was never made, so only the call that creates one may
 * write to it, and every other must leave it empty.
 */
export function isCreated(sql: SqlStorage): boolean {
  return hasTable(sql, "schema_version");
}

export function hasTable(sql: SqlStorage, name: string): boolean {
  return first(sql, "SELECT 1 FROM sqlite_master WHERE name = ?", name) !== undefined;
}

/** How many migrations a created object has had. This reads one row, where `hasTable` reads one for each table and index. */
export function versionOf(sql: SqlStorage): number {
  return scalar(sql, "SELECT version FROM schema_version");
}

/** Applies those of the first `needed` migrations that the object has not had. */
export function migrate(
  storage: DurableObjectStorage,
  migrations: readonly string[],
  needed = migrations.length,
): void {
  const { sql } = storage;
  const applied = isCreated(sql) ? versionOf(sql) : 0;
  if (applied > migrations.length) throw new Error("This object was written by a later version of Countersign.");
  if (applied >= needed) return;
  storage.transactionSync(() => {
    if (applied === 0)
      sql.exec("CREATE TABLE schema_version (version INTEGER); INSERT INTO schema_version (version) VALUES (0)");
    for (const migration of migrations.slice(applied, needed)) sql.exec(migration);
    sql.exec("UPDATE schema_version SET version = ?", needed);
  });
}
