/** A callback's address: `<tenant>.<webhook>.<revision>.<MAC>`. A made-up one is refused before any object is asked. */
import type { WebhookRecord } from "../../../durable-objects/contract.ts";
import { refusal } from "../../../schemas/problems.ts";
import { isSameSecret } from "../credentials/bearer.ts";
import type { Keyring } from "../credentials/keyring.ts";
import { Refused } from "../http/problem.ts";
import { type Actor, withCurrentHead } from "../objects.ts";
import type { Service } from "../service.ts";

type Kind = WebhookRecord["kind"];

export interface CallbackAddress<K extends Kind> {
  readonly kind: K;
  readonly keyring: Keyring;
  readonly id: string;
  readonly revision: number;
}

const FORM = /^([a-z0-9_-]{1,63})\.(whk_[0-9a-f]{20})\.(\d{1,15})\.[\w-]{43}$/;

function write({ kind, keyring, id, revision }: CallbackAddress<Kind>): string {
  const text = `${keyring.tenant}.${id}.${revision}`;
  return `${text}.${keyring.credentialMac(`callback/${kind}/${text}`)}`;
}

export function callbackUrl(keyring: Keyring, { baseUrl, kind, id, revision }: WebhookRecord): string {
  return `${baseUrl}/v1/callbacks/${kind}/${write({ kind, keyring, id, revision })}`;
}

export function readAddress<K extends Kind>(service: Service, kind: K, text = ""): CallbackAddress<K> {
  const [, tenant, id = "", revision] = FORM.exec(text) ?? [];
  const address = tenant && { kind, keyring: service.keyring(tenant), id, revision: Number(revision) };
  if (address && isSameSecret(text, write(address))) return address;
  throw new Refused(refusal("unauthenticated", "This service did not issue this callback's address."));
}

/** Runs `work` as the webhook, if it still exists. If a ledger knows a later head, it starts again with that one. */
export async function asWebhook<K extends Kind, T>(
  service: Service,
  { keyring: { tenant }, id, revision }: CallbackAddress<K>,
  work: (webhook: WebhookRecord & { kind: K }, actor: Actor) => Promise<T>,
): Promise<T> {
  let lease = await service.heads.get(service, tenant, revision);
  const attempt = () => {
    const webhook = lease?.head.webhooks.find((each) => each.id === id);
    if (!lease || !webhook) throw new Refused(refusal("unauthenticated", "This webhook has been deleted."));
    // The address's MAC covers the kind.
    return work(webhook as WebhookRecord & { kind: K }, { ...lease, key: { id } });
  };
  return withCurrentHead(attempt, async () => {
    lease = await service.heads.fetch(service, tenant);
  });
}
