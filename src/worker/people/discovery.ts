/** The requests that the service sends to an OpenID provider, and what the provider publishes. */
import type { JSONWebKeySet } from "jose";
import * as oauth from "oauth4webapi";
import type { ProviderRecord } from "../../../durable-objects/contract.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import { refusal } from "../../../schemas/problems.ts";
import { fetchWhole, isBarred, isDestination, PRIVATE_ADDRESS } from "../../platform/outbound.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";
import type { Published } from "./provider-cache.ts";

export function providerFault(cause: string): Refused {
  return new Refused(refusal("unavailable", `The identity provider ${cause}.`, { retry_after: 1 }));
}

const FAULTS = {
  not_public: "names an endpoint that is not public https",
  timeout: `did not answer within ${LIMITS.provider_seconds} seconds`,
  unreachable: "could not be reached",
  redirected: "answered with a redirect, which is not followed",
  too_large: `gave an answer that ${pastLimit("provider_bytes")}`,
};

async function ask({ env }: Service, url: string, init: RequestInit): Promise<Response> {
  const most = { bytes: LIMITS.provider_bytes, seconds: LIMITS.provider_seconds };
  const answer = isDestination(url, env) ? await fetchWhole(url, init, most) : "not_public";
  if (typeof answer !== "string") return answer;
  const isUnreached = answer === "not_public" || answer === "unreachable";
  throw providerFault(isUnreached && (await isBarred(url, env)) ? PRIVATE_ADDRESS : FAULTS[answer]);
}

/** Has the library send its requests by the rules of a webhook, which are stricter than its own. */
export function requestOptions(service: Service) {
  return {
    [oauth.allowInsecureRequests]: true,
    [oauth.customFetch]: (url: string, init: object) => ask(service, url, init),
  };
}

/** Words the library's own errors, whose messages may quote the provider. */
export async function orFault<Result>(cause: string, pending: Promise<Result>): Promise<Result> {
  try {
    return await pending;
  } catch (error) {
    throw error instanceof Refused ? error : providerFault(cause);
  }
}

async function discover(service: Service, { issuer }: ProviderRecord): Promise<Published> {
  const url = new URL(issuer);
  const metadata = await orFault(
    "has no valid /.well-known/openid-configuration under its issuer",
    oauth.discoveryRequest(url, requestOptions(service)).then((answer) => oauth.processDiscoveryResponse(url, answer)),
  );
  // The library compares the two as URLs, and a token's `iss` is compared as text.
  if (metadata.issuer !== issuer) throw providerFault("spells its issuer otherwise: look at the slash at its end");

  const answer = await ask(service, String(metadata.jwks_uri), {});
  const jwks: unknown = await answer.json().catch(() => undefined);
  if (!answer.ok || !isJsonObject(jwks) || !Array.isArray(jwks.keys) || !jwks.keys.every(isJsonObject))
    throw providerFault("has no set of keys at its jwks_uri");
  return { metadata, jwks: jwks as unknown as JSONWebKeySet };
}

export async function publishedBy(service: Service, provider: ProviderRecord): Promise<Published> {
  const published = await service.providers.get(service, provider.id, () => discover(service, provider));
  if (!published) throw providerFault("has failed several times just now");
  return published;
}

/** What the provider publishes at this moment, unless it has been asked too often. */
export function publishedNow(service: Service, provider: ProviderRecord): Promise<Published | undefined> {
  return service.providers.refresh(service, provider.id, () => discover(service, provider));
}
