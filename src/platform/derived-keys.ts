/** The keys that both the Worker and the objects use. Each is derived from the master secret, so none is stored. */
import type { EdDSA } from "@noble/curves/abstract/edwards.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import { LIMITS } from "../../schemas/limits.ts";
import type { Log } from "../../schemas/logs.ts";
import { checkpointText, keyNameOf, type NoteKey, signedNote, verifierKeyOf } from "../core/audit/checkpoint.ts";
import { fromBase64, toBase64 } from "../core/base64.ts";

export type Purpose = "credential" | "address" | "commitment" | "authorization" | "checkpoint" | "webhook" | "sealing";

const utf8 = new TextEncoder();

/** The 32 bytes that the master secret yields for one tenant, purpose and generation. */
export function deriveKey(master: string, tenant: string, purpose: Purpose, generation: number): Uint8Array {
  const info = utf8.encode(`${tenant}/${purpose}/${generation}`);
  return hkdf(sha256, utf8.encode(master), utf8.encode("countersign/v1"), info, 32);
}

/**
 * Signs a tenant's checkpoints. The keys of earlier generations sign too, so an auditor who holds one can go on
 * verifying after a rotation.
 */
export class CheckpointSigner {
  readonly generation: number;
  readonly #ed25519: EdDSA;
  readonly #keys: readonly (NoteKey & { readonly seed: Uint8Array })[];

  constructor(ed25519: EdDSA, master: string, tenant: string, generation: number) {
    this.generation = generation;
    this.#ed25519 = ed25519;
    this.#keys = Array.from({ length: Math.min(generation, LIMITS.checkpoint_signatures) }, (_, age) => {
      const seed = deriveKey(master, tenant, "checkpoint", generation - age);
      return { name: keyNameOf(tenant), publicKey: ed25519.getPublicKey(seed), seed };
    });
  }

  /** The newest first. */
  get verifierKeys(): string[] {
    return this.#keys.map(verifierKeyOf);
  }

  sign({ origin, size, root }: Log): string {
    const text = checkpointText(origin, { size, root: fromBase64(root) });
    return signedNote(
      text,
      this.#keys.map((key) => ({ key, signature: this.#ed25519.sign(utf8.encode(text), key.seed) })),
    );
  }
}

/** What Slack issues. It cannot be derived, so it is stored sealed. */
interface SlackSecrets {
  readonly url: string;
  readonly signingSecret: string;
}

const IV_BYTES = 12;

/** Encrypts the secrets that others issue to a tenant, so that storage never holds one in the clear. */
export class Sealer {
  readonly #master: string;
  readonly #tenant: string;

  constructor(master: string, tenant: string) {
    this.#master = master;
    this.#tenant = tenant;
  }

  async seal(secret: unknown): Promise<string> {
    const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
    const text = utf8.encode(JSON.stringify(secret));
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await this.#key(), text);
    return base64url(Uint8Array.of(...iv, ...new Uint8Array(sealed)));
  }

  async unseal<Secret>(sealed: string): Promise<Secret> {
    const bytes = fromBase64url(sealed);
    const cipher = { name: "AES-GCM", iv: bytes.slice(0, IV_BYTES) };
    const text = await crypto.subtle.decrypt(cipher, await this.#key(), bytes.slice(IV_BYTES));
    return JSON.parse(new TextDecoder().decode(text));
  }

  #key(): Promise<CryptoKey> {
    const key = deriveKey(this.#master, this.#tenant, "sealing", 1);
    return crypto.subtle.importKey("raw", key, "AES-GCM", false, ["encrypt", "decrypt"]);
  }
}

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

  seal(secrets: SlackSecrets): Promise<string> {
    return new Sealer(this.#master, this.#tenant).seal(secrets);
  }

  unseal(sealed: string): Promise<SlackSecrets> {
    return new Sealer(this.#master, this.#tenant).unseal(sealed);
  }

  #keyOf(webhook: string): Uint8Array {
    return hmac(sha256, deriveKey(this.#master, this.#tenant, "webhook", 1), utf8.encode(webhook));
  }
}
