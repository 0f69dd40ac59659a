/** A released migration is never edited or reordered: add another. docs/storage.md describes the tables. */
export const MIGRATIONS = [
  // 1
  `
  CREATE TABLE ledger (subject TEXT NOT NULL, address TEXT NOT NULL, revision INTEGER NOT NULL);

  -- opening is the digest of the request that opened the session, to tell a repeat from a conflict.
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY, external_id TEXT, opening TEXT NOT NULL, generation INTEGER NOT NULL,
    expires_at INTEGER NOT NULL, closed INTEGER NOT NULL, sweep_at INTEGER NOT NULL, swept INTEGER NOT NULL,
    labels TEXT NOT NULL, influence_complete INTEGER NOT NULL, calls_per_minute INTEGER NOT NULL, record TEXT NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX sessions_by_external_id ON sessions (external_id) WHERE external_id IS NOT NULL;
  CREATE INDEX sessions_by_sweep ON sessions (sweep_at);

  -- The host's graph. A node names only earlier ones as its parents, so there can be no cycle.
  CREATE TABLE influences (
    session TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (session, id)
  ) WITHOUT ROWID;

  -- A delegation's scope is in its token. The ledger knows only whether it still stands. path joins the ids from the
  -- top of the tree down to this one, so a subtree is the rows whose path holds its id.
  CREATE TABLE delegations (
    id TEXT PRIMARY KEY, path TEXT NOT NULL, revoked INTEGER NOT NULL, expires_at INTEGER NOT NULL
  ) WITHOUT ROWID;

  -- This is the hot table. It has no second index: a key starts with its session's id, and the ids hold the key.
  CREATE TABLE calls (key TEXT PRIMARY KEY, running INTEGER NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;

  -- Whole units and millionths are summed apart, which keeps any real total within SQLite's integers. keep_until is
  -- fixed when a row is made, so adding to a row writes no index entry.
  CREATE TABLE tallies (
    series TEXT NOT NULL, bucket INTEGER NOT NULL, units INTEGER NOT NULL, millionths INTEGER NOT NULL,
    last_at INTEGER NOT NULL, keep_until INTEGER, PRIMARY KEY (series, bucket)
  ) WITHOUT ROWID;
  CREATE INDEX tallies_by_expiry ON tallies (keep_until) WHERE keep_until IS NOT NULL;

  -- The unspent authorizations that hold anything. A call that is consumed as it is authorized never has a row here.
  CREATE TABLE reservations (
    key TEXT PRIMARY KEY, session TEXT NOT NULL, delegation TEXT, expires_at INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX reservations_by_expiry ON reservations (expires_at);

  -- Until a challenge ends, its whole resources and nonce are a blob under its id, and its arguments are another.
  CREATE TABLE challenges (
    id TEXT NOT NULL UNIQUE, session TEXT NOT NULL, request TEXT NOT NULL, open INTEGER NOT NULL,
    expires_at INTEGER NOT NULL, record TEXT NOT NULL
  );
  CREATE INDEX challenges_by_request ON challenges (session, request);
  CREATE INDEX open_challenges ON challenges (session, expires_at) WHERE open;

  -- A row says only that a challenge changed. What is sent is the challenge as it then stands.
  CREATE TABLE notices (number INTEGER PRIMARY KEY AUTOINCREMENT, challenge TEXT NOT NULL);

  -- Every call asks for its tool's deny grants, so the index keeps that from growing with the subject's other
  -- grants.
  CREATE TABLE grants (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, tool TEXT NOT NULL, effect TEXT NOT NULL,
    session TEXT, request TEXT, keep_until INTEGER, record TEXT NOT NULL
  );
  CREATE INDEX grants_by_tool ON grants (effect, tool, session, request);
  CREATE INDEX grants_by_expiry ON grants (keep_until) WHERE keep_until IS NOT NULL;

  CREATE TABLE blobs (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (name, part));

  -- Rows written are most of the bill, and a deletion is one. So a transaction adds its events to the newest row of
  -- outbox while that has room. Each row names its last event, and chain names the last that the log acknowledged,
  -- with the part of the shard that did. id is the count that a row first had.
  CREATE TABLE chain (
    count INTEGER NOT NULL, chain TEXT NOT NULL, seq INTEGER NOT NULL, hash TEXT, part INTEGER NOT NULL, home TEXT NOT NULL
  );
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, count INTEGER NOT NULL, chain TEXT NOT NULL, seq INTEGER NOT NULL, hash TEXT NOT NULL,
    lines TEXT NOT NULL
  );`,

  // 2
  `
  -- keep is in milliseconds. challenge is the one that the decision opened. The text comes last, so that a search
  -- need not read past it.
  CREATE TABLE records (
    keep INTEGER NOT NULL, time INTEGER NOT NULL, decision TEXT NOT NULL, challenge TEXT, answer TEXT,
    answered_at INTEGER, text TEXT NOT NULL, PRIMARY KEY (keep, time, decision)
  ) WITHOUT ROWID;`,

  // 3
  `
  -- The number of the last update to any tenant-wide counter.
  CREATE TABLE share_updates (version INTEGER NOT NULL);
  INSERT INTO share_updates (version) VALUES (0);

  -- The buckets that a counter's object may hold another amount for. An update after version corrects it.
  CREATE TABLE unsent_shares (
    counter TEXT NOT NULL, series TEXT NOT NULL, bucket INTEGER NOT NULL, version INTEGER NOT NULL, meter TEXT NOT NULL,
    PRIMARY KEY (counter, series, bucket)
  ) WITHOUT ROWID;`,

  // 4
  `
  CREATE TABLE notes (key TEXT NOT NULL, until INTEGER NOT NULL, note TEXT NOT NULL);
  CREATE INDEX notes_by_key ON notes (key);`,
];

/** The rest wait for their first use, so that an earlier version can still open a ledger that has needed none. */
export const ALWAYS_NEEDED = 1;
export const HAS_RECORDS = 2;
export const HAS_SHARES = 3;
export const HAS_NOTES = 4;
