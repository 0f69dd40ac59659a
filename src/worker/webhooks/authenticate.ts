/** A callback's address: `<tenant>.<webhook>.<revision>.<MAC>`. A made-up one is refused before any object is asked. */
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import type { WebhookRecord } from "../../../durable-objects/contract.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { overLimit, refusal } from "../../../schemas/problems.ts";
import { takesAnswers } from "../../../schemas/webhooks.ts";
import type { WebhookKeys } from "../../platform/derived-keys.ts";
import { isSameSecret } from "../credentials/bearer.ts";
import type { Issuer } from "../credentials/keyring.ts";
import { Refused, unauthenticated } from "../http/problem.ts";
import { type Actor, withCurrentHead } from "../objects.ts";
import type { Service } from "../service.ts";

type Kind = WebhookRecord["kind"];

export interface CallbackAddress<K extends Kind> {
  readonly kind: K;
  readonly issuer: Issuer;
  readonly id: string;
  readonly revision: number;
}

const FORM = /^([a-z0-9_-]{1,63})\.(whk_[0-9a-f]{20})\.(\d{1,15})\.[\w-]{43}$/;

function write({ kind, issuer, id, revision }: CallbackAddress<Kind>): string {
  const text = `${issuer.tenant}.${id}.${revision}`;
  return `${text}.${issuer.credentialMac(`callback/${kind}/${text}`)}`;
}

export function callbackUrl(issuer: Issuer, { baseUrl, kind, id, revision }: WebhookRecord): string {
  return `${baseUrl}/v1/callbacks/${kind}/${write({ kind, issuer, id, revision })}`;
}

export function readAddress<K extends Kind>(service: Service, kind: K, text = ""): CallbackAddress<K> {
  const [, tenant, id = "", revision] = FORM.exec(text) ?? [];
  const address = tenant ? { kind, issuer: service.issuer(tenant), id, revision: Number(revision) } : undefined;
  if (address?.issuer.find((issuer) => isSameSecret(text, write({ ...address, issuer })))) return address;
  throw unauthenticated("This service did not issue this callback's address.");
}

/** Runs `work` as the webhook, if it still exists. If a ledger knows a later head, it starts again with that one. */
export async function asWebhook<K extends Kind, T>(
  service: Service,
  { issuer: { tenant }, id, revision }: CallbackAddress<K>,
  work: (webhook: WebhookRecord & { kind: K }, actor: Actor) => Promise<T>,
): Promise<T> {
  let lease = await service.heads.get(service, tenant, revision);
  const attempt = () => {
    const webhook = lease?.head.webhooks.find((each) => each.id === id);
    if (!lease || !webhook) throw unauthenticated("This webhook has been deleted.");
    if (!takesAnswers(webhook))
      throw new Refused(refusal("forbidden", "This webhook is sent no challenges, so it answers none."));
    // The address's MAC covers the kind.
    return work(webhook as WebhookRecord & { kind: K }, { ...lease, key: { id } });
  };
  return withCurrentHead(attempt, async () => {
    lease = await service.heads.fetch(service, tenant);
  });
}

// A callback's signature covers its time and the very bytes of its body, so it is checked before anything is parsed.

const utf8 = new TextEncoder();

export function checkStandardSignature(keys: WebhookKeys, webhook: string, headers: Headers, body: Uint8Array): void {
  const id = headers.get("webhook-id");
  const expected = keys.sign(webhook, id ?? "", recentTime(headers, "webhook-timestamp"), body).split(" ");
  const given = headers.get("webhook-signature")?.split(" ") ?? [];
  if (!id || !given.some((signature) => expected.some((each) => isSameSecret(signature, each)))) throw wronglySigned();
}

export function checkSlackSignature(secret: string, headers: Headers, body: Uint8Array): void {
  const time = recentTime(headers, "X-Slack-Request-Timestamp");
  const mac = hmac.create(sha256, utf8.encode(secret)).update(utf8.encode(`v0:${time}:`));
  const expected = `v0=${bytesToHex(mac.update(body).digest())}`;
  if (!isSameSecret(headers.get("X-Slack-Signature") ?? "", expected)) throw wronglySigned();
}

function recentTime(headers: Headers, name: string): string {
  const seconds = headers.get(name) ?? "";
  if (!/^\d{1,12}$/.test(seconds)) throw unauthenticated(`Send ${name}, in Unix seconds.`);
  if (Math.abs(Date.now() / 1000 - Number(seconds)) <= LIMITS.callback_seconds) return seconds;
  throw new Refused(overLimit("unauthenticated", `The distance of ${name} from now`, "callback_seconds"));
}

function wronglySigned(): Refused {
  return unauthenticated("The webhook's secret did not sign this request.");
}
