import type { ProviderRecord } from "../../../durable-objects/contract.ts";
import { page } from "../../../schemas/fields.ts";
import { ProviderID } from "../../../schemas/ids.ts";
import {
  CreatedIdentityProvider,
  DeletedIdentityProvider,
  IdentityProvider,
  NewIdentityProvider,
} from "../../../schemas/people.ts";
import { isDestination } from "../../platform/outbound.ts";
import { expectNotBarred } from "../http/destination.ts";
import { malformed, pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { changeTenant } from "../objects.ts";
import { redirectUri } from "../people/redirect-uri.ts";
import type { Service } from "../service.ts";

const NOT_PUBLIC = {
  path: "/issuer",
  message: "must be an https URL with a public domain name, and no user, password, query or fragment.",
};

function show(service: Service, tenant: string, provider: ProviderRecord): IdentityProvider {
  const { sealed: _, ...shown } = provider;
  return { ...shown, redirect_uri: redirectUri(service, tenant, provider) };
}

/** A provider that is down just now may still be registered. A misspelt issuer looks the same, so the admin is told. */
async function warningsAbout(service: Service, provider: ProviderRecord): Promise<string[] | undefined> {
  const { publishedBy } = await import("../people/discovery.ts");
  return publishedBy(service, provider).then(
    () => undefined,
    (error: unknown) => (error instanceof Refused ? [error.message] : Promise.reject(error)),
  );
}

export const identityProviderRoutes = [
  route({
    method: "POST",
    path: "/v1/identity-providers",
    operation: "createIdentityProvider",
    summary: "Trust an OpenID provider, and give roles to its groups",
    allow: ["admin"],
    body: NewIdentityProvider,
    bodyLimit: "identity_provider_bytes",
    status: 201,
    response: CreatedIdentityProvider,
    async handle({ service, caller: { head, key, keyring }, body: { client_secret: secret, ...settings } }) {
      await expectNotBarred(service.env, settings.issuer, "/issuer");
      if (!isDestination(settings.issuer, service.env) || /[?#\s]/.test(settings.issuer))
        throw new Refused(malformed(NOT_PUBLIC, "The body"));
      const claim = { ...settings, sealed: secret && (await keyring.secrets.seal(secret)) };
      const { provider } = await changeTenant(service, head.tenant, (tenant) => tenant.createProvider(key.id, claim));
      return { ...show(service, head.tenant, provider), warnings: await warningsAbout(service, provider) };
    },
  }),

  route({
    method: "GET",
    path: "/v1/identity-providers",
    operation: "listIdentityProviders",
    summary: "List the identity providers, without their secrets",
    allow: ["admin"],
    fresh: true,
    response: page(IdentityProvider),
    handle: async ({ service, caller: { head } }) => ({
      items: (head.providers ?? []).map((provider) => show(service, head.tenant, provider)),
    }),
  }),

  route({
    method: "DELETE",
    path: "/v1/identity-providers/{id}",
    operation: "deleteIdentityProvider",
    summary: "Stop trusting a provider, and end its people's sign-ins",
    allow: ["admin"],
    response: DeletedIdentityProvider,
    async handle({ c, service, caller: { head, key } }) {
      const id = pathParameter(c, "id", ProviderID);
      const { effectiveAt } = await changeTenant(service, head.tenant, (tenant) => tenant.deleteProvider(key.id, id));
      return { id, effective_at: effectiveAt };
    },
  }),
];
