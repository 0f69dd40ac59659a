/** A callback's signature covers its time and the very bytes of its body, so it is checked before anything is parsed. */

import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { LIMITS } from "../../../schemas/limits.ts";
import { overLimit, refusal } from "../../../schemas/problems.ts";
import type { WebhookKeys } from "../../platform/derived-keys.ts";
import { isSameSecret } from "../credentials/bearer.ts";
import { Refused } from "../http/problem.ts";

const utf8 = new TextEncoder();

export function checkStandardSignature(keys: WebhookKeys, webhook: string, headers: Headers, body: Uint8Array): void {
  const id = headers.get("webhook-id");
  const expected = keys.sign(webhook, id ?? "", recentTime(headers, "webhook-timestamp"), body);
  const given = headers.get("webhook-signature")?.split(" ") ?? [];
  if (!id || !given.some((signature) => isSameSecret(signature, expected))) throw wronglySigned();
}

export function checkSlackSignature(secret: string, headers: Headers, body: Uint8Array): void {
  const time = recentTime(headers, "X-Slack-Request-Timestamp");
  const mac = hmac.create(sha256, utf8.encode(secret)).update(utf8.encode(`v0:${time}:`));
  const expected = `v0=${bytesToHex(mac.update(body).digest())}`;
  if (!isSameSecret(headers.get("X-Slack-Signature") ?? "", expected)) throw wronglySigned();
}

function recentTime(headers: Headers, name: string): string {
  const seconds = headers.get(name) ?? "";
  if (!/^\d{1,12}$/.test(seconds)) throw new Refused(refusal("unauthenticated", `Send ${name}, in Unix seconds.`));
  if (Math.abs(Date.now() / 1000 - Number(seconds)) <= LIMITS.callback_seconds) return seconds;
  throw new Refused(overLimit("unauthenticated", `The distance of ${name} from now`, "callback_seconds"));
}

function wronglySigned(): Refused {
  return new Refused(refusal("unauthenticated", "The webhook's secret did not sign this request."));
}
