/** A released migration is never edited or reordered: add another. docs/storage.md describes the tables. */
export const MIGRATIONS = [
  // 1
  `
  -- A challenge that is no longer pending keeps a row with no record until after its expiry, so that a late notice
  -- cannot bring it back. audiences says who might answer each, so a page never reads what is meant for others.
  CREATE TABLE challenges (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, responses INTEGER NOT NULL,
    expires_at INTEGER NOT NULL, record TEXT
  );
  CREATE INDEX challenges_by_expiry ON challenges (expires_at);
  CREATE TABLE audiences (audience TEXT NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (audience, number)) WITHOUT ROWID;

  CREATE TABLE holders (address TEXT PRIMARY KEY, noted_at INTEGER NOT NULL) WITHOUT ROWID;

  -- roster has one row: the revision of the copy, and the generation of the tenant's keys. queued is the length of
  -- an endpoint's pending bodies.
  CREATE TABLE roster (revision INTEGER NOT NULL, generation INTEGER NOT NULL);
  INSERT INTO roster VALUES (0, 1);
  CREATE TABLE endpoints (
    id TEXT PRIMARY KEY, record TEXT NOT NULL, disabled INTEGER NOT NULL DEFAULT 0,
    paused_until INTEGER NOT NULL DEFAULT 0, last_number INTEGER NOT NULL DEFAULT 0, queued INTEGER NOT NULL DEFAULT 0
  ) WITHOUT ROWID;

  -- ends_at is when a pending row is given up, or when any other is deleted. Only a pending row has a due_at.
  CREATE TABLE deliveries (
    webhook TEXT NOT NULL, number INTEGER NOT NULL, type TEXT NOT NULL, topic TEXT NOT NULL,
    created_at INTEGER NOT NULL, ends_at INTEGER NOT NULL, status TEXT NOT NULL, attempts INTEGER NOT NULL,
    last_attempt TEXT, due_at INTEGER, body TEXT, PRIMARY KEY (webhook, number)
  );
  CREATE INDEX deliveries_due ON deliveries (webhook, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX deliveries_pending ON deliveries (topic) WHERE due_at IS NOT NULL;
  CREATE INDEX deliveries_by_end ON deliveries (ends_at);`,
];
