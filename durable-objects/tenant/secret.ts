/** A tenant's part in the rotation of the master secret. The Worker does the cryptography, and no secret comes here. */
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import { hasLapsed, type SecretMove, type TenantState } from "../contract.ts";
import { hasTable } from "../storage/sql.ts";
import { type Change, rotateSigningKey } from "./changes.ts";
import { findKey } from "./keys.ts";

/** The tables behind `sealedIn`. */
const WITH_SEALED = ["webhooks", "identity_providers", "servers"];

/** Its events are of a type that every verifier knows, so that the first can still read the log. */
export function moveSecret(change: Change, move: SecretMove): { update: Partial<TenantState> } | Refusal {
  const { sql, record, head } = change;
  const { revision, secret, resealed } = move;
  // What was sealed since would be left behind, and a generation that began since would change its key.
  if (revision !== head.revision)
    return refusal("unavailable", "The tenant changed while it was being moved. Try again.", { retry_after: 1 });

  let update: Partial<TenantState> = {};
  if (secret) {
    // Keys from before an earlier move have lost their secret. The oldest of the rest are dropped, so that the limit on
    // signing keys cannot block a move.
    const retired = head.signing.retired
      .filter(({ generation }) => generation >= (head.secret?.moved?.generation ?? 1))
      .slice(0, LIMITS.signing_keys - 2);
    const rotated = rotateSigningKey({ ...change, head: { ...head, signing: { ...head.signing, retired } } });
    if (isRefusal(rotated)) return rotated;
    update = { ...rotated.update, secret };
  }
  for (const table of WITH_SEALED.filter((each) => hasTable(sql, each))) {
    const reseal = `UPDATE ${table} SET record = json_set(record, '$.sealed', ?) WHERE record ->> 'sealed' = ?`;
    for (const [before, after] of resealed) sql.exec(reseal, after, before);
  }
  record({ type: "key.rotated", target: "MASTER_SECRET" });
  return { update };
}

export function reissue({ now, record, head }: Change, id: string): { id: string } | Refusal {
  const key = findKey(head, id);
  const isLive = key ? !hasLapsed(key, now) : head.webhooks.some((webhook) => webhook.id === id);
  if (!isLive) return refusal("not_found", "No live key or webhook has this id.");
  record({ type: "key.rotated", target: id });
  return { id };
}
