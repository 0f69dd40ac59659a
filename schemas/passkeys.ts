import * as v from "valibot";
import { described, matching, page } from "./fields.ts";
import { Name, Timestamp } from "./primitives.ts";

/** 4 KiB holds a credential id of WebAuthn's longest, an RSA key of 8,192 bits, and any browser's client data. */
const Bytes = matching(
  /^(?=.{2,4096}$)([\w-]{4})*([\w-]{2,3})?$/,
  "must be up to 4,096 characters of unpadded base64url",
);

export const PasskeyID = matching(/^psk_[0-9a-f]{20}$/, "must be an id that starts with psk_");

export const PasskeyAlgorithm = v.picklist(["ES256", "EdDSA", "RS256"]);
export type PasskeyAlgorithm = v.InferOutput<typeof PasskeyAlgorithm>;

export const NewPasskey = v.strictObject({
  name: described(Name, "What its owner calls it, such as the device."),
  credential_id: Bytes,
  algorithm: PasskeyAlgorithm,
  public_key: described(Bytes, "As SubjectPublicKeyInfo, which is what a browser's `getPublicKey()` gives."),
});
export type NewPasskey = v.InferOutput<typeof NewPasskey>;

export const Passkey = v.strictObject({
  id: PasskeyID,
  subject: Name,
  issuer: described(v.string(), "It signs only for a sign-in from this issuer."),
  ...NewPasskey.entries,
  created_at: Timestamp,
});
export type Passkey = v.InferOutput<typeof Passkey>;

export const PasskeyPage = page(Passkey);
export type PasskeyPage = v.InferOutput<typeof PasskeyPage>;

export const PasskeyQuery = v.strictObject({
  subject: v.optional(described(Name, "Admins only. Your own, if absent.")),
});
export type PasskeyQuery = v.InferOutput<typeof PasskeyQuery>;

const signed = { authenticator_data: Bytes, client_data: Bytes };

/** What a browser's `navigator.credentials.get` gives, when its challenge is the SHA-256 of the statement. */
export const Assertion = v.strictObject({ credential_id: Bytes, ...signed, signature: Bytes });
export type Assertion = v.InferOutput<typeof Assertion>;

/** What a passkey's signature is over, in place of the bare statement. */
export const PasskeyEnvelope = v.strictObject({ algorithm: PasskeyAlgorithm, ...signed });
export type PasskeyEnvelope = v.InferOutput<typeof PasskeyEnvelope>;

export const PasskeySigned = { passkey: PasskeyEnvelope, public_key: Bytes, signature: Bytes };
