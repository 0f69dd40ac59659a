/** A tenant's API keys. They are part of the head. */
import type { KeyHolder } from "../../schemas/activity.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { isBounded, type Key, type NewKey } from "../../schemas/tenants.ts";
import { jsonBytes } from "../../src/lang/json/write.ts";
import { randomHex } from "../../src/platform/random.ts";
import { allKeys, type Head, hasLapsed } from "../contract.ts";
import { deleteBlob, readBlob, writeBlob } from "../storage/rows.ts";
import { storedRecords } from "../storage/sql.ts";
import type { Change } from "./changes.ts";

/**
 * A key with an end or a subject is a blob. An earlier version would read a row of `keys` as a key with neither, and
 * would refuse a database with a new table. This way it opens the tenant, and takes such a key for a revoked one.
 */
const BOUNDED = "key/";
const REVOKED = "revoked/";

const LAST_ADMIN_KEY = refusal("last_admin_key", "Create another admin key first. One with a ttl does not count.");

export function readKeys(sql: SqlStorage): Pick<Head, "keys" | "boundedKeys"> {
  const byId = (query: string) => new Map(storedRecords<Key>(sql, query).map((key) => [key.id, key]));
  return {
    keys: byId("SELECT record FROM keys ORDER BY rowid"),
    // No key fills a blob's first part.
    boundedKeys: byId(`SELECT CAST(bytes AS TEXT) AS record FROM blobs WHERE name GLOB '${BOUNDED}*' ORDER BY rowid`),
  };
}

export function findKey({ keys, boundedKeys }: Head, id: string): Key | undefined {
  return keys.get(id) ?? boundedKeys?.get(id);
}

export function createKey({ sql, now, record, head }: Change, request: NewKey): { key: Key } | Refusal {
  const { ttl, ...fields } = request;
  const stored = [...allKeys(head).values()];
  const live = stored.filter((key) => !hasLapsed(key, now));
  if (live.length >= LIMITS.keys) return overLimit("too_many", "The number of keys", "keys");
  const end = ttl && { expires_at: timestamp(now + milliseconds(ttl)) };
  const key: Key = { id: `key_${randomHex(20)}`, ...fields, created_at: timestamp(now), ...end };
  if (jsonBytes([...live, key]) > LIMITS.tenant_keys_bytes)
    return overLimit("too_many", "The size of all keys together", "tenant_keys_bytes");

  for (const expired of stored.filter((each) => hasLapsed(each, now))) remove(sql, expired);
  if (isBounded(request)) writeBlob(sql, BOUNDED + key.id, JSON.stringify(key));
  else sql.exec("INSERT INTO keys (id, record) VALUES (?, ?)", key.id, JSON.stringify(key));
  record({
    type: "key.created",
    target: key.id,
    roles: key.roles,
    approver: key.principal,
    public_key: key.public_key,
    subject: key.subject,
    expires_at: key.expires_at,
  });
  return { key };
}

export function revokeKey({ sql, now, record, head }: Change, id: string): { id: string } | Refusal {
  const revoked = findKey(head, id);
  if (!revoked || hasLapsed(revoked, now)) return refusal("not_found", "No live key has this id.");
  if (!hasAdminBeside(head, [revoked])) return LAST_ADMIN_KEY;
  remove(sql, revoked);
  record({ type: "key.revoked", target: id });
  return { id };
}

/** Revokes the keys that act as or for a subject, and forgets whose they were. */
export function forgetKeysOf({ sql, now, record, head }: Change, subject: string): Refusal | undefined {
  const theirs = [...allKeys(head).values()].filter((key) => key.principal === subject || key.subject === subject);
  if (!hasAdminBeside(head, theirs)) return LAST_ADMIN_KEY;
  for (const key of theirs) {
    remove(sql, key);
    deleteBlob(sql, REVOKED + key.id);
    if (!hasLapsed(key, now)) record({ type: "key.revoked", target: key.id });
  }
  sql.exec(
    `DELETE FROM blobs WHERE name GLOB '${REVOKED}*'
     AND ? IN (CAST(bytes AS TEXT) ->> 'principal', CAST(bytes AS TEXT) ->> 'name')`,
    subject,
  );
  return undefined;
}

/** Neither a key that expires nor a person counts: time, or the provider, could then lock the tenant out. */
function hasAdminBeside({ keys }: Head, others: readonly Key[]): boolean {
  return [...keys.values()].some((key) => key.roles.includes("admin") && !others.includes(key));
}

function remove(sql: SqlStorage, key: Key): void {
  sql.exec("DELETE FROM keys WHERE id = ?", key.id);
  deleteBlob(sql, BOUNDED + key.id);
  rememberHolder(sql, holderOf(key, true));
}

/** The log names a credential only by its id. A table for these would keep an earlier version from opening the tenant. */
export function rememberHolder(sql: SqlStorage, holder: KeyHolder): void {
  writeBlob(sql, REVOKED + holder.id, JSON.stringify(holder));
}

export function findKeyHolder(sql: SqlStorage, head: Head, id: string, now: number): KeyHolder | undefined {
  const stored = findKey(head, id);
  if (stored) return holderOf(stored, hasLapsed(stored, now));
  const kept = readBlob(sql, REVOKED + id);
  return kept === undefined ? undefined : JSON.parse(kept);
}

function holderOf({ id, name, principal }: Key, revoked: boolean): KeyHolder {
  return { id, name, principal, revoked };
}
