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

  // 2
  `
  -- From here on an entry may have lost its body, which an earlier version would misread. The lines of a segment that
  -- has no body left are a blob of its hashes. retention has one row.
  CREATE TABLE retention (
    end_index INTEGER NOT NULL, covered INTEGER NOT NULL, covered_at INTEGER NOT NULL, latest INTEGER NOT NULL
  );
  INSERT INTO retention (end_index, covered, covered_at, latest) VALUES (0, 0, 0, 0);`,
];

/** The rest wait for their first use, so that an earlier version can still open a log that has needed none. */
export const ALWAYS_NEEDED = 1;
export const HAS_DROPPED = 2;
