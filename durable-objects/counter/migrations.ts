/** A released migration is never edited or reordered: add another. docs/storage.md describes the tables. */
export const MIGRATIONS = [
  // 1
  `
  -- The number of the last update that was taken from each ledger.
  CREATE TABLE ledgers (address TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID;

  -- amount is in millionths, as digits. key is the value that the series is named after.
  CREATE TABLE shares (
    series TEXT NOT NULL, bucket INTEGER NOT NULL, ledger TEXT NOT NULL, amount TEXT NOT NULL, key TEXT,
    keep_until INTEGER, PRIMARY KEY (series, bucket, ledger)
  ) WITHOUT ROWID;
  CREATE INDEX shares_by_expiry ON shares (keep_until) WHERE keep_until IS NOT NULL;

  -- The sums of the shares, as a ledger keeps its own.
  CREATE TABLE tallies (
    series TEXT NOT NULL, bucket INTEGER NOT NULL, units INTEGER NOT NULL, millionths INTEGER NOT NULL,
    last_at INTEGER NOT NULL, keep_until INTEGER, PRIMARY KEY (series, bucket)
  ) WITHOUT ROWID;
  CREATE INDEX tallies_by_expiry ON tallies (keep_until) WHERE keep_until IS NOT NULL;`,
];
