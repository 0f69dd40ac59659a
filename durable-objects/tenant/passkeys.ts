/** People's passkeys. Like their sign-ins, these are no part of the head. */
import { LIMITS } from "../../schemas/limits.ts";
import type { Passkey } from "../../schemas/passkeys.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { randomHex } from "../../src/platform/random.ts";
import type { PasskeyClaim } from "../contract.ts";
import { first, scalar } from "../storage/sql.ts";
import type { Change } from "./changes.ts";
import { queryPeople } from "./people.ts";

export function listPasskeys(sql: SqlStorage, subject: string): Passkey[] {
  return queryPeople(sql, "SELECT record FROM passkeys WHERE subject = ? ORDER BY rowid", subject);
}

export function enrolPasskey({ sql, now, record }: Change, claim: PasskeyClaim): { passkey: Passkey } | Refusal {
  const { subject, public_key } = claim;
  if (listPasskeys(sql, subject).length >= LIMITS.person_passkeys)
    return overLimit("too_many", "The number of this person's passkeys", "person_passkeys");
  if (scalar(sql, "SELECT count(*) FROM passkeys") >= LIMITS.passkeys)
    return overLimit("too_many", "The number of this tenant's passkeys", "passkeys");
  if (first(sql, "SELECT 1 FROM passkeys WHERE public_key = ?", public_key))
    return refusal("invalid_request", "This passkey is enrolled already.", { path: "/public_key" });

  const passkey = { id: `psk_${randomHex(20)}`, ...claim, created_at: timestamp(now) };
  const values = [passkey.id, subject, public_key, JSON.stringify(passkey)];
  sql.exec("INSERT INTO passkeys (id, subject, public_key, record) VALUES (?, ?, ?, ?)", ...values);
  record({ type: "passkey.enrolled", target: passkey.id, approver: subject, public_key });
  return { passkey };
}

/** With an `owner`, it removes the passkey only if it is that person's. */
export function removePasskey({ sql, record }: Change, id: string, owner: string | undefined) {
  const query = "DELETE FROM passkeys WHERE id = ? AND subject = coalesce(?, subject) RETURNING record";
  const [passkey] = queryPeople<Passkey>(sql, query, id, owner ?? null);
  if (!passkey) return refusal("not_found", "No passkey has this id.");
  record({ type: "passkey.removed", target: id, approver: passkey.subject });
  return { passkey };
}

export function removePasskeysOf(change: Change, subject: string): void {
  for (const { id } of listPasskeys(change.sql, subject)) removePasskey(change, id, subject);
}
