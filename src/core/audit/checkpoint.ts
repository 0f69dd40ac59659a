/** C2SP's checkpoints, and the signed notes that carry them. */
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { toBase64 } from "../base64.ts";
import type { TreeHead } from "./merkle.ts";

/** The byte by which a signed note's key says that it is Ed25519. */
const ED25519 = Uint8Array.of(1);

/** An Ed25519 public key, under the name by which signatures refer to it. */
export interface NoteKey {
  readonly name: string;
  readonly publicKey: Uint8Array;
}

export function keyNameOf(tenant: string): string {
  return `countersign/${tenant}`;
}

/** The first line of a log's checkpoints. */
export function originOf(tenant: string, log: string): string {
  return `${keyNameOf(tenant)}/${log}`;
}

/** The text that is signed. */
export function checkpointText(origin: string, { size, root }: TreeHead): string {
  return `${origin}\n${size}\n${toBase64(root)}\n`;
}

/** The four bytes in front of each of a key's signatures. */
export function keyIdOf({ name, publicKey }: NoteKey): Uint8Array {
  return sha256(concatBytes(utf8ToBytes(`${name}\n`), ED25519, publicKey)).subarray(0, 4);
}

/** A key as people pass it on. */
export function verifierKeyOf(key: NoteKey): string {
  return `${key.name}+${bytesToHex(keyIdOf(key))}+${toBase64(concatBytes(ED25519, key.publicKey))}`;
}

export function signedNote(text: string, signatures: readonly { key: NoteKey; signature: Uint8Array }[]): string {
  const lines = signatures.map(
    ({ key, signature }) => `— ${key.name} ${toBase64(concatBytes(keyIdOf(key), signature))}\n`,
  );
  return `${text}\n${lines.join("")}`;
}
