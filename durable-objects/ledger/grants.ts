import type { Grant } from "../../schemas/grants.ts";
import type { GrantID, SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { keysOfCall } from "../../src/core/approval/grant-keys.ts";
import {
  aboutGrant,
  checkRevoker,
  EXPIRED_GRANT_KEPT_MS,
  type GrantClaim,
  makeGrant,
  NO_GRANT,
} from "../../src/core/approval/grants.ts";
import { influenceOn } from "../../src/core/authority/influence.ts";
import { nameOfCall } from "../../src/core/order.ts";
import type { BoundCall } from "../../src/core/policy/residual.ts";
import { answerDigestOf } from "../../src/core/policy/residual.ts";
import type { DerivedResource } from "../../src/core/resources/resource.ts";
import { callKey } from "../../src/core/state/view.ts";
import { first, scalar, storedRecords } from "../storage/sql.ts";
import { findCall } from "./calls.ts";
import { numbersUnder } from "./grant-index.ts";
import { findSession, NO_SESSION } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

const PAGE_GRANTS = 100;
/** With no more than this many for a call, a ledger reads them all and needs no index. */
const FEW_GRANTS = 16;

function select({ sql }: Transaction, condition: string, ...bindings: unknown[]): Grant[] {
  return storedRecords(sql, `SELECT record FROM grants WHERE ${condition}`, ...bindings);
}

/** The grants that may bear on a call, the oldest first. */
export function grantsAbout(
  { sql }: Transaction,
  effect: Grant["effect"],
  call: BoundCall,
  asked: readonly DerivedResource[],
): Grant[] {
  const { tool, session, requestDigest } = call;
  const read = (source: string, rest: string, ...more: unknown[]) =>
    sql
      .exec<{ number: number; record: string }>(
        `SELECT number, record FROM ${source}
         WHERE tool = ?1 AND effect = ?2 AND coalesce(session, ?3) = ?3 AND coalesce(request, ?4) IN (?4, ?5) ${rest}`,
        ...[tool, effect, session, requestDigest, answerDigestOf(call), ...more],
      )
      .toArray();
  const readMany = () => {
    const keys = keysOfCall(effect, call, asked);
    if (!keys) return read("grants", "");
    const numbers = JSON.stringify(numbersUnder(sql, { effect, tool }, keys));
    return read("grants NOT INDEXED", "AND number IN (SELECT value FROM json_each(?6))", numbers);
  };
  const some = read("grants", `LIMIT ${FEW_GRANTS + 1}`);
  const rows = some.length <= FEW_GRANTS ? some : readMany();
  return rows.sort((a, b) => a.number - b.number).map(({ record }) => JSON.parse(record));
}

export function hasDenyGrants({ sql }: Transaction): boolean {
  return first(sql, "SELECT 1 FROM grants WHERE effect = 'deny' LIMIT 1") !== undefined;
}

/** The tools that a live deny grant is about, for one session. */
export function deniedTools({ sql, now }: Transaction, session: SessionID): string[] {
  const rows = sql.exec<{ tool: string }>(
    `SELECT DISTINCT tool FROM grants
     WHERE effect = 'deny' AND coalesce(session, ?1) = ?1 AND coalesce(keep_until > ?2, TRUE)`,
    session,
    now + EXPIRED_GRANT_KEPT_MS,
  );
  return Array.from(rows, ({ tool }) => tool);
}

export function findGrant(tx: Transaction, id: GrantID): Grant | undefined {
  return select(tx, "id = ?", id)[0];
}

export function useGrant({ sql }: Transaction, { id, uses }: Grant): void {
  if (uses !== undefined)
    sql.exec("UPDATE grants SET record = json_set(record, '$.uses', CAST(? AS INTEGER)) WHERE id = ?", uses - 1, id);
}

/** Checks a grant and gives it its id, without storing it. `givenIn` is the session that it was given in. */
export function draftGrant(tx: Transaction, claim: GrantClaim, givenIn = claim.session_id): Grant | Refusal {
  const { session_id: sessionId, call_id: callId } = claim;
  const session = sessionId && findSession(tx, sessionId);
  if (sessionId && (!session || (claim.subject ?? tx.subject) !== tx.subject)) return NO_SESSION;
  if (session && session.status !== "open")
    return refusal("session_ended", "A grant cannot be made for a session that has ended.");
  if (claim.created_by.as === "relay" && claim.created_by.id !== tx.subject) {
    return refusal("forbidden", "Through a relay, people make grants only for themselves.");
  }

  const call = callId === undefined || !sessionId ? undefined : findCall(tx, callKey(sessionId, nameOfCall(callId)));
  const seen = call?.request;
  if (callId !== undefined && (seen?.tool !== claim.tool || (claim.request_digest ?? seen.digest) !== seen.digest)) {
    return refusal("not_found", "The session has proposed no such call to this tool. Send session_id with call_id.", {
      path: "/call_id",
    });
  }
  // A subject at the limit can still be stopped: deny grants are counted apart.
  if (scalar(tx.sql, "SELECT count(*) FROM grants WHERE effect = ?", claim.effect) >= LIMITS.grants) {
    return overLimit("too_many", "The number of this subject's grants", "grants");
  }
  const given = claim.effect === "allow" && givenIn ? findSession(tx, givenIn) : undefined;
  const id = `grt_${tx.address}${tx.random(20)}` as GrantID;
  return makeGrant(
    {
      ...claim,
      subject: tx.subject,
      given_in: given && { session_id: given.id, labels: [...influenceOn(tx.boundary, given).labels] },
      request_digest: seen?.digest ?? claim.request_digest,
      fingerprint: call?.fingerprint ?? claim.fingerprint,
    },
    id,
    tx.now,
    session?.expiresAt,
  );
}

export function storeGrant(tx: Transaction, grant: Grant): Grant {
  tx.sql.exec(
    "INSERT INTO grants (id, tool, effect, session, request, keep_until, record) VALUES (?, ?, ?, ?, ?, ?, ?)",
    grant.id,
    grant.tool,
    grant.effect,
    grant.session_id ?? null,
    grant.fingerprint ? null : (grant.request_digest ?? null),
    grant.expires_at === undefined ? null : Date.parse(grant.expires_at) + EXPIRED_GRANT_KEPT_MS,
    JSON.stringify(grant),
  );
  tx.record({ type: "standing_grant.created", ...aboutGrant(grant) });
  return grant;
}

export function createGrant(tx: Transaction, claim: GrantClaim): Grant | Refusal {
  const grant = draftGrant(tx, claim);
  return isRefusal(grant) ? grant : storeGrant(tx, grant);
}

export function revokeGrant(tx: Transaction, id: GrantID, by: Grant["created_by"]): Grant | Refusal {
  const grant = findGrant(tx, id);
  if (!grant) return NO_GRANT;
  const refused = checkRevoker(grant, by);
  if (refused) return refused;
  tx.sql.exec("DELETE FROM grants WHERE id = ?", id);
  tx.record({ type: "standing_grant.revoked", ...aboutGrant(grant), approver: by.id });
  return grant;
}

/** A page of the subject's grants, oldest first. `next` is where the following page starts. */
export function listGrants(
  tx: Transaction,
  after: number,
  session: SessionID | undefined,
): { grants: Grant[]; next: number | undefined } {
  const grants = select(
    tx,
    "number > ?1 AND (?2 IS NULL OR session = ?2) ORDER BY number LIMIT ?3",
    after,
    session ?? null,
    PAGE_GRANTS,
  );
  const last = grants[PAGE_GRANTS - 1];
  return {
    grants,
    next: last && first<{ number: number }>(tx.sql, "SELECT number FROM grants WHERE id = ?", last.id)?.number,
  };
}

export function deleteLapsedGrants({ sql, now }: Transaction): void {
  sql.exec("DELETE FROM grants WHERE keep_until <= ?", now);
}
