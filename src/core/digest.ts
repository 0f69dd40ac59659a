import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { encode as base64url } from "jose/base64url";
import { pourCanonicalJson, type Sink } from "../lang/json/pieces.ts";

type Hasher = ReturnType<typeof sha256.create>;

const utf8 = new TextEncoder();

// A call takes some fifteen hashes, and a new buffer for each text would cost as much as the hashing. No result depends
// on what this one held before.
const bytes = new Uint8Array(16 * 1024);

/** SHA-256 of the parts in a row, with texts in UTF-8. Synchronous, so that it can run inside a storage transaction. */
export function hashOf(...parts: readonly (string | Uint8Array)[]): Uint8Array {
  return parts.reduce(feed, sha256.create()).digest();
}

/** Unpadded base64url SHA-256 of a text. */
export function digestText(text: string): string {
  return base64url(hashOf(text));
}

/** The digest of a value's canonical form, which is hashed piece by piece and never held whole. */
export function digestJson(value: unknown): string {
  return base64url(hasherAfter((sink) => pourCanonicalJson(value, sink)).digest());
}

/** 96 bits of a text's digest in hex, for use within an id. */
export function shortDigest(text: string): string {
  return bytesToHex(hashOf(text).slice(0, 12));
}

/** For the digests of several texts that begin with what `pour` gives its sink, which is hashed once. */
export function digestsFrom(pour: (sink: Sink) => void): (rest: string) => string {
  const begun = hasherAfter(pour);
  return (rest) => base64url(feed(begun.clone(), rest).digest());
}

function hasherAfter(pour: (sink: Sink) => void): Hasher {
  const hasher = sha256.create();
  pour((piece) => feed(hasher, piece));
  return hasher;
}

function feed(into: Hasher, part: string | Uint8Array): Hasher {
  if (typeof part !== "string") return into.update(part);
  for (let rest = part; rest; ) {
    const { read, written } = utf8.encodeInto(rest, bytes);
    into.update(bytes.subarray(0, written));
    rest = rest.slice(read);
  }
  return into;
}
