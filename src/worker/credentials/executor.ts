import type { IdempotencyKey } from "../../../schemas/calls.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import type { Scope } from "../../../schemas/scope.ts";
import { coversName } from "../../core/authority/names.ts";
import { shortDigest } from "../../core/digest.ts";
import type { Caller } from "./caller.ts";

/** The calls that a credential may consume and report. */
export function executedBy({ key, session }: Caller): Scope {
  if (key?.ceiling && key.roles.includes("executor")) return key.ceiling;
  const tools = session ? session.claims.executes : key.roles.includes("executor") ? "*" : undefined;
  return { tools: tools ?? [], capabilities: "*", resources: "*" };
}

export function checkExecutes(caller: Caller, tool: string): Refusal | undefined {
  if (coversName(executedBy(caller).tools, tool)) return undefined;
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
