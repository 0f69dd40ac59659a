/** The rotation of the master secret: moving each tenant to the new one, and issuing its credentials again. */
import {
  allKeys,
  type Head,
  KNOWS_MOVES,
  NO_TENANT,
  type SecretMove,
  sealedIn,
  type WebhookRecord,
} from "../../../durable-objects/contract.ts";
import { KeyID, TenantID } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import { CreatedKey, type Key, MovedTenant, ReissuedWebhook, SecretStatus } from "../../../schemas/tenants.ts";
import { takesAnswers, WebhookID } from "../../../schemas/webhooks.ts";
import { fingerprintOf, LastingKeys, masterOf, Sealer } from "../../platform/derived-keys.ts";
import { mintKey } from "../credentials/bearer.ts";
import type { KeyCaller } from "../credentials/caller.ts";
import { recognise } from "../credentials/tenant-secret.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route, serviceRoute } from "../http/route.ts";
import { changeTenant, tenantAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { callbackUrl } from "../webhooks/authenticate.ts";

const NO_ROTATION = refusal(
  "invalid_request",
  "No rotation is under way. Set the old secret as PREVIOUS_MASTER_SECRET, and a new one as MASTER_SECRET.",
);
const MOVING_BACK = refusal(
  "invalid_request",
  "MASTER_SECRET is the secret that this tenant has left. If the two are swapped, put them right. Or else set a new one.",
);
const UNREADABLE = refusal(
  "not_configured",
  "Neither secret opens what this tenant has sealed. Check that PREVIOUS_MASTER_SECRET is exactly the old secret.",
);
const NOT_MOVED = refusal(
  "invalid_request",
  "Credentials are issued again only once the tenant has been moved to a new MASTER_SECRET, by `countersign secret move`.",
);
const OLD_CREDENTIAL = refusal(
  "forbidden",
  "This credential is of the previous master secret, which may have leaked. Sign in again, or use a key from `countersign tenants admin-key`.",
);

async function freshHead(service: Service, tenant: string): Promise<Head> {
  const lease = await service.heads.fetch(service, tenant);
  if (!lease) throw new Refused(NO_TENANT);
  return lease.head;
}

function isUnderCurrent({ secrets }: Service, { tenant, secret }: Head): boolean {
  return masterOf(secrets, tenant, secret) === secrets[0];
}

/** The sealed values that the current secret does not open. A Worker that lacked it may have stored one after the move. */
async function sealedEarlier({ secrets: [current] }: Service, head: Head): Promise<string[]> {
  const [sealer, sealed] = [new Sealer([current], head.tenant), sealedIn(head)];
  const opened = await Promise.allSettled(sealed.map((each) => sealer.unseal(each)));
  return sealed.filter((_, index) => opened[index]?.status === "rejected");
}

/** What the tenant must change to need only the current secret, if anything. */
async function prepareMove(service: Service, head: Head): Promise<SecretMove | undefined> {
  const [{ secrets }, { tenant, revision, signing }] = [service, head];
  if (head.secret?.moved?.from === fingerprintOf(secrets[0], tenant)) throw new Refused(MOVING_BACK);

  const sealer = service.issuer(tenant).secrets;
  const resealed = new Map<string, string>();
  for (const sealed of await sealedEarlier(service, head)) {
    const value = await sealer.unseal(sealed).catch(() => Promise.reject(new Refused(UNREADABLE)));
    resealed.set(sealed, await sealer.seal(value));
  }
  if (isUnderCurrent(service, head)) return resealed.size > 0 ? { revision, secret: undefined, resealed } : undefined;
  const lasting = await LastingKeys.open(secrets, tenant, head.secret);
  return { revision, secret: await lasting.carryTo(secrets[0], signing.generation + 1), resealed };
}

/** Has the tenant log that a credential is given out again, for an admin or else for the root key. */
async function logReissue(service: Service, head: Head, id: string, admin?: KeyCaller): Promise<Head> {
  if (!head.secret?.moved || !isUnderCurrent(service, head)) throw new Refused(NOT_MOVED);
  if (admin?.credential.isPrevious) throw new Refused(OLD_CREDENTIAL);
  return (await changeTenant(service, head.tenant, (tenant) => tenant.reissue(admin?.key.id, id))).head;
}

async function reissueKey(service: Service, before: Head, id: string, admin?: KeyCaller): Promise<CreatedKey> {
  const head = await logReissue(service, before, id, admin);
  return { ...(allKeys(head).get(id) as Key), key: mintKey(service.issuer(head.tenant), id, head.revision) };
}

export const secretRoutes = [
  serviceRoute({
    method: "GET",
    path: "/v1/tenants/{id}/secret",
    operation: "getSecretStatus",
    summary: "Which master secret a tenant is under",
    allow: ["root"],
    response: SecretStatus,
    async handle({ c, service }): Promise<SecretStatus> {
      const id = pathParameter(c, "id", TenantID);
      const sent = await tenantAt(service, id).head(KNOWS_MOVES);
      if (!sent) throw new Refused(NO_TENANT);
      const [head, rotating] = [await recognise(service, sent), service.secrets.length > 1];
      if (!head) return { id, under: "unknown", rotating };
      const isMoved = isUnderCurrent(service, head) && (await sealedEarlier(service, head)).length === 0;
      return { id, under: isMoved ? "current" : "previous", rotating };
    },
  }),

  serviceRoute({
    method: "POST",
    path: "/v1/tenants/{id}/secret/move",
    operation: "moveTenant",
    summary: "Move a tenant from the previous master secret to the current one. A repeat changes nothing",
    allow: ["root"],
    response: MovedTenant,
    async handle({ c, service }) {
      const id = pathParameter(c, "id", TenantID);
      if (service.secrets.length === 1) throw new Refused(NO_ROTATION);
      const before = await freshHead(service, id);
      const move = await prepareMove(service, before);
      const head = move ? (await changeTenant(service, id, (tenant) => tenant.moveSecret(move))).head : before;
      const signer = await (await service.keyring(head)).checkpointSigner(head.signing.generation);
      return { id, moved: move !== undefined, verifier_key: signer.verifierKeys[0] ?? "" };
    },
  }),

  serviceRoute({
    method: "POST",
    path: "/v1/tenants/{id}/keys/{key}/reissue",
    operation: "reissueTenantKey",
    summary: "Issue a tenant's live key again, under the new master secret",
    allow: ["root"],
    response: CreatedKey,
    async handle({ c, service }) {
      const [tenant, id] = [pathParameter(c, "id", TenantID), pathParameter(c, "key", KeyID)];
      return reissueKey(service, await freshHead(service, tenant), id);
    },
  }),

  route({
    method: "POST",
    path: "/v1/keys/{id}/reissue",
    operation: "reissueKey",
    summary: "Issue a live key again, under the new master secret. Its id, roles and sessions stay",
    allow: ["admin"],
    fresh: true,
    response: CreatedKey,
    handle: ({ c, service, caller }) => reissueKey(service, caller.head, pathParameter(c, "id", KeyID), caller),
  }),

  route({
    method: "POST",
    path: "/v1/webhooks/{id}/reissue",
    operation: "reissueWebhook",
    summary: "A webhook's secret and its callback's address under the new master secret",
    allow: ["admin"],
    fresh: true,
    response: ReissuedWebhook,
    async handle({ c, service, caller }) {
      const [id, { keyring }] = [pathParameter(c, "id", WebhookID), caller];
      const { webhooks } = await logReissue(service, caller.head, id, caller);
      const webhook = webhooks.find((each) => each.id === id) as WebhookRecord;
      const secret = webhook.kind === "standard" ? keyring.webhooks.secretOf(id) : undefined;
      return { id, callback_url: takesAnswers(webhook) ? callbackUrl(keyring, webhook) : undefined, secret };
    },
  }),
];
