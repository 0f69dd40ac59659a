import type { ChainLink, Receipt } from "../../../schemas/calls.ts";
import type { ReceiptID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { showResources } from "../resources/resource.ts";
import type { AuthorizationRecord } from "./issue.ts";
import { type AuthorizationConsumptionBinding, expectBinding } from "./validate.ts";

/** Evidence that one authorization was consumed, and where the audit chain says so. */
export type ConsumptionReceipt = Sealed<"ConsumptionReceipt", Receipt>;

const receipts = stage<ConsumptionReceipt>("ConsumptionReceipt");

/** Makes the receipt for a consumption. The caller stores the fact in the transaction that made `audit`. */
export function consumptionReceipt(
  boundary: HostCapabilityBoundary,
  binding: AuthorizationConsumptionBinding,
  id: ReceiptID,
  audit: ChainLink,
): ConsumptionReceipt {
  expectBinding(boundary, binding);
  return receipts.seal(boundary, showReceipt(binding.authorization, id, binding.validatedAt, audit));
}

export function showReceipt(authorization: AuthorizationRecord, id: ReceiptID, at: number, audit: ChainLink): Receipt {
  const { capabilities, resources, cwd } = envelopeOf(authorization);
  return { id, authorization_id: authorization.id, consumed_at: timestamp(at), capabilities, resources, cwd, audit };
}

/** What an authorized call may do and touch, and where. */
export function envelopeOf({ call }: AuthorizationRecord): Pick<Receipt, "capabilities" | "resources" | "cwd"> {
  return { capabilities: [...call.capabilities], resources: showResources(call.resources), cwd: call.cwd };
}
