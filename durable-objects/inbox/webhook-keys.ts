import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import { toBase64 } from "../../src/core/base64.ts";
import { deriveKey } from "../derived-keys.ts";

/** What Slack issues. It cannot be derived, so it is stored sealed. */
interface SlackSecrets {
  readonly url: string;
  readonly signingSecret: string;
}

const IV_BYTES = 12;
const utf8 = new TextEncoder();

/** The keys of one tenant's webhooks. The inbox sends with them, and the Worker checks what comes back. */
export class WebhookKeys {
  readonly #master: string;
  readonly #tenant: string;

  constructor(master: string, tenant: string) {
    this.#master = master;
    this.#tenant = tenant;
  }

  /** A standard webhook's secret, as the standard writes one. */
  secretOf(webhook: string): string {
    return `whsec_${toBase64(this.#keyOf(webhook))}`;
  }

  /** A message's `webhook-signature`. */
  sign(webhook: string, id: string, timestamp: string, body: Uint8Array): string {
    const mac = hmac.create(sha256, this.#keyOf(webhook)).update(utf8.encode(`${id}.${timestamp}.`));
    return `v1,${toBase64(mac.update(body).digest())}`;
  }

  async seal(secrets: SlackSecrets): Promise<string> {
    const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
    const text = utf8.encode(JSON.stringify(secrets));
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await this.#sealingKey(), text);
    return base64url(Uint8Array.of(...iv, ...new Uint8Array(sealed)));
  }

  async unseal(sealed: string): Promise<SlackSecrets> {
    const bytes = fromBase64url(sealed);
    const cipher = { name: "AES-GCM", iv: bytes.slice(0, IV_BYTES) };
    const text = await crypto.subtle.decrypt(cipher, await this.#sealingKey(), bytes.slice(IV_BYTES));
    return JSON.parse(new TextDecoder().decode(text));
  }

  #keyOf(webhook: string): Uint8Array {
    return hmac(sha256, deriveKey(this.#master, this.#tenant, "webhook", 1), utf8.encode(webhook));
  }

  #sealingKey(): Promise<CryptoKey> {
    const key = deriveKey(this.#master, this.#tenant, "sealing", 1);
    return crypto.subtle.importKey("raw", key, "AES-GCM", false, ["encrypt", "decrypt"]);
  }
}
