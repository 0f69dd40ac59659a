import * as v from "valibot";
import { matching } from "./fields.ts";

/** Hex digits in a ledger's address. It follows the prefix of every id that the ledger gives out. */
export const ADDRESS_LENGTH = 24;

function ledgerId<const Kind extends string>(prefix: string, kind: Kind, digits: number) {
  const form = new RegExp(`^${prefix}_[0-9a-f]{${ADDRESS_LENGTH + digits}}$`);
  return v.pipe(v.string(), v.regex(form, `must be an id that starts with ${prefix}_`), v.brand(kind));
}

export const SessionID = ledgerId("ses", "SessionID", 20);
export type SessionID = v.InferOutput<typeof SessionID>;

export const DecisionID = ledgerId("dec", "DecisionID", 20);
export type DecisionID = v.InferOutput<typeof DecisionID>;

export const ChallengeID = ledgerId("chl", "ChallengeID", 20);
export type ChallengeID = v.InferOutput<typeof ChallengeID>;

export const GrantID = ledgerId("grt", "GrantID", 20);
export type GrantID = v.InferOutput<typeof GrantID>;

/** Stands in the id of a tenant-wide grant, which no ledger holds. */
export const TENANT_ADDRESS = "0".repeat(ADDRESS_LENGTH);

/** It starts with its session's id. */
export const DelegationID = ledgerId("dlg", "DelegationID", 36);
export type DelegationID = v.InferOutput<typeof DelegationID>;

// These two also carry the key of their call's row, so that the row needs no second index.
export const AuthorizationID = ledgerId("aut", "AuthorizationID", 56);
export type AuthorizationID = v.InferOutput<typeof AuthorizationID>;

export const ReceiptID = ledgerId("rcp", "ReceiptID", 44);
export type ReceiptID = v.InferOutput<typeof ReceiptID>;

export const KeyID = matching(/^key_[0-9a-f]{20}$/, "must be an id that starts with key_");

export const ProviderID = matching(/^idp_[0-9a-f]{20}$/, "must be an id that starts with idp_");

export const SignInID = matching(/^sin_[0-9a-f]{20}$/, "must be an id that starts with sin_");

/** A person's sign-in stands wherever a key's id does: in a credential, behind a session and in the log. */
export function isSignInID(id: string): boolean {
  return id.startsWith("sin_");
}

export const TenantID = matching(
  /^[a-z0-9][a-z0-9_-]{0,62}$/,
  "must be 1 to 63 lower-case letters, digits, dashes or underscores",
);

/** The ledger that gave out an id. */
export function addressOf(id: string): string {
  return id.slice(4, 4 + ADDRESS_LENGTH);
}

/** What follows the address in an id: the part that is unique within its ledger. */
export function localPart(id: string): string {
  return id.slice(4 + ADDRESS_LENGTH);
}
