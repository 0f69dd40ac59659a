/** The browser's half of WebAuthn: making a passkey, and having one sign a statement. */
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import type { Assertion, PasskeyAlgorithm } from "../../../../schemas/passkeys.ts";
import { passkeyChallenge } from "../../../core/approval/passkey.ts";
import type { Statement } from "../../../core/approval/statement.ts";

/** By COSE's numbers, the preferred first. */
const ALGORITHMS = new Map<number, PasskeyAlgorithm>([
  [-7, "ES256"],
  [-8, "EdDSA"],
  [-257, "RS256"],
]);

const text = (bytes: ArrayBuffer | null) => base64url(new Uint8Array(bytes ?? []));

function descriptors(ids: readonly string[]): PublicKeyCredentialDescriptor[] {
  return ids.map((id) => ({ type: "public-key", id: new Uint8Array(fromBase64url(id)) }));
}

/** Throws if the person cancels, or has none of these passkeys at hand. */
export async function assertWith(enrolled: readonly string[], statement: Statement): Promise<Assertion> {
  const challenge = await passkeyChallenge(statement);
  const publicKey = { challenge, allowCredentials: descriptors(enrolled), userVerification: "required" } as const;
  const { id, response } = (await navigator.credentials.get({ publicKey })) as PublicKeyCredential;
  const { authenticatorData, clientDataJSON, signature } = response as AuthenticatorAssertionResponse;
  return {
    credential_id: id,
    authenticator_data: text(authenticatorData),
    client_data: text(clientDataJSON),
    signature: text(signature),
  };
}

async function create(person: string, enrolled: readonly string[]) {
  const random = () => crypto.getRandomValues(new Uint8Array(32));
  const { id, response } = (await navigator.credentials.create({
    publicKey: {
      // The fresh sign-in vouches for the enrolment, so nothing reads this challenge back.
      challenge: random(),
      rp: { name: "Countersign" },
      // A new id each time, or this passkey would replace one that was removed here and is still used elsewhere.
      user: { id: random(), name: person, displayName: person },
      pubKeyCredParams: Array.from(ALGORITHMS.keys(), (alg) => ({ type: "public-key", alg })),
      excludeCredentials: descriptors(enrolled),
      authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
    },
  })) as PublicKeyCredential;
  const made = response as AuthenticatorAttestationResponse;
  const algorithm = ALGORITHMS.get(made.getPublicKeyAlgorithm()) ?? "";
  return { credential_id: id, algorithm, public_key: text(made.getPublicKey()) };
}

export function enrolOnSubmit(form: HTMLFormElement): void {
  const { person, enrolled }: { person: string; enrolled: string[] } = JSON.parse(form.dataset.enrols ?? "");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      for (const [name, value] of Object.entries(await create(person, enrolled))) form[name].value = value;
      form.submit();
    } catch {
      document.getElementById("not-enrolled")?.removeAttribute("hidden");
    }
  });
}
