/** Who may have a passkey, which keys will do, and whose an assertion is. */
import { encode as base64url } from "jose/base64url";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Assertion, NewPasskey } from "../../../schemas/passkeys.ts";
import type { SignIn } from "../../../schemas/people.ts";
import { refusal } from "../../../schemas/problems.ts";
import { importPasskey } from "../../core/approval/passkey.ts";
import type { Responder } from "../../core/approval/quorum.ts";
import { Refused } from "../http/problem.ts";
import { tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import type { KeyCaller } from "./caller.ts";
import { checkPublicKey } from "./responder.ts";

const LEAST_RSA_BITS = 2048;

/**
 * An API key has no passkeys. Whoever stole the key could otherwise enrol their own, and a signature would prove no
 * more than the key does.
 */
export function expectPerson({ head, signIn }: KeyCaller): { subject: string; issuer: string } {
  const issuer = head.providers?.find(({ id }) => id === signIn?.provider)?.issuer;
  if (signIn && issuer) return { subject: signIn.subject, issuer };
  throw new Refused(refusal("forbidden", "Only a person who signed in at an identity provider has passkeys."));
}

export function isFresh(signIn: SignIn | undefined): boolean {
  return Date.now() - Date.parse(signIn?.authenticated_at ?? "") < LIMITS.fresh_sign_in_seconds * 1000;
}

/** The key in its one spelling, so that two people cannot enrol the same. */
export async function canonicalPublicKey({ algorithm, public_key }: NewPasskey): Promise<string> {
  const key = await importPasskey(algorithm, public_key);
  const { modulusLength = LEAST_RSA_BITS }: { name?: string; modulusLength?: number } = key?.algorithm ?? {};
  // workerd imports a key of any kind as Ed25519, and fails only when it is used.
  const jwk = key && ((await crypto.subtle.exportKey("jwk", key).catch(() => undefined)) as JsonWebKey | undefined);
  if (!key || !jwk || modulusLength < LEAST_RSA_BITS) {
    const detail = `public_key is not a sound ${algorithm} key.`;
    throw new Refused(refusal("invalid_request", detail, { path: "/public_key" }));
  }
  if (algorithm === "EdDSA") await checkPublicKey(jwk.x ?? "");
  return base64url(new Uint8Array((await crypto.subtle.exportKey("spki", key)) as ArrayBuffer));
}

/** The caller as one who signs with the passkey that an assertion names. Its signature is yet to be checked. */
export async function withPasskey(
  service: Service,
  caller: KeyCaller,
  responder: Responder,
  { credential_id, authenticator_data, client_data }: Assertion,
): Promise<Responder> {
  const { subject, issuer } = expectPerson(caller);
  const enrolled = await tenantAt(service, caller.head.tenant).listPasskeys(subject);
  const own = enrolled.find((each) => each.credential_id === credential_id && each.issuer === issuer);
  if (!own) {
    const path = "/passkey/credential_id";
    throw new Refused(refusal("invalid_signature", "This passkey is not enrolled for this person.", { path }));
  }
  const passkey = { algorithm: own.algorithm, authenticator_data, client_data };
  return { ...responder, publicKey: own.public_key, passkey };
}
