import { createPublicKey } from "node:crypto";
import { verifyAuthenticationResponse } from "@simplewebauthn/server";
import { isoCBOR } from "@simplewebauthn/server/helpers";
import { expect, test } from "vitest";
import { originOfSignature, passkeyChallenge } from "../../src/core/approval/passkey.ts";
import { newAuthenticator } from "../authenticator.ts";

const ORIGIN = "https://countersign.test";
const statement = { tenant: "acme", challenge: "chl_1", digest: "d", verdict: "approve" } as const;

const bytes = (text) => new Uint8Array(Buffer.from(text, "base64url"));

function coseOf({ algorithm, public_key }) {
  const { x, y, n, e } = createPublicKey({ key: bytes(public_key), format: "der", type: "spki" }).export({
    format: "jwk",
  });
  const [type, id, ...parts] = {
    ES256: () => [2, -7, 1, bytes(x), bytes(y)],
    EdDSA: () => [1, -8, 6, bytes(x)],
    RS256: () => [3, -257, bytes(n), bytes(e)],
  }[algorithm]();
  return isoCBOR.encode(new Map([[1, type], [3, id], ...parts.map((part, index) => [-1 - index, part])]));
}

/** What SimpleWebAuthn, which the product does not use, makes of the same assertion. */
async function oracle(enrolment, { credential_id: id, authenticator_data, client_data, signature }) {
  const response = { authenticatorData: authenticator_data, clientDataJSON: client_data, signature };
  return verifyAuthenticationResponse({
    response: { id, rawId: id, type: "public-key", clientExtensionResults: {}, response },
    expectedChallenge: Buffer.from(await passkeyChallenge(statement)).toString("base64url"),
    expectedOrigin: ORIGIN,
    expectedRPID: new URL(ORIGIN).hostname,
    credential: { id, publicKey: coseOf(enrolment), counter: 0 },
  }).then(
    ({ verified }) => verified,
    () => false,
  );
}

async function isAccepted({ algorithm, public_key }, { signature, ...signed }) {
  return (await originOfSignature({ algorithm, ...signed }, public_key, signature, statement)) === ORIGIN;
}

test.each(["ES256", "EdDSA", "RS256"])("a passkey of %s is judged as SimpleWebAuthn judges it", async (algorithm) => {
  const [{ enrolment, sign }, other] = [
    await newAuthenticator(ORIGIN, algorithm),
    await newAuthenticator(ORIGIN, algorithm),
  ];
  const good = await sign(statement);
  const faulty = {
    "another call": await sign({ ...statement, digest: "e" }),
    "another challenge": await sign({ ...statement, challenge: "chl_2" }),
    "another tenant": await sign({ ...statement, tenant: "other" }),
    "a no": await sign({ ...statement, verdict: "reject" }),
    "an edit": await sign({ ...statement, edit: "e" }),
    "nobody verified": await sign(statement, { flags: 0b001 }),
    "nobody present": await sign(statement, { flags: 0b100 }),
    "another site": await sign(statement, { site: "other.test" }),
    "another origin": await sign(statement, { origin: "https://countersign.test:8443" }),
    "an enrolment": await sign(statement, { type: "webauthn.create" }),
    "another key": await other.sign(statement),
    "a cut signature": { ...good, signature: good.signature.slice(0, 40) },
    "no JSON": { ...good, client_data: "AAAA" },
    "no flags": { ...good, authenticator_data: good.authenticator_data.slice(0, 43) },
  };
  expect([await isAccepted(enrolment, good), await oracle(enrolment, good)]).toEqual([true, true]);
  for (const [name, assertion] of Object.entries(faulty))
    expect([await isAccepted(enrolment, assertion), await oracle(enrolment, assertion)], name).toEqual([false, false]);
  expect(await isAccepted(enrolment, await sign(statement, { crossOrigin: true }))).toBe(false);
});

test("ECDSA's integers are read at every length that DER gives them", async () => {
  const { enrolment, sign } = await newAuthenticator(ORIGIN);
  const lengths = new Set();
  // About one integer in 256 is short.
  while (![31, 32, 33].every((length) => lengths.has(length))) {
    const assertion = await sign(statement);
    lengths.add(bytes(assertion.signature)[3]);
    expect(await isAccepted(enrolment, assertion)).toBe(true);
  }
});
