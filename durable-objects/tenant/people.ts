/** A tenant's OpenID providers, which are part of the head, and its people's sign-ins, which are not. */
import type { KeyHolder } from "../../schemas/activity.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { SignIn, SignInPage } from "../../schemas/people.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { randomHex } from "../../src/platform/random.ts";
import {
  NO_PROVIDER,
  type ProviderClaim,
  type ProviderRecord,
  type SignInClaim,
  type SignInSelection,
  type TenantState,
} from "../contract.ts";
import { first, scalar, storedRecords, versionOf } from "../storage/sql.ts";
import type { Change } from "./changes.ts";
import { rememberHolder } from "./keys.ts";
import { HAS_PEOPLE } from "./migrations.ts";

/** Each new sign-in clears away this many that have expired. */
const SWEPT = 16;

function hasPeople(sql: SqlStorage): boolean {
  return versionOf(sql) >= HAS_PEOPLE;
}

/** Runs a query on the tables of providers, sign-ins and passkeys, which the tenant may not have yet. */
export function queryPeople<Stored>(sql: SqlStorage, query: string, ...bindings: unknown[]): Stored[] {
  return hasPeople(sql) ? storedRecords(sql, query, ...bindings) : [];
}

export function readProviders(sql: SqlStorage): ProviderRecord[] {
  return queryPeople(sql, "SELECT record FROM identity_providers ORDER BY rowid");
}

export function createProvider(
  change: Change,
  claim: ProviderClaim,
): { provider: ProviderRecord; update: Partial<TenantState> } | Refusal {
  const { sql, now, record, head } = change;
  const others = head.providers ?? [];
  if (others.length >= LIMITS.identity_providers)
    return overLimit("too_many", "The number of identity providers", "identity_providers");
  if (others.some(({ issuer, client_id }) => issuer === claim.issuer && client_id === claim.client_id))
    return refusal("invalid_request", "A provider has this issuer and client_id. Delete it first.", {
      path: "/issuer",
    });

  const id = `idp_${randomHex(20)}`;
  const prefix = claim.prefix ?? (others.some((other) => other.prefix === undefined) ? `${id}:` : undefined);
  if (others.some((other) => other.prefix === prefix))
    return refusal("invalid_request", "prefix is that of another provider.", { path: "/prefix" });

  // Until now, the provider with no prefix was free to use names that begin with this one.
  const namesake =
    "subject GLOB ?1 OR EXISTS (SELECT 1 FROM json_each(people_sign_ins.record, '$.groups') WHERE value GLOB ?1)";
  if (prefix) endEach(change, remove(sql, namesake, `${prefix}*`));
  const provider: ProviderRecord = { ...claim, id, prefix, created_at: timestamp(now) };
  sql.exec("INSERT INTO identity_providers (id, record) VALUES (?, ?)", id, JSON.stringify(provider));
  record({ type: "identity_provider.created", target: id, issuer: provider.issuer });
  return { provider, update: { providersChangedIn: head.revision + 1 } };
}

/** One event stands for the end of all of its sign-ins, however many there are. */
export function deleteProvider({ sql, record, head }: Change, id: string): { id: string } | Refusal {
  if (!head.providers?.some((provider) => provider.id === id)) return NO_PROVIDER;
  sql.exec("DELETE FROM people_sign_ins WHERE provider = ?", id);
  sql.exec("DELETE FROM identity_providers WHERE id = ?", id);
  record({ type: "identity_provider.deleted", target: id });
  return { id };
}

export function startSignIn({ sql, now, record, head }: Change, claim: SignInClaim): SignIn | Refusal {
  const { lifetimeMs, revision, ...fields } = claim;
  // Which names a provider may use depends on the others, so the Worker must have known them all.
  if (revision < (head.providersChangedIn ?? 0) || !head.providers?.some(({ id }) => id === claim.provider))
    return refusal("unavailable", "The tenant's identity providers have just changed. Sign in again.");
  sql.exec(
    "DELETE FROM people_sign_ins WHERE rowid IN (SELECT rowid FROM people_sign_ins WHERE expires_at <= ? LIMIT ?)",
    now,
    SWEPT,
  );
  if (scalar(sql, "SELECT count(*) FROM people_sign_ins") >= LIMITS.sign_ins)
    return overLimit("too_many", "The number of this tenant's sign-ins", "sign_ins");

  const [id, expiresAt] = [`sin_${randomHex(20)}`, now + lifetimeMs];
  const signIn: SignIn = { id, ...fields, created_at: timestamp(now), expires_at: timestamp(expiresAt) };
  const { subject, provider, kind, roles, expires_at } = signIn;
  sql.exec(
    "INSERT INTO people_sign_ins (id, subject, provider, kind, expires_at, record) VALUES (?, ?, ?, ?, ?, ?)",
    id,
    subject,
    provider,
    kind,
    expiresAt,
    JSON.stringify(signIn),
  );
  // Any other event names its person. An admin's changes name only the sign-in, which is soon forgotten.
  if (roles.includes("admin")) rememberHolder(sql, holderOf(signIn));
  record({ type: "sign_in.started", target: id, subject, provider, roles, expires_at });
  return signIn;
}

/** The sign-in that must end before its person may have another of this kind. */
export function findSurplus(sql: SqlStorage, { subject, kind }: SignInClaim, now: number): string | undefined {
  if (!hasPeople(sql)) return undefined;
  return first<{ id: string }>(
    sql,
    "SELECT id FROM people_sign_ins WHERE subject = ? AND kind = ? AND expires_at > ? ORDER BY rowid DESC LIMIT 1 OFFSET ?",
    subject,
    kind,
    now,
    LIMITS.person_sign_ins - 1,
  )?.id;
}

export function endSignIns(change: Change, which: SignInSelection): { ended: number } | Refusal {
  const { sql, now } = change;
  const [column, value] = "id" in which ? ["id", which.id] : ["subject", which.subject];
  const ended = remove(sql, `${column} = ? AND expires_at > ?`, value, now);
  if (ended.length === 0 && "id" in which) return refusal("not_found", "No live sign-in has this id.");
  endEach(change, ended);
  return { ended: ended.length };
}

/**
 * Deletes a subject's sign-ins, also those that have expired and wait to be swept. Answers with whether any was live.
 */
export function forgetSignIns(change: Change, subject: string): boolean {
  const live = remove(change.sql, "subject = ? AND expires_at > ?", subject, change.now);
  endEach(change, live);
  remove(change.sql, "subject = ?", subject);
  return live.length > 0;
}

function remove(sql: SqlStorage, condition: string, ...bindings: unknown[]): SignIn[] {
  return queryPeople(sql, `DELETE FROM people_sign_ins WHERE ${condition} RETURNING record`, ...bindings);
}

function endEach({ record }: Change, removed: readonly SignIn[]): void {
  for (const { id, subject } of removed) record({ type: "sign_in.ended", target: id, subject });
}

export function findSignIn(sql: SqlStorage, id: string, now: number): SignIn | undefined {
  return queryPeople<SignIn>(sql, "SELECT record FROM people_sign_ins WHERE id = ? AND expires_at > ?", id, now)[0];
}

/** The live sign-ins, the newest first. */
export function listSignIns(
  sql: SqlStorage,
  { subject, before, limit }: { subject: string | undefined; before: number; limit: number },
  now: number,
): SignInPage {
  if (!hasPeople(sql)) return { items: [] };
  const rows = sql
    .exec<{ place: number; record: string }>(
      `SELECT rowid AS place, record FROM people_sign_ins
       WHERE ${subject === undefined ? "?1 IS NULL" : "subject = ?1"} AND rowid < ?2 AND expires_at > ?3
       ORDER BY rowid DESC LIMIT ?4`,
      subject ?? null,
      before,
      now,
      limit + 1,
    )
    .toArray();
  const shown = rows.slice(0, limit);
  return {
    items: shown.map(({ record }) => JSON.parse(record)),
    cursor: rows.length > limit ? String(shown.at(-1)?.place) : undefined,
  };
}

/** A sign-in that runs out is not marked as revoked, as a key is: nearly all in the log have. */
export function holderOf({ id, subject }: SignIn): KeyHolder {
  return { id, name: "signed in", principal: subject, revoked: false };
}
