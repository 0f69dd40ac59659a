import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";

export type Purpose = "credential" | "address" | "commitment" | "authorization" | "checkpoint" | "webhook" | "sealing";

const utf8 = new TextEncoder();

/** The 32 bytes that the master secret yields for one tenant, purpose and generation. */
export function deriveKey(master: string, tenant: string, purpose: Purpose, generation: number): Uint8Array {
  const info = utf8.encode(`${tenant}/${purpose}/${generation}`);
  return hkdf(sha256, utf8.encode(master), utf8.encode("countersign/v1"), info, 32);
}
