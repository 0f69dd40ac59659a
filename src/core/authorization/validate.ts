import type { ChainLink, Receipt } from "../../../schemas/calls.ts";
import type { ReceiptID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { showResources } from "../resources/resource.ts";
import { type Authorization, type AuthorizationRecord, expectAuthorization } from "./issue.ts";

/** What the executor is about to do, from its own knowledge and not from the authorization. */
export interface Execution {
  readonly authorizationId: string;
  readonly subject: string;
  readonly tool: string;
  /** Recomputed from the arguments that will run. Absent if they cannot be read. */
  readonly requestDigest: string | undefined;
}

/** What is in force now. A definition is absent if its tool is gone, and an intent if its session or delegation has ended. */
export interface InForce {
  readonly definition: string | undefined;
  readonly policy: string;
  readonly intentGeneration: number | undefined;
}

/** Every expectation is spelled out, and exact equality is the contract. */
export interface AuthorizationValidationContext extends Execution, InForce {
  readonly now: number;
}

/** Proof that an authorization was valid for an execution at one moment. It spends nothing. */
export type AuthorizationConsumptionBinding = Sealed<
  "AuthorizationConsumptionBinding",
  { authorization: Authorization; validatedAt: number }
>;

const bindings = stage<AuthorizationConsumptionBinding>("AuthorizationConsumptionBinding");

export const ENDED = refusal("revoked", "Its session or delegation has ended, or the intent was renewed.");
export const EXPIRED = refusal("expired", "The authorization has expired. Authorize the call again.");

/** Checks an authorization against an execution and against what is in force, and changes nothing. */
export function validateAuthorization(
  boundary: HostCapabilityBoundary,
  authorization: Authorization,
  expected: AuthorizationValidationContext,
): AuthorizationConsumptionBinding | Refusal {
  expectAuthorization(boundary, authorization);
  const { call } = authorization;

  if (expected.authorizationId !== authorization.id) return mismatch("authorization_id");
  if (expected.subject !== call.subject) return mismatch("subject");
  if (expected.tool !== call.tool) return mismatch("tool");
  if (expected.requestDigest !== call.requestDigest) return mismatch("arguments", call.cwd && "arguments or directory");

  if (!(expected.now < authorization.expiresAt)) return EXPIRED;
  if (expected.intentGeneration !== call.intentGeneration) return ENDED;
  if (expected.definition !== call.definition) return refusal("definition_changed", "Authorize the call again.");
  if (expected.policy !== call.policy) return refusal("policy_changed", "Authorize the call again.");

  return bindings.seal(boundary, { authorization, validatedAt: expected.now });
}

function mismatch(field: string, named = field): Refusal {
  return refusal("binding_mismatch", `The call differs from the authorized one in its ${named}.`, {
    path: `/${field}`,
  });
}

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
  bindings.expect(boundary, binding);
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
