/** An authorization on the wire: a compact JWS that any JOSE library verifies against the tenant's JWKS. */

import { decodeProtectedHeader } from "jose/decode/protected_header";
import { CompactSign } from "jose/jws/compact/sign";
import { compactVerify } from "jose/jws/compact/verify";
import * as v from "valibot";
import { liveGenerations } from "../../../durable-objects/contract.ts";
import type { AuthorizationID, SessionID } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { Signature } from "../../../schemas/primitives.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import type { AuthorizationRecord } from "../../core/authorization/issue.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { Refused } from "../http/problem.ts";
import { HeadOutdated } from "../objects.ts";
import type { Caller } from "./caller.ts";
import { expectOwnSession } from "./person.ts";

const TYPE = "authorization+jwt";

export interface AuthorizationClaims {
  readonly v: 1;
  readonly iss: string;
  readonly sub: string;
  readonly jti: AuthorizationID;
  readonly iat: number;
  readonly exp: number;
  readonly sid: SessionID;
  readonly tool: string;
  readonly definition: string;
  readonly request_digest: string;
  readonly capabilities: readonly string[];
  /** The directory that the digest covers, and the workspace by which an executor's own is read. */
  readonly cwd?: string | undefined;
  readonly workspace?: Workspace | undefined;
  /** The API keys through which it was issued. It ends when any of them does. */
  readonly keys: readonly string[];
}

export async function signAuthorization(
  { head, keyring }: Pick<Caller, "head" | "keyring">,
  { id, call, issuedAt, expiresAt }: AuthorizationRecord,
  keys: readonly string[],
): Promise<string> {
  const claims: AuthorizationClaims = {
    v: 1,
    iss: `countersign:${head.tenant}`,
    sub: call.subject,
    jti: id,
    iat: Math.floor(issuedAt / 1000),
    exp: Math.ceil(expiresAt / 1000),
    sid: call.session,
    tool: call.tool,
    definition: call.definition,
    request_digest: call.requestDigest,
    capabilities: call.capabilities,
    cwd: call.cwd,
    workspace: call.workspace,
    keys,
  };
  const { privateKey, jwk } = await keyring.signingKey(head.signing.generation);
  return new CompactSign(new TextEncoder().encode(canonicalJson(claims)))
    .setProtectedHeader({ alg: "EdDSA", kid: jwk.kid, typ: TYPE })
    .sign(privateKey);
}

/** Checks a token's origin. Whether it is expired or spent is for its ledger to say. */
export async function readAuthorization(caller: Caller, token: string): Promise<AuthorizationClaims> {
  const { head, keyring } = caller;
  const invalid = (detail: string) => new Refused(refusal("invalid_token", detail, { path: "/token" }));
  let generation: number;
  let claims: AuthorizationClaims;
  try {
    // JOSE would also take the other spellings of the same signature.
    v.assert(Signature, token.split(".")[2]);
    const { kid = "", typ } = decodeProtectedHeader(token);
    generation = Number(kid);
    if (typ !== TYPE || !(generation <= head.signing.generation + LIMITS.signing_keys)) throw new TypeError();
    // A generation that this head does not know may have begun with a move to the new master secret.
    const signers =
      generation > head.signing.generation && keyring.afterMove ? [keyring, keyring.afterMove] : [keyring];
    const verify = async (signer: (typeof signers)[number]) =>
      compactVerify(token, (await signer.signingKey(generation)).publicKey, { algorithms: ["EdDSA"] });
    const { payload } = await Promise.any(signers.map(verify));
    claims = JSON.parse(new TextDecoder().decode(payload));
  } catch {
    throw invalid("This tenant did not sign this token.");
  }

  if (generation > head.signing.generation) throw new HeadOutdated();
  if (!liveGenerations(head, Date.now()).includes(generation))
    throw invalid("The key that signed this token is retired.");
  if (claims.v !== 1) throw invalid("This token is in a format that this version cannot read.");
  expectOwnSession(caller, claims.keys);
  return claims;
}
