/** A released migration is never edited or reordered: add another. docs/storage.md describes the tables. */
export const MIGRATIONS = [
  // 1
  `
  CREATE TABLE tenant (state TEXT NOT NULL);

  -- Live keys only, and no secret: a credential is a MAC over its key's id.
  CREATE TABLE keys (id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);

  CREATE TABLE grants (id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);

  CREATE TABLE webhooks (id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);

  CREATE TABLE releases (
    number INTEGER PRIMARY KEY, registry INTEGER NOT NULL, policy INTEGER NOT NULL, created_at INTEGER NOT NULL
  );
  CREATE TABLE snapshots (
    kind TEXT NOT NULL, version INTEGER NOT NULL, content TEXT NOT NULL, digest TEXT NOT NULL,
    PRIMARY KEY (kind, version)
  ) WITHOUT ROWID;
  CREATE TABLE tool_versions (
    name TEXT NOT NULL, digest TEXT NOT NULL, version INTEGER NOT NULL, PRIMARY KEY (name, digest)
  ) WITHOUT ROWID;

  -- The sign-in links that have been used, until they expire. A link itself is a MAC, and is not stored.
  CREATE TABLE sign_ins (expires_at INTEGER, nonce TEXT, PRIMARY KEY (expires_at, nonce)) WITHOUT ROWID;

  CREATE TABLE blobs (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (name, part));

  CREATE TABLE chain (
    count INTEGER NOT NULL, chain TEXT NOT NULL, seq INTEGER NOT NULL, hash TEXT, part INTEGER NOT NULL, home TEXT NOT NULL
  );
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, count INTEGER NOT NULL, chain TEXT NOT NULL, seq INTEGER NOT NULL, hash TEXT NOT NULL,
    lines TEXT NOT NULL
  );`,

  // 2
  `
  -- A release that records, until its last record has expired. needed_until is set when it stops being the active one.
  CREATE TABLE recorded_releases (number INTEGER PRIMARY KEY, keep INTEGER NOT NULL, needed_until INTEGER);`,

  // 3
  `
  CREATE TABLE identity_providers (id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);

  -- No secret: a credential is a MAC over its sign-in's id. One that is ended is deleted.
  CREATE TABLE people_sign_ins (
    id TEXT NOT NULL UNIQUE, subject TEXT NOT NULL, provider TEXT NOT NULL, kind TEXT NOT NULL,
    expires_at INTEGER NOT NULL, record TEXT NOT NULL
  );
  CREATE INDEX people_sign_ins_by_subject ON people_sign_ins (subject);
  CREATE INDEX people_sign_ins_by_end ON people_sign_ins (expires_at);

  CREATE TABLE passkeys (
    id TEXT NOT NULL UNIQUE, subject TEXT NOT NULL, public_key TEXT NOT NULL UNIQUE, record TEXT NOT NULL
  );
  CREATE INDEX passkeys_by_subject ON passkeys (subject);`,

  // 4
  `
  CREATE TABLE servers (name TEXT PRIMARY KEY, record TEXT NOT NULL);`,

  // 5
  `
  -- No table. A version that knows nothing of a move to another master secret must not open a tenant that has made one.
  SELECT 1;`,
];

/** The rest wait for their first use, so that an earlier version can still open a tenant that has had none. */
export const ALWAYS_NEEDED = 1;
export const HAS_RECORDED_RELEASES = 2;
export const HAS_PEOPLE = 3;
export const HAS_SERVERS = 4;
export const HAS_MOVED = 5;
