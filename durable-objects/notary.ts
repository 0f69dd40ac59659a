import type { EdDSA } from "@noble/curves/abstract/edwards.js";
import { utf8ToBytes } from "@noble/hashes/utils.js";
import { LIMITS } from "../schemas/limits.ts";
import type { Log } from "../schemas/logs.ts";
import { checkpointText, keyNameOf, type NoteKey, signedNote, verifierKeyOf } from "../src/core/audit/checkpoint.ts";
import { fromBase64 } from "../src/core/base64.ts";
import { deriveKey } from "./derived-keys.ts";

/**
 * Signs a tenant's checkpoints. The keys of earlier generations sign too, so an auditor who holds one can go on
 * verifying after a rotation.
 */
export class Notary {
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
      this.#keys.map((key) => ({ key, signature: this.#ed25519.sign(utf8ToBytes(text), key.seed) })),
    );
  }
}
