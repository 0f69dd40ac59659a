/**
 * The keys that both the Worker and the objects use. Each is derived from the master secret, so none is stored until
 * that secret is rotated. The few that must outlive it are then carried over, sealed under the next.
 */
import type { EdDSA } from "@noble/curves/abstract/edwards.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { encode as base64url, decode as fromBase64url } from "jose/base64url";
import { LIMITS } from "../../schemas/limits.ts";
import type { Log } from "../../schemas/logs.ts";
import { checkpointText, keyNameOf, type NoteKey, signedNote, verifierKeyOf } from "../core/audit/checkpoint.ts";
import { fromBase64, toBase64 } from "../core/base64.ts";
import type { Env } from "./env.ts";

/** A new secret must not lose a ledger, part a request from its earlier events, or disown a checkpoint that was kept. */
type LastingPurpose = "address" | "commitment" | "checkpoint";
type Purpose = LastingPurpose | "credential" | "authorization" | "webhook" | "sealing" | "fingerprint";

/** The master secrets in force: the current one and, during a rotation, the one before it. */
export type Secrets = readonly [current: string, ...previous: string[]];

/** What a tenant stores about its master secret. */
export interface TenantSecret {
  readonly fingerprint: string;
  /** Its last move from one secret to another. */
  readonly moved?: {
    /** The fingerprint of the secret that it left. */
    readonly from: string;
    /** The first signing generation under the new secret. */
    readonly generation: number;
    /** Its lasting keys, sealed, by `<purpose>/<generation>`. */
    readonly carried: string;
  };
}

/** The two are equal while an operator has set only the first of them, which is no rotation yet. */
export function secretsOf({ MASTER_SECRET: current, PREVIOUS_MASTER_SECRET: previous }: Env): Secrets {
  if (!current) throw new Error("MASTER_SECRET is not set.");
  return previous && previous !== current ? [current, previous] : [current];
}

const utf8 = new TextEncoder();

/** The 32 bytes that the master secret yields for one tenant, purpose and generation. */
export function deriveKey(master: string, tenant: string, purpose: Purpose, generation: number): Uint8Array {
  const info = utf8.encode(`${tenant}/${purpose}/${generation}`);
  return hkdf(sha256, utf8.encode(master), utf8.encode("countersign/v1"), info, 32);
}

/** Tells one master secret from another, and reveals neither. */
export function fingerprintOf(master: string, tenant: string): string {
  return base64url(deriveKey(master, tenant, "fingerprint", 1));
}

/** The secret that a tenant is under, if it is in force. A tenant with no fingerprint is older than any rotation. */
export function masterOf(secrets: Secrets, tenant: string, secret: TenantSecret | undefined): string | undefined {
  return secret ? secrets.find((master) => fingerprintOf(master, tenant) === secret.fingerprint) : secrets.at(-1);
}

/** The generations that sign a checkpoint, the newest first. */
function cosigners(generation: number): number[] {
  return Array.from({ length: Math.min(generation, LIMITS.checkpoint_signatures) }, (_, age) => generation - age);
}

/** A tenant's keys of the lasting purposes: those that it carried over, and beyond them those of the secret that it is under. */
export class LastingKeys {
  readonly tenant: string;
  readonly master: string;
  readonly #carried: Readonly<Record<string, string>>;

  constructor(master: string, tenant: string, carried: Record<string, string> = {}) {
    this.master = master;
    this.tenant = tenant;
    this.#carried = carried;
  }

  /** @throws if the tenant is under none of `secrets`. */
  static async open(secrets: Secrets, tenant: string, secret: TenantSecret | undefined): Promise<LastingKeys> {
    const master = masterOf(secrets, tenant, secret);
    if (!master) throw new Error("The tenant is under another master secret.");
    const carried =
      secret?.moved && (await new Sealer([master], tenant).unseal<Record<string, string>>(secret.moved.carried));
    return new LastingKeys(master, tenant, carried);
  }

  key(purpose: LastingPurpose, generation = 1): Uint8Array {
    const carried = this.#carried[`${purpose}/${generation}`];
    return carried ? fromBase64url(carried) : deriveKey(this.master, this.tenant, purpose, generation);
  }

  /** What the tenant is to store under the secret `next`, from which `generation` and all later ones will come. */
  async carryTo(next: string, generation: number): Promise<Required<TenantSecret>> {
    const { master, tenant } = this;
    const entry = (purpose: LastingPurpose, of = 1) => [`${purpose}/${of}`, base64url(this.key(purpose, of))];
    const earlier = cosigners(generation).slice(1);
    const keys = [entry("address"), entry("commitment"), ...earlier.map((each) => entry("checkpoint", each))];
    const carried = await new Sealer([next], tenant).seal(Object.fromEntries(keys));
    return {
      fingerprint: fingerprintOf(next, tenant),
      moved: { from: fingerprintOf(master, tenant), generation, carried },
    };
  }
}

/**
 * Signs a tenant's checkpoints. The keys of earlier generations sign too, so an auditor who holds one can go on
 * verifying after a rotation.
 */
export class CheckpointSigner {
  readonly generation: number;
  readonly #ed25519: EdDSA;
  readonly #keys: readonly (NoteKey & { readonly seed: Uint8Array })[];

  constructor(ed25519: EdDSA, keys: LastingKeys, generation: number) {
    this.generation = generation;
    this.#ed25519 = ed25519;
    this.#keys = cosigners(generation).map((each) => {
      const seed = keys.key("checkpoint", each);
      return { name: keyNameOf(keys.tenant), publicKey: ed25519.getPublicKey(seed), seed };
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
export interface SlackSecrets {
  readonly url: string;
  readonly signingSecret: string;
}

const IV_BYTES = 12;

/** Encrypts the secrets that others issue to a tenant, so that storage never holds one in the clear. */
export class Sealer {
  readonly #secrets: Secrets;
  readonly #tenant: string;

  constructor(secrets: Secrets, tenant: string) {
    this.#secrets = secrets;
    this.#tenant = tenant;
  }

  /** Always under the current secret, so that nothing which is sealed during a rotation is lost at its end. */
  async seal(secret: unknown): Promise<string> {
    const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
    const text = utf8.encode(JSON.stringify(secret));
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await this.#key(this.#secrets[0]), text);
    return base64url(Uint8Array.of(...iv, ...new Uint8Array(sealed)));
  }

  /** @throws if none of the secrets sealed it. */
  async unseal<Secret>(sealed: string): Promise<Secret> {
    const bytes = fromBase64url(sealed);
    const cipher = { name: "AES-GCM", iv: bytes.slice(0, IV_BYTES) };
    const open = async (master: string) =>
      crypto.subtle.decrypt(cipher, await this.#key(master), bytes.slice(IV_BYTES));
    return JSON.parse(new TextDecoder().decode(await Promise.any(this.#secrets.map(open))));
  }

  #key(master: string): Promise<CryptoKey> {
    const key = deriveKey(master, this.#tenant, "sealing", 1);
    return crypto.subtle.importKey("raw", key, "AES-GCM", false, ["encrypt", "decrypt"]);
  }
}

/** The keys of one tenant's webhooks. The inbox sends with them, and the Worker checks what comes back. */
export class WebhookKeys {
  readonly #secrets: Secrets;
  readonly #tenant: string;

  constructor(secrets: Secrets, tenant: string) {
    this.#secrets = secrets;
    this.#tenant = tenant;
  }

  /** A standard webhook's secret, as the standard writes one. */
  secretOf(webhook: string): string {
    return `whsec_${toBase64(this.#keyOf(this.#secrets[0], webhook))}`;
  }

  /** A message's `webhook-signature`. During a rotation it has two, so a receiver may hold either secret. */
  sign(webhook: string, id: string, timestamp: string, body: Uint8Array): string {
    const signatures = this.#secrets.map((master) => {
      const mac = hmac.create(sha256, this.#keyOf(master, webhook)).update(utf8.encode(`${id}.${timestamp}.`));
      return `v1,${toBase64(mac.update(body).digest())}`;
    });
    return signatures.join(" ");
  }

  #keyOf(master: string, webhook: string): Uint8Array {
    return hmac(sha256, deriveKey(master, this.#tenant, "webhook", 1), utf8.encode(webhook));
  }
}
