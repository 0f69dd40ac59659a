import { isSignInID, type SessionID } from "../../schemas/ids.ts";
import { DEFAULTS, LIMITS } from "../../schemas/limits.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import { isRefusal, overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { checkClaimsSize } from "../../src/core/authority/claims.ts";
import { digestJson } from "../../src/core/digest.ts";
import type { Session } from "../../src/core/state/view.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import type { FullSession, Renewal, SessionOpening, SessionRecord } from "../contract.ts";
import { first, scalar } from "../storage/sql.ts";
import type { Transaction } from "./transaction.ts";

/** How long an ended session's calls are remembered, for a retry that was on its way. */
const SESSION_GRACE_MS = 5 * 60_000;

export const NO_SESSION = refusal("not_found", "No session has this id. One that has ended is soon forgotten.");

export function findSession(
  { sql, now }: Transaction,
  id: SessionID,
): (Session & { callsPerMinute: number }) | undefined {
  type Stored = Record<"generation" | "expires_at" | "closed" | "influence_complete" | "calls_per_minute", number>;
  const row = first<Stored & { labels: string }>(
    sql,
    "SELECT generation, expires_at, closed, labels, influence_complete, calls_per_minute FROM sessions WHERE id = ?",
    id,
  );
  return (
    row && {
      id,
      status: row.closed ? "closed" : now < row.expires_at ? "open" : "expired",
      generation: row.generation,
      expiresAt: row.expires_at,
      labels: JSON.parse(row.labels),
      influenceComplete: row.influence_complete === 1,
      callsPerMinute: row.calls_per_minute,
    }
  );
}

export function readSession(tx: Transaction, id: SessionID): FullSession | Refusal {
  const session = findSession(tx, id);
  if (!session) return NO_SESSION;
  const record = parseStored(scalar<string>(tx.sql, "SELECT record FROM sessions WHERE id = ?", id));
  return { ...session, record: record as unknown as SessionRecord };
}

export function openSession(
  tx: Transaction,
  { request, key, pins, verifiedBy }: SessionOpening,
): FullSession | Refusal {
  const { sql, now } = tx;
  const { ttl = DEFAULTS.session_ttl, ...claims } = request;
  const opening = digestJson(verifiedBy ? { ...request, verifiedBy } : request);

  const existing = first<{ id: SessionID; opening: string }>(
    sql,
    "SELECT id, opening FROM sessions WHERE external_id = ? AND NOT closed AND expires_at > ?",
    claims.external_id ?? null,
    now,
  );
  if (existing) {
    const found = readSession(tx, existing.id);
    // A login reaches what a sign-in opened. So it must not find an application's session, nor plant one for it to find.
    const isSameKind = !isRefusal(found) && isSignInID(found.record.keys[0]) === isSignInID(key);
    if (existing.opening === opening && isSameKind) return found;
    return refusal("session_conflict", "An open session has this external_id and other claims. Close it first.");
  }
  if (countOpenSessions(tx) >= LIMITS.open_sessions) {
    return overLimit("too_many", "The number of this subject's open sessions", "open_sessions");
  }

  const id = `ses_${tx.address}${tx.random(20)}` as SessionID;
  const expiresAt = now + milliseconds(ttl);
  const record: SessionRecord = {
    v: 1,
    claims,
    keys: [key],
    pins,
    revision: tx.revision,
    createdAt: now,
    intentIssuedAt: now,
    extendsUntil: request.ttl === undefined ? now + LIMITS.session_seconds * 1000 : undefined,
    verifiedBy,
  };
  sql.exec(
    `INSERT INTO sessions (id, external_id, opening, generation, expires_at, closed, sweep_at, swept, labels, influence_complete, calls_per_minute, record)
     VALUES (?, ?, ?, 1, ?, 0, ?, 0, '[]', ?, ?, ?)`,
    id,
    claims.external_id ?? null,
    opening,
    expiresAt,
    expiresAt + SESSION_GRACE_MS,
    claims.influence_complete ? 1 : 0,
    claims.calls_per_minute ?? DEFAULTS.calls_per_minute,
    writeJson(record),
  );
  const proof = verifiedBy ? ({ verified: true, provider: verifiedBy } as const) : {};
  tx.record({ type: "session.opened", session: id, mode: claims.mode, digest: digestJson(claims.intent), ...proof });
  return readSession(tx, id);
}

function countOpenSessions({ sql, now }: Transaction): number {
  return scalar(sql, "SELECT count(*) FROM sessions WHERE sweep_at > ? AND NOT closed AND expires_at > ?", now, now);
}

/** Replaces the intent. Tokens, delegations and authorizations of the earlier generation stop working, and influence stays. */
export function renewIntent(tx: Transaction, id: SessionID, { intent, key, pins }: Renewal): FullSession | Refusal {
  const session = readSession(tx, id);
  if (isRefusal(session)) return session;
  if (session.status !== "open") return refusal("session_ended", "Open a new session.");

  const claims = { ...session.record.claims, intent };
  const oversized = checkClaimsSize(claims);
  if (oversized) return oversized;
  const keys = [session.record.keys[0], key] as const;
  const record: SessionRecord = {
    ...session.record,
    claims,
    keys,
    pins,
    revision: tx.revision,
    intentIssuedAt: tx.now,
  };
  tx.sql.exec("UPDATE sessions SET generation = generation + 1, record = ? WHERE id = ?", writeJson(record), id);
  tx.record({ type: "session.renewed", session: id, digest: digestJson(intent) });
  return readSession(tx, id);
}

/** The tokens that are out still end when they would have. Only a host can fetch one that lasts as long. */
export function keepOpenUntil({ sql }: Transaction, id: SessionID, time: number): void {
  sql.exec(
    "UPDATE sessions SET expires_at = ?2, sweep_at = ?3 WHERE id = ?1 AND expires_at < ?2",
    id,
    time,
    time + SESSION_GRACE_MS,
  );
}

export function markClosed(tx: Transaction, id: SessionID): void {
  tx.sql.exec("UPDATE sessions SET closed = 1, sweep_at = ? WHERE id = ?", tx.now + SESSION_GRACE_MS, id);
  tx.record({ type: "session.closed", session: id });
}
