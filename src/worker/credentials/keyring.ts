import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes } from "@noble/hashes/utils.js";
import { encode as base64url } from "jose/base64url";
import { ADDRESS_LENGTH } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { PublicJwk } from "../../../schemas/tenants.ts";
import { toBase64Url } from "../../core/base64.ts";
import { feed } from "../../core/digest.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import {
  CheckpointSigner,
  deriveKey,
  LastingKeys,
  masterOf,
  Sealer,
  type Secrets,
  type TenantSecret,
  WebhookKeys,
} from "../../platform/derived-keys.ts";

interface SigningKey {
  readonly privateKey: CryptoKey;
  readonly publicKey: CryptoKey;
  readonly jwk: PublicJwk;
}

/** What stands before the seed in an Ed25519 key's PKCS #8 form (RFC 8410). */
const PKCS8_PREFIX = hexToBytes("302e020100300506032b657004220420");

/** HMAC-SHA-256 under a key that is set up once, on first use. */
function macUnder(key: () => Uint8Array): (text: string) => Uint8Array {
  let keyed: ReturnType<typeof hmac.create> | undefined;
  return (text) => {
    keyed ??= hmac.create(sha256, key());
    return feed(keyed.clone(), text).digest();
  };
}

/** What a credential says of the master secret that made it. */
export interface Issued {
  /** Present if that is the previous one, so that the credential ends with the rotation. */
  readonly isPrevious?: true | undefined;
}

/** Those of a tenant's keys that come from one master secret alone, and so can be had before any object is asked. */
export class Issuer implements Issued {
  readonly tenant: string;
  readonly isPrevious: true | undefined;
  readonly webhooks: WebhookKeys;
  readonly secrets: Sealer;
  /** During a rotation, the current secret's issuer has the previous one's. */
  readonly #previous: Issuer | undefined;
  readonly #credentialMac: (text: string) => Uint8Array;

  constructor(master: string, tenant: string, secrets: Secrets = [master]) {
    const earlier = secrets.slice(secrets.indexOf(master) + 1);
    this.tenant = tenant;
    this.isPrevious = master !== secrets[0] || undefined;
    this.webhooks = new WebhookKeys([master, ...earlier], tenant);
    this.secrets = new Sealer(secrets, tenant);
    this.#previous = earlier[0] === undefined ? undefined : new Issuer(earlier[0], tenant, secrets);
    this.#credentialMac = macUnder(() => deriveKey(master, tenant, "credential", 1));
  }

  /** The MAC that ends an API key, a session token or a callback's address. */
  credentialMac(text: string): string {
    return base64url(this.#credentialMac(text));
  }

  /** This issuer or the previous one, whichever made what is being checked. */
  find(hasMade: (issuer: Issuer) => boolean): Issuer | undefined {
    return hasMade(this) ? this : this.#previous?.find(hasMade);
  }

  /**
   * The issuer of whatever is given in exchange for a credential. A credential of the previous secret may be forged, so
   * it is exchanged only for others of that secret, and for nothing that outlasts the rotation.
   */
  inExchangeFor({ isPrevious }: Issued): Issuer {
    return (isPrevious && this.#previous) || this;
  }
}

/** All of a tenant's keys. It issues under `master`, and the rest follow the secret that the tenant is under. */
export class Keyring extends Issuer {
  /** While the tenant has yet to be moved: what will sign its later generations. */
  readonly afterMove: Pick<Keyring, "signingKey"> | undefined;
  readonly #lasting: LastingKeys;
  /** The first generation that comes from the tenant's secret. */
  readonly #movedAt: number;
  /** The secret of the generations before it, for as long as that is in force. */
  readonly #left: string | undefined;
  readonly #addressMac = macUnder(() => this.#lasting.key("address"));
  readonly #commitmentMac = macUnder(() => this.#lasting.key("commitment"));
  readonly #signingKeys = new BoundedCache<SigningKey>(LIMITS.signing_keys);
  #signer: CheckpointSigner | undefined;

  constructor(
    master: string,
    tenant: string,
    secrets: Secrets = [master],
    lasting = new LastingKeys(master, tenant),
    moved?: TenantSecret["moved"],
  ) {
    super(master, tenant, secrets);
    this.afterMove = lasting.master === secrets[0] ? undefined : new Keyring(secrets[0], tenant);
    this.#lasting = lasting;
    this.#movedAt = moved?.generation ?? 1;
    this.#left = moved && masterOf(secrets, tenant, { fingerprint: moved.from });
  }

  /** The address of a subject's ledger. It is keyed, so that an id does not reveal whose it is. */
  addressOf(subject: string): string {
    return bytesToHex(this.#addressMac(subject)).slice(0, ADDRESS_LENGTH);
  }

  /** Stands for a request in the log. It is keyed, so that a reader cannot guess the arguments and check the guess. */
  commitment(requestDigest: string): string {
    return toBase64Url(this.#commitmentMac(requestDigest));
  }

  async checkpointSigner(generation: number): Promise<CheckpointSigner> {
    const { ed25519 } = await import("../../platform/curve.ts");
    if (this.#signer?.generation !== generation)
      this.#signer = new CheckpointSigner(ed25519, this.#lasting, generation);
    return this.#signer;
  }

  /** Whether a generation's secret is in force. */
  hasSigningKey(generation: number): boolean {
    return this.#signingSecret(generation) !== undefined;
  }

  async signingKey(generation: number): Promise<SigningKey> {
    const kid = String(generation);
    return this.#signingKeys.get(kid) ?? this.#signingKeys.set(kid, await this.#importSigningKey(generation));
  }

  async #importSigningKey(generation: number): Promise<SigningKey> {
    const master = this.#signingSecret(generation);
    if (!master) throw new Error("The secret of this signing key is no longer in force.");
    const seed = deriveKey(master, this.tenant, "authorization", generation);
    const bare = { kty: "OKP", crv: "Ed25519", x: await publicKeyOf(seed) } as const;
    const [privateKey, publicKey] = await Promise.all([
      crypto.subtle.importKey("jwk", { ...bare, d: base64url(seed) }, "Ed25519", false, ["sign"]),
      crypto.subtle.importKey("jwk", bare, "Ed25519", false, ["verify"]),
    ]);
    return { privateKey, publicKey, jwk: { ...bare, alg: "EdDSA", use: "sig", kid: String(generation) } };
  }

  #signingSecret(generation: number): string | undefined {
    return generation < this.#movedAt ? this.#left : this.#lasting.master;
  }
}

/** WebCrypto derives it with no tables to build first, which in JavaScript would be most of an isolate's first call. */
async function publicKeyOf(seed: Uint8Array): Promise<string> {
  const key = await crypto.subtle.importKey("pkcs8", concatBytes(PKCS8_PREFIX, seed), "Ed25519", true, ["sign"]);
  const { x } = (await crypto.subtle.exportKey("jwk", key)) as { x: string };
  return x;
}
