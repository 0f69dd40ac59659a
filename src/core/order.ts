import type { Call } from "../../schemas/calls.ts";
import type { DecisionID, DelegationID, ReceiptID } from "../../schemas/ids.ts";
import { partsOf } from "./approval/edit.ts";
import type { Assessment } from "./assess.ts";
import { digestJson, shortDigest } from "./digest.ts";
import type { ActiveRelease } from "./release/release.ts";
import { logResources } from "./resources/resource.ts";
import type { CallOrder } from "./settle.ts";

/** With a `nonce`, it is a local read: its host has decided it, and it has run. */
export type OrderedCall = Call & { readonly nonce?: string | undefined };

/** What the service adds to a call. */
interface Given {
  readonly decision: DecisionID;
  readonly delegation: DelegationID | undefined;
  readonly attempt: string | undefined;
  readonly commitment: string | undefined;
}

/** Makes the order for `settle` out of a call and its assessment. */
export function orderFor(
  { registry, policy }: ActiveRelease,
  call: OrderedCall,
  { proposal, request, result }: Assessment,
  { decision, delegation, attempt, commitment }: Given,
): Omit<CallOrder, "pass" | "release"> {
  const { call_id, tool, cwd, parent, consume = false } = call;
  const registered = registry.definition(tool);
  const digest =
    proposal?.digestWith({ v: 1, tool, cwd }) ?? digestJson([tool, call.arguments_json ?? [call.arguments]]);
  return {
    decision,
    // A consumption with no call id is named by its attempt, so that a retry of it does not consume a second call.
    name: call_id !== undefined ? nameOfCall(call_id, delegation, parent) : consume ? attempt : undefined,
    fingerprint: digest.slice(0, 22),
    parts: proposal && registered && policy.mayEdit(tool) ? partsOf(registered, proposal.arguments, cwd) : undefined,
    about: {
      call_id,
      parent,
      // A name that is not in the registry is only the model's text, and stays out of the log.
      tool: registered?.name,
      tool_version: request && registered?.version,
      commitment,
      resources: request?.resources.length ? logResources(request.resources) : undefined,
    },
    consume,
    attempt,
    isLocal: call.nonce !== undefined || undefined,
    result,
  };
}

/** A call id belongs to one delegation and parent. */
export function nameOfCall(callId: string, delegation?: DelegationID, parent?: ReceiptID): string {
  return shortDigest(`${delegation}/${parent}/${callId}`);
}
