import * as v from "valibot";
import { described, optional } from "./fields.ts";
import { DelegationID } from "./ids.ts";
import { duration, Timestamp } from "./primitives.ts";
import { Scope } from "./scope.ts";

export const NewDelegation = v.strictObject({
  session_token: optional(v.string(), "Required with a host key: the token whose authority is delegated."),
  scope: described(Scope, "It must lie within the delegating token's."),
  ttl: optional(duration("session_seconds"), "It never outlives the delegating token, and lasts as long if absent."),
});
export type NewDelegation = v.InferOutput<typeof NewDelegation>;

export const Delegation = v.strictObject({
  id: DelegationID,
  token: described(v.string(), "The other agent's credential. It is used as a session's token is."),
  expires_at: Timestamp,
});
export type Delegation = v.InferOutput<typeof Delegation>;

export const RevokedDelegation = v.strictObject({ id: DelegationID, status: v.literal("revoked") });
export type RevokedDelegation = v.InferOutput<typeof RevokedDelegation>;
