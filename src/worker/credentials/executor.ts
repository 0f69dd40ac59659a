import type { Call, IdempotencyKey } from "../../../schemas/calls.ts";
import { isRefusal, type Refusal, refusal } from "../../../schemas/problems.ts";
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
 * Names one execution attempt. It is bound to the credential, so nobody else can use the key. A call with an id has the
 * same attempt alone and in any batch, but each repeat of it within a batch has another, so that the receipt is not given
 * twice. A call with no id is known only by its index.
 */
export function attemptOf(
  { credential }: Caller,
  key: IdempotencyKey | undefined,
  calls: readonly (Call | Refusal)[] = [],
  index = 0,
): string | undefined {
  const call = calls[index];
  const { call_id, parent } = call && !isRefusal(call) ? call : {};
  const isRepeat = (other: Call | Refusal) =>
    call_id === undefined ||
    (!isRefusal(other) && other.consume && other.call_id === call_id && other.parent === parent);
  return key && shortDigest(`${credential.id}/${calls.slice(0, index).filter(isRepeat).length}/${key}`);
}
