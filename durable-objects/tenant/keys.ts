import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import type { Key, NewKey } from "../../schemas/tenants.ts";
import { randomHex } from "../../src/platform/random.ts";
import type { TenantState } from "../contract.ts";
import type { Change } from "./change.ts";

export function readKeys(sql: SqlStorage): Map<string, Key> {
  const rows = sql.exec<{ id: string; record: string }>("SELECT id, record FROM keys ORDER BY rowid");
  return new Map(Array.from(rows, ({ id, record }) => [id, JSON.parse(record)]));
}

export function createKey({ sql, now, record, head }: Change, fields: NewKey): { key: Key } | Refusal {
  if (head.keys.size >= LIMITS.keys) return overLimit("too_many", "The number of keys", "keys");
  const key = { id: `key_${randomHex(20)}`, ...fields, created_at: timestamp(now) };
  sql.exec("INSERT INTO keys (id, record) VALUES (?, ?)", key.id, JSON.stringify(key));
  record({
    type: "key.created",
    target: key.id,
    roles: key.roles,
    approver: key.principal,
    public_key: key.public_key,
  });
  return { key };
}

export function revokeKey({ sql, record, head }: Change, id: string): { id: string } | Refusal {
  if (!head.keys.has(id)) return refusal("not_found", "No live key has this id.");
  if (![...head.keys.values()].some((key) => key.id !== id && key.roles.includes("admin"))) {
    return refusal("last_admin_key", "Create another admin key first.");
  }
  sql.exec("DELETE FROM keys WHERE id = ?", id);
  record({ type: "key.revoked", target: id });
  return { id };
}

export function rotateSigningKey({ now, record, head }: Change): { update: Pick<TenantState, "signing"> } | Refusal {
  const { generation } = head.signing;
  const retired = head.signing.retired.filter(({ until }) => now < until);
  if (retired.length + 1 >= LIMITS.signing_keys)
    return overLimit("too_many", "The number of signing keys in use", "signing_keys");
  // A Worker may sign with the old key until its lease ends, and that token lives for its own lifetime more.
  const until = now + head.leaseMs + LIMITS.authorization_seconds * 1000;
  record({ type: "key.rotated", target: String(generation + 1) });
  return { update: { signing: { generation: generation + 1, retired: [{ generation, until }, ...retired] } } };
}
