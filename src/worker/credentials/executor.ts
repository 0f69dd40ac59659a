import type { IdempotencyKey } from "../../../schemas/calls.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { coversName, type NamePatterns } from "../../core/authority/names.ts";
import { shortDigest } from "../../core/digest.ts";
import type { Caller } from "./caller.ts";

/** The tools whose calls a credential may consume and report. */
export function executedBy({ key, session }: Caller): NamePatterns {
  if (session) return session.claims.executes ?? [];
  return key.roles.includes("executor") ? (key.ceiling?.tools ?? "*") : [];
}

export function checkExecutes(caller: Caller, tool: string): Refusal | undefined {
  if (coversName(executedBy(caller), tool)) return undefined;
  const needed = caller.session
    ? "the session's `executes` to cover it"
    : "the executor role, and a ceiling that covers it";
  return refusal("forbidden", `To consume a call to this tool, a credential needs ${needed}.`);
}

/**
 * Names one execution attempt. It is bound to the credential, so nobody else can use the key, and to the call's place
 * in its batch, so that naming one call twice there does not yield its receipt twice.
 */
export function attemptOf({ credential }: Caller, key: IdempotencyKey | undefined, index = 0): string | undefined {
  return key && shortDigest(`${credential.id}/${index}/${key}`);
}
