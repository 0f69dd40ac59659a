/** A passkey in software, which signs as an authenticator does, and also as a faulty one would. */
import { p256 } from "@noble/curves/nist.js";
import { encode as base64url } from "jose/base64url";
import { statementBytes } from "../src/core/approval/statement.ts";

const PARAMETERS = {
  ES256: { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
  EdDSA: { name: "Ed25519" },
  RS256: { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256", modulusLength: 2048, publicExponent: Uint8Array.of(1, 0, 1) },
};

const utf8 = (text) => new TextEncoder().encode(text);
const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));

export async function newAuthenticator(origin: string, algorithm = "ES256", settings = {}) {
  const parameters = { ...PARAMETERS[algorithm], ...settings };
  const { privateKey, publicKey } = await crypto.subtle.generateKey(parameters, true, ["sign", "verify"]);
  const credential_id = base64url(crypto.getRandomValues(new Uint8Array(16)));
  const public_key = base64url(new Uint8Array(await crypto.subtle.exportKey("spki", publicKey)));

  async function sign(statement, { flags = 0b101, site = new URL(origin).hostname, ...asked } = {}) {
    const challenge = base64url(await sha256(statementBytes(statement)));
    const client = utf8(JSON.stringify({ type: "webauthn.get", challenge, origin, ...asked }));
    const authenticator = Uint8Array.of(...(await sha256(utf8(site))), flags, 0, 0, 0, 0);
    const signed = Uint8Array.of(...authenticator, ...(await sha256(client)));
    const raw = new Uint8Array(await crypto.subtle.sign(parameters, privateKey, signed));
    const signature = base64url(algorithm === "ES256" ? p256.Signature.fromBytes(raw).toBytes("der") : raw);
    return { credential_id, authenticator_data: base64url(authenticator), client_data: base64url(client), signature };
  }
  return { enrolment: { name: "Phone", credential_id, algorithm, public_key }, sign };
}
