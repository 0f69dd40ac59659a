import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes } from "@noble/hashes/utils.js";
import { encode as base64url } from "jose/base64url";
import { ADDRESS_LENGTH } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { PublicJwk } from "../../../schemas/tenants.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import { CheckpointSigner, deriveKey, type Purpose, Sealer, WebhookKeys } from "../../platform/derived-keys.ts";

interface SigningKey {
  readonly privateKey: CryptoKey;
  readonly publicKey: CryptoKey;
  readonly jwk: PublicJwk;
}

const utf8 = new TextEncoder();

/** What stands before the seed in an Ed25519 key's PKCS #8 form (RFC 8410). */
const PKCS8_PREFIX = hexToBytes("302e020100300506032b657004220420");

/** One tenant's keys. Each is derived from the master secret, so none is stored and rotation is only a new number. */
export class Keyring {
  readonly tenant: string;
  readonly webhooks: WebhookKeys;
  readonly secrets: Sealer;
  readonly #master: string;
  readonly #macs: Partial<Record<Purpose, ReturnType<typeof hmac.create>>> = {};
  readonly #signingKeys = new BoundedCache<SigningKey>(LIMITS.signing_keys);
  #signer: CheckpointSigner | undefined;

  constructor(master: string, tenant: string) {
    this.#master = master;
    this.tenant = tenant;
    this.webhooks = new WebhookKeys(master, tenant);
    this.secrets = new Sealer(master, tenant);
  }

  isFrom(master: string): boolean {
    return master === this.#master;
  }

  /** The MAC that ends an API key, a session token or a callback's address. */
  credentialMac(text: string): string {
    return base64url(this.#mac("credential", text));
  }

  /** The address of a subject's ledger. It is keyed, so that an id does not reveal whose it is. */
  addressOf(subject: string): string {
    return bytesToHex(this.#mac("address", subject)).slice(0, ADDRESS_LENGTH);
  }

  /** Stands for a request in the log. It is keyed, so that a reader cannot guess the arguments and check the guess. */
  commitment(requestDigest: string): string {
    return base64url(this.#mac("commitment", requestDigest));
  }

  async checkpointSigner(generation: number): Promise<CheckpointSigner> {
    const { ed25519 } = await import("../../platform/curve.ts");
    if (this.#signer?.generation !== generation) {
      this.#signer = new CheckpointSigner(ed25519, this.#master, this.tenant, generation);
    }
    return this.#signer;
  }

  async signingKey(generation: number): Promise<SigningKey> {
    const kid = String(generation);
    return this.#signingKeys.get(kid) ?? this.#signingKeys.set(kid, await this.#importSigningKey(generation));
  }

  async #importSigningKey(generation: number): Promise<SigningKey> {
    const seed = this.#derive("authorization", generation);
    const bare = { kty: "OKP", crv: "Ed25519", x: await publicKeyOf(seed) } as const;
    const [privateKey, publicKey] = await Promise.all([
      crypto.subtle.importKey("jwk", { ...bare, d: base64url(seed) }, "Ed25519", false, ["sign"]),
      crypto.subtle.importKey("jwk", bare, "Ed25519", false, ["verify"]),
    ]);
    return { privateKey, publicKey, jwk: { ...bare, alg: "EdDSA", use: "sig", kid: String(generation) } };
  }

  #mac(purpose: Purpose, text: string): Uint8Array {
    this.#macs[purpose] ??= hmac.create(sha256, this.#derive(purpose, 1));
    return this.#macs[purpose].clone().update(utf8.encode(text)).digest();
  }

  #derive(purpose: Purpose, generation: number): Uint8Array {
    return deriveKey(this.#master, this.tenant, purpose, generation);
  }
}

/** WebCrypto derives it with no tables to build first, which in JavaScript would be most of an isolate's first call. */
async function publicKeyOf(seed: Uint8Array): Promise<string> {
  const key = await crypto.subtle.importKey("pkcs8", concatBytes(PKCS8_PREFIX, seed), "Ed25519", true, ["sign"]);
  const { x } = (await crypto.subtle.exportKey("jwk", key)) as { x: string };
  return x;
}
