/** A released migration is never edited or reordered: add another. docs/storage.md describes the tables. */
export const MIGRATIONS = [
  // 1
  `
  CREATE TABLE log (name TEXT NOT NULL, sealed INTEGER NOT NULL);

  CREATE TABLE chains (chain TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash TEXT NOT NULL, forked INTEGER NOT NULL) WITHOUT ROWID;

  -- A segment is keyed by end_index, the index after its last event. clock is the log's own time at its arrival,
  -- kept from ever falling, so that a time can be found by bisection.
  CREATE TABLE segments (
    end_index INTEGER PRIMARY KEY, events INTEGER NOT NULL, chain TEXT NOT NULL, last_seq INTEGER NOT NULL,
    earliest INTEGER NOT NULL, latest INTEGER NOT NULL, clock INTEGER NOT NULL, lines TEXT NOT NULL
  );
  CREATE INDEX segments_by_chain ON segments (chain, last_seq);
  CREATE TABLE postings (term TEXT NOT NULL, end_index INTEGER NOT NULL, PRIMARY KEY (term, end_index)) WITHOUT ROWID;

  CREATE TABLE nodes (id INTEGER PRIMARY KEY, hash BLOB NOT NULL);

  -- One row for each five minutes, whatever it counts, so that a batch writes one row and not one for each rule.
  CREATE TABLE counts (start INTEGER PRIMARY KEY, counts TEXT NOT NULL);`,
];
