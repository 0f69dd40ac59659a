/** OpenID Connect's authorization code flow, with PKCE, a nonce and a state. */
import * as oauth from "oauth4webapi";
import type { Head, ProviderRecord } from "../../../durable-objects/contract.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { isDestination } from "../../platform/outbound.ts";
import { Refused, unauthenticated } from "../http/problem.ts";
import type { Service } from "../service.ts";
import { orFault, providerFault, publishedBy, requestOptions } from "./discovery.ts";
import { type Claims, claimAt, claimsRead, type Identity, identityOf } from "./identity.ts";
import { redirectUri } from "./redirect-uri.ts";
import { verifyToken } from "./tokens.ts";

/** What the browser keeps while it is at the provider. */
export interface CodeFlow {
  readonly state: string;
  readonly nonce: string;
  readonly verifier: string;
  readonly startedAt: number;
  /** The provider must check who the person is again, and not go by its own cookie. */
  readonly fresh: boolean;
}

export interface Authenticated extends Identity {
  /** When the provider last checked who they are, if it said. */
  readonly authenticatedAt: number | undefined;
}

const USUAL_SCOPES = ["profile", "email", "groups"];

/** What a sign-in asks the provider for, the console's or an MCP client's. */
export async function scopesOf(service: Service, provider: ProviderRecord): Promise<string[]> {
  const offered = provider.scopes ? [] : [(await publishedBy(service, provider)).metadata.scopes_supported].flat();
  return [...new Set(["openid", ...(provider.scopes ?? USUAL_SCOPES.filter((scope) => offered.includes(scope)))])];
}

export async function beginFlow(service: Service, { tenant }: Head, provider: ProviderRecord, fresh: boolean) {
  const { authorization_endpoint: endpoint } = (await publishedBy(service, provider)).metadata;
  if (typeof endpoint !== "string" || !isDestination(endpoint, service.env))
    throw providerFault("names an endpoint that is not public https");
  const flow: CodeFlow = {
    state: oauth.generateRandomState(),
    nonce: oauth.generateRandomNonce(),
    verifier: oauth.generateRandomCodeVerifier(),
    startedAt: Date.now(),
    fresh,
  };
  const parameters = {
    response_type: "code",
    client_id: provider.client_id,
    redirect_uri: redirectUri(service, tenant, provider),
    scope: (await scopesOf(service, provider)).join(" "),
    state: flow.state,
    nonce: flow.nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(flow.verifier),
    code_challenge_method: "S256",
    ...(fresh && { max_age: "0" }),
  };
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  return { url: url.href, flow };
}

/** Takes the query with which the browser came back, and gives the person. */
export async function finishFlow(
  service: Service,
  head: Head,
  provider: ProviderRecord,
  flow: CodeFlow,
  query: URLSearchParams,
): Promise<Authenticated> {
  const { metadata } = await publishedBy(service, provider);
  const client = { client_id: provider.client_id, [oauth.clockTolerance]: LIMITS.clock_skew_seconds };
  const options = requestOptions(service);

  const { id_token: idToken = "", access_token: accessToken } = await explained(async () => {
    const answer = await oauth.authorizationCodeGrantRequest(
      metadata,
      client,
      await clientAuthentication(service, head, provider, metadata),
      oauth.validateAuthResponse(metadata, client, query, flow.state),
      redirectUri(service, head.tenant, provider),
      flow.verifier,
      options,
    );
    const expected = { expectedNonce: flow.nonce, requireIdToken: true };
    return oauth.processAuthorizationCodeResponse(metadata, client, answer, expected);
  });
  // The library checks the nonce and the other claims, and leaves the signature to TLS.
  const proven = await verifyToken(service, provider, idToken, provider.client_id);

  const authenticatedAt = typeof proven.auth_time === "number" ? Math.max(0, proven.auth_time * 1000) : undefined;
  const skewMs = LIMITS.clock_skew_seconds * 1000;
  if ((authenticatedAt ?? 0) > Date.now() + skewMs) throw unauthenticated("The token's auth_time is in the future.");
  if (flow.fresh && (authenticatedAt ?? 0) < flow.startedAt - skewMs)
    throw unauthenticated("The provider did not say, in auth_time, that it has just checked who you are.");

  // Some providers keep all but `sub` out of an ID token that comes with an access token.
  const isThin = claimsRead(provider).some((name) => claimAt(proven, name) === undefined);
  const userInfo = async (): Promise<Claims> => {
    const answer = await oauth.userInfoRequest(metadata, client, accessToken, options);
    return oauth.processUserInfoResponse(metadata, client, String(proven.sub), answer);
  };
  const more = isThin && metadata.userinfo_endpoint && (await orFault("gave no valid UserInfo", userInfo()));
  return { ...identityOf(head, provider, { ...more, ...proven }), authenticatedAt };
}

async function clientAuthentication(
  service: Service,
  { tenant }: Head,
  { client_id: id, sealed }: ProviderRecord,
  { token_endpoint_auth_methods_supported: methods }: oauth.AuthorizationServer,
): Promise<oauth.ClientAuth> {
  if (sealed === undefined) return oauth.None();
  const secret = await service.issuer(tenant).secrets.unseal<string>(sealed);
  if (Array.isArray(methods) && !methods.includes("client_secret_basic")) return oauth.ClientSecretPost(secret);
  // The library also escapes dots and dashes, which a provider that does not decode the two would take amiss.
  const credentials = btoa([id, secret].map(encodeURIComponent).join(":"));
  return (_server, _client, _body, headers) => headers.set("authorization", `Basic ${credentials}`);
}

/** Of the provider's own words only its error's code is repeated, and only if it is one. */
async function explained<Result>(exchange: () => Promise<Result>): Promise<Result> {
  try {
    return await exchange();
  } catch (error) {
    if (error instanceof Refused) throw error;
    if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError)
      throw unauthenticated(
        `The provider refused the sign-in${/^\w{1,64}$/.test(error.error) ? `: ${error.error}` : ""}.`,
      );
    if (error instanceof oauth.WWWAuthenticateChallengeError)
      throw unauthenticated("The provider refused this service's client_id or client_secret.");
    const cause = error instanceof oauth.OperationProcessingError ? `: ${error.message}` : "";
    throw unauthenticated(`The provider's answer is not valid${cause}.`);
  }
}
