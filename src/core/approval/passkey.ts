/** A passkey's signature over a statement, inside WebAuthn's envelope. The Worker and the verifier both check it here. */
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import * as v from "valibot";
import type { PasskeyAlgorithm, PasskeyEnvelope } from "../../../schemas/passkeys.ts";
import { orNothing } from "../../lang/or-nothing.ts";
import { type Statement, statementBytes } from "./statement.ts";

/** WebCrypto's parameters for each, both to import a key and to verify. */
const ALGORITHMS = {
  ES256: { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
  EdDSA: { name: "Ed25519" },
  RS256: { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" },
} as const;

const FLAGS_AT = 32;
const PRESENT_AND_VERIFIED = 0b101;
const P256_BYTES = 32;

const ClientData = v.object({
  type: v.literal("webauthn.get"),
  challenge: v.string(),
  origin: v.pipe(v.string(), v.url()),
  crossOrigin: v.optional(v.literal(false)),
});

/** Gives nothing if the bytes are no key of this algorithm. */
export function importPasskey(algorithm: PasskeyAlgorithm, publicKey: string) {
  const bytes = new Uint8Array(fromBase64url(publicKey));
  return crypto.subtle.importKey("spki", bytes, ALGORITHMS[algorithm], true, ["verify"]).catch(() => undefined);
}

/** What the authenticator is given as its challenge. */
export async function passkeyChallenge(statement: Statement): Promise<Uint8Array<ArrayBuffer>> {
  return sha256(statementBytes(statement));
}

/**
 * The origin of the page on which this key signed this statement, with its owner verified by a fingerprint, a face or a
 * PIN. It gives nothing for any other signature.
 */
export async function originOfSignature(
  { algorithm, authenticator_data, client_data }: PasskeyEnvelope,
  publicKey: string,
  signature: string,
  statement: Statement,
): Promise<string | undefined> {
  const [authenticator, client] = [fromBase64url(authenticator_data), fromBase64url(client_data)];
  const asked: unknown = orNothing(() => JSON.parse(new TextDecoder().decode(client)));
  if (!v.is(ClientData, asked) || asked.challenge !== base64url(await passkeyChallenge(statement))) return undefined;
  const site = await sha256(new TextEncoder().encode(new URL(asked.origin).hostname));
  if (base64url(authenticator.subarray(0, FLAGS_AT)) !== base64url(site)) return undefined;
  if (((authenticator[FLAGS_AT] ?? 0) & PRESENT_AND_VERIFIED) !== PRESENT_AND_VERIFIED) return undefined;

  const key = await importPasskey(algorithm, publicKey);
  const bytes = algorithm === "ES256" ? fromDer(fromBase64url(signature)) : Uint8Array.from(fromBase64url(signature));
  const signed = Uint8Array.of(...authenticator, ...(await sha256(client)));
  // Some platforms throw at a signature of the wrong length, where others answer false.
  const isValid =
    key && bytes && (await crypto.subtle.verify(ALGORITHMS[algorithm], key, bytes, signed).catch(() => false));
  return isValid ? asked.origin : undefined;
}

async function sha256(bytes: Uint8Array): Promise<Uint8Array<ArrayBuffer>> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", new Uint8Array(bytes)));
}

/** WebAuthn writes ECDSA's two integers in DER, each after a tag and a length. WebCrypto takes them side by side. */
function fromDer(der: Uint8Array): Uint8Array<ArrayBuffer> | undefined {
  const second = 4 + (der[3] ?? 0);
  const integers = [der.subarray(4, second), der.subarray(second + 2)];
  const raw = new Uint8Array(2 * P256_BYTES);
  for (const [index, integer] of integers.entries()) {
    const digits = integer[0] === 0 ? integer.subarray(1) : integer;
    if (digits.length > P256_BYTES) return undefined;
    raw.set(digits, (index + 1) * P256_BYTES - digits.length);
  }
  return raw;
}
