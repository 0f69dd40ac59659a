/** Checking a provider's JWTs. This is the one place that does, whatever a token is for. */
import type { JWTPayload } from "jose";
import * as errors from "jose/errors";
import { createLocalJWKSet } from "jose/jwks/local";
import { decodeJwt } from "jose/jwt/decode";
import { jwtVerify } from "jose/jwt/verify";
import type { Head, ProviderRecord } from "../../../durable-objects/contract.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { orNothing } from "../../lang/or-nothing.ts";
import { unauthenticated } from "../http/problem.ts";
import type { Service } from "../service.ts";
import { publishedBy, publishedNow } from "./discovery.ts";
import { type Identity, identityOf } from "./identity.ts";
import type { Published } from "./provider-cache.ts";

/** No HMAC: its key would be the client's secret, with which a client could sign for anybody. */
const ALGORITHMS = ["RS", "PS", "ES"].flatMap((family) => [256, 384, 512].map((bits) => family + bits));

/** The claims of a token that this provider signed for this audience, and that is valid now. Throws for any other. */
export async function verifyToken(
  service: Service,
  provider: ProviderRecord,
  token: string,
  audience: string | string[],
): Promise<JWTPayload> {
  const check = (published: Published) => checkWith(published, token, provider.issuer, audience);
  let claims = await check(await publishedBy(service, provider));
  if (!claims) {
    // The provider may have turned to a new key since its keys were read.
    const latest = await publishedNow(service, provider);
    claims = latest && (await check(latest));
  }
  if (!claims) throw unauthenticated("None of the provider's keys signed the token.");

  // The tolerance is for a clock that runs ahead. It does not lengthen a token's life.
  const now = Date.now() / 1000;
  if (Number(claims.exp) <= now) throw unauthenticated("The token has expired.");
  if ((claims.iat ?? now) > now + LIMITS.clock_skew_seconds) throw unauthenticated("The token's iat is in the future.");
  if (claims.events !== undefined)
    throw unauthenticated("The token reports an event, such as a logout, and proves nobody.");
  return claims;
}

/** Gives nothing if none of these keys signed it. */
async function checkWith({ jwks }: Published, token: string, issuer: string, audience: string | string[]) {
  const options = {
    issuer,
    audience,
    algorithms: [...ALGORITHMS, "EdDSA", "Ed25519"],
    requiredClaims: ["sub", "exp"],
    clockTolerance: LIMITS.clock_skew_seconds,
  };
  try {
    return (await jwtVerify(token, createLocalJWKSet(jwks), options)).payload;
  } catch (error) {
    if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWSSignatureVerificationFailed)
      return undefined;
    if (error instanceof errors.JWTExpired) throw unauthenticated("The token has expired.");
    if (error instanceof errors.JWTClaimValidationFailed)
      throw unauthenticated(`The token's ${error.claim} is missing or wrong.`);
    throw unauthenticated("The token is not a JWT with a public-key signature that names one key.");
  }
}

/** The person whom a token of one of the tenant's providers proves. It must be for one of `audiences`, or else for the provider's own. */
export async function provenBy(
  service: Service,
  leased: Head,
  token: string,
  audiences?: string[],
): Promise<Identity & { expiresAt: number }> {
  const audienceOf = (provider: ProviderRecord) => provider.audience ?? provider.client_id;
  // What is not yet verified only chooses among the tenant's own providers.
  const { iss, aud } = orNothing(() => decodeJwt(token)) ?? {};
  const issuersIn = ({ providers = [] }: Head) => providers.filter(({ issuer }) => issuer === iss);
  // A provider works at once, so one that this head lacks may have just been added. But anyone can ask a gateway.
  const mayBeNew = !audiences && iss !== undefined && issuersIn(leased).length === 0;
  const head = (mayBeNew && (await service.heads.fetch(service, leased.tenant))?.head) || leased;
  const issuers = issuersIn(head);
  const provider = issuers.find((each) => [aud].flat().includes(audienceOf(each))) ?? issuers[0];
  if (!provider) throw unauthenticated("The token is not a JWT from one of this tenant's identity providers.");
  const claims = await verifyToken(service, provider, token, audiences ?? audienceOf(provider));
  return { ...identityOf(head, provider, claims), expiresAt: Number(claims.exp) * 1000 };
}
