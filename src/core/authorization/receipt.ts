import type { ChainLink, Receipt } from "../../../schemas/calls.ts";
import type { ReceiptID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { type AuthorizationConsumptionBinding, expectBinding } from "./validate.ts";

/** Evidence that one authorization was consumed, and where the audit chain says so. */
export type ConsumptionReceipt = Sealed<"ConsumptionReceipt", Receipt>;

const receipts = stage<ConsumptionReceipt>("ConsumptionReceipt");

/** Makes the receipt for a consumption. The caller stores it in the transaction that made `audit`. */
export function consumptionReceipt(
  boundary: HostCapabilityBoundary,
  binding: AuthorizationConsumptionBinding,
  id: ReceiptID,
  audit: ChainLink,
): ConsumptionReceipt {
  expectBinding(boundary, binding);
  const { authorization, validatedAt } = binding;
  return receipts.seal(boundary, {
    id,
    authorization_id: authorization.id,
    consumed_at: timestamp(validatedAt),
    capabilities: [...authorization.call.capabilities],
    audit,
  });
}
