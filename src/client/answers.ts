/**
 * Recognises the answers that a caller acts on. A proxy or a captive portal can say 200 to anything, and that must not
 * pass for permission. Fields that a newer service adds are let through.
 */
import type { Decision, Receipt, Verification } from "../../schemas/calls.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import type { Problem } from "../../schemas/problems.ts";

function isId(value: unknown, prefix: string): boolean {
  return typeof value === "string" && value.startsWith(`${prefix}_`);
}

function hasId(value: unknown, prefix: string): value is JsonObject {
  return isJsonObject(value) && isId(value.id, prefix);
}

export function isProblem(value: unknown): value is Problem {
  return (
    isJsonObject(value) &&
    typeof value.code === "string" &&
    typeof value.detail === "string" &&
    typeof value.status === "number"
  );
}

export function isReceipt(value: unknown): value is Receipt {
  return (
    hasId(value, "rcp") &&
    isId(value.authorization_id, "aut") &&
    typeof value.consumed_at === "string" &&
    Array.isArray(value.capabilities) &&
    isJsonObject(value.audit)
  );
}

export function isVerification(value: unknown): value is Verification {
  return isJsonObject(value) && value.valid === true && isId(value.authorization_id, "aut");
}

export function isChallenge(value: unknown): value is Challenge {
  return hasId(value, "chl") && typeof value.status === "string" && Array.isArray(value.responses);
}

/** Whether this is a decision that holds what its outcome promises: an allow of a consuming call holds a receipt. */
export function isDecision(value: unknown, consuming: boolean | undefined): value is Decision {
  if (!isJsonObject(value) || !isId(value.decision_id, "dec")) return false;
  const { outcome, reasons } = value;
  if (!Array.isArray(reasons) || !reasons.every(isJsonObject)) return false;
  if (outcome === "allow") return consuming ? isReceipt(value.receipt) : hasId(value.authorization, "aut");
  return outcome === "confirm" ? hasId(value.challenge, "chl") : outcome === "deny";
}

/** Whether these are the decisions of a batch: one for each of its calls. */
export function areDecisions(value: unknown, calls: readonly { consume?: boolean | undefined }[]): value is Decision[] {
  return (
    Array.isArray(value) &&
    value.length === calls.length &&
    calls.every(({ consume }, index) => isDecision(value[index], consume))
  );
}
