import * as v from "valibot";
import { alertsOf, type Head, liveGenerations, NO_TENANT } from "../../../durable-objects/contract.ts";
import { page } from "../../../schemas/fields.ts";
import { TenantID } from "../../../schemas/ids.ts";
import { Message } from "../../../schemas/primitives.ts";
import { refusal } from "../../../schemas/problems.ts";
import {
  ChangedSettings,
  CreatedKey,
  CreatedTenant,
  Freeze,
  FreezeState,
  Jwks,
  NewTenant,
  Rotation,
  Settings,
  SettingsChange,
  Tenant,
} from "../../../schemas/tenants.ts";
import { fingerprintOf } from "../../platform/derived-keys.ts";
import { mintKey } from "../credentials/bearer.ts";
import { listTenants } from "../directory.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route, serviceRoute } from "../http/route.ts";
import { changeTenant } from "../objects.ts";
import type { Service } from "../service.ts";

const SOUND_LEASE_MS = 5000;
const SHORT_LEASE =
  "A lease must cover a round trip to the tenant's object and one to a ledger, either of which may have to start. Under 5s, callers who are far away can get 503s.";

function warningsAbout({ leaseMs }: Head): string[] | undefined {
  return leaseMs < SOUND_LEASE_MS ? [SHORT_LEASE] : undefined;
}

function settingsOf(head: Head): Settings {
  const { leaseMs, approvalUrl, retention } = head;
  return { lease: `${leaseMs / 1000}s`, approval_url: approvalUrl, audit_retention: retention, alerts: alertsOf(head) };
}

/** A jurisdiction cannot be changed later, so one that this runtime lacks is refused before the tenant exists. */
function checkJurisdiction({ env }: Service, { jurisdiction }: NewTenant): void {
  try {
    if (jurisdiction) env.LEDGER.jurisdiction(jurisdiction).idFromName("");
  } catch {
    throw new Refused(refusal("invalid_request", "Jurisdictions exist only on Cloudflare.", { path: "/jurisdiction" }));
  }
}

export const tenantRoutes = [
  serviceRoute({
    method: "POST",
    path: "/v1/tenants",
    operation: "createTenant",
    summary: "Create a tenant and its first admin key",
    allow: ["root"],
    body: NewTenant,
    status: 201,
    response: CreatedTenant,
    async handle({ service, body }) {
      checkJurisdiction(service, body);
      const secret = { fingerprint: fingerprintOf(service.secrets[0], body.id) };
      const { head, key } = await changeTenant(service, body.id, (tenant) => tenant.create({ ...body, secret }));
      const admin_key = mintKey(service.issuer(body.id), key.id, head.revision);
      return { id: body.id, admin_key, warnings: warningsAbout(head) };
    },
  }),

  serviceRoute({
    method: "POST",
    path: "/v1/tenants/{id}/admin-keys",
    operation: "createAdminKey",
    summary: "Make another admin key, for a tenant that has lost its own. The tenant's log shows it",
    allow: ["root"],
    status: 201,
    response: CreatedKey,
    async handle({ c, service }) {
      const id = pathParameter(c, "id", TenantID);
      // This refuses a tenant whose secret is not in force, before a key is made that no other credential vouches for.
      await service.heads.fetch(service, id);
      const { head, key } = await changeTenant(service, id, (tenant) => tenant.createAdminKey());
      return { ...key, key: mintKey(await service.keyring(head), key.id, head.revision) };
    },
  }),

  serviceRoute({
    method: "GET",
    path: "/v1/tenants",
    operation: "listTenants",
    summary: "List the tenants. A new one may take a minute to appear",
    allow: ["root"],
    query: v.strictObject({ cursor: v.optional(Message) }),
    response: page(Tenant),
    handle: ({ service, query }) => listTenants(service, query.cursor),
  }),

  serviceRoute({
    method: "GET",
    path: "/v1/tenants/{id}/jwks.json",
    operation: "jwks",
    summary: "The public keys that verify a tenant's authorization tokens",
    allow: ["anyone"],
    response: Jwks,
    async handle({ c, service }) {
      const id = pathParameter(c, "id", TenantID);
      const lease = (await service.heads.mayExist(service, id)) && (await service.heads.get(service, id));
      if (!lease) throw new Refused(NO_TENANT);
      const keyring = await service.keyring(lease.head);
      const keys = liveGenerations(lease.head, Date.now())
        .filter((generation) => keyring.hasSigningKey(generation))
        .map((generation) => keyring.signingKey(generation));
      return { keys: (await Promise.all(keys)).map(({ jwk }) => jwk) };
    },
  }),

  route({
    method: "GET",
    path: "/v1/settings",
    operation: "getSettings",
    summary: "The tenant's settings",
    allow: ["admin"],
    fresh: true,
    response: Settings,
    handle: async ({ caller }) => settingsOf(caller.head),
  }),

  route({
    method: "PATCH",
    path: "/v1/settings",
    operation: "changeSettings",
    summary: "Change some of the tenant's settings. Null puts a default back",
    allow: ["admin"],
    body: SettingsChange,
    response: ChangedSettings,
    async handle({ service, caller, body }) {
      const { head, effectiveAt } = await changeTenant(service, caller.head.tenant, (tenant) =>
        tenant.configure(caller.key.id, body),
      );
      return { ...settingsOf(head), effective_at: effectiveAt, warnings: warningsAbout(head) };
    },
  }),

  route({
    method: "PUT",
    path: "/v1/freeze",
    operation: "freeze",
    summary: "Stop, or resume, every call and consumption of the tenant",
    allow: ["admin"],
    body: Freeze,
    response: FreezeState,
    async handle({ service, caller: { head, key }, body: { frozen } }) {
      const { effectiveAt } = await changeTenant(service, head.tenant, (tenant) => tenant.freeze(key.id, frozen));
      return { frozen, effective_at: effectiveAt };
    },
  }),

  route({
    method: "POST",
    path: "/v1/signing-keys/rotate",
    operation: "rotateSigningKey",
    summary: "Sign with a new key. Tokens that are already out stay good",
    allow: ["admin"],
    response: Rotation,
    async handle({ service, caller }) {
      const { head, effectiveAt } = await changeTenant(service, caller.head.tenant, (tenant) =>
        tenant.rotateSigningKey(caller.key.id),
      );
      const { generation } = head.signing;
      return { generation, kid: String(generation), effective_at: effectiveAt };
    },
  }),
];
