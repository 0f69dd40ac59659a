import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { encode as base64url } from "jose/base64url";
import type { Sink } from "../lang/json/pieces.ts";
import { canonicalJson } from "../lang/json/write.ts";

type Hasher = ReturnType<typeof sha256.create>;

const utf8 = new TextEncoder();
const EMPTY = sha256.create();

// A call takes some fifteen hashes, and new buffers for each would cost as much as the hashing. No result depends on
// what these two held before.
const hasher = sha256.create();
const bytes = new Uint8Array(16 * 1024);

/** SHA-256 of the parts in a row, with texts in UTF-8. Synchronous, so that it can run inside a storage transaction. */
export function hashOf(...parts: readonly (string | Uint8Array)[]): Uint8Array {
  return finish(EMPTY, parts);
}

/** Unpadded base64url SHA-256 of a text. */
export function digestText(text: string): string {
  return base64url(hashOf(text));
}

/** The digest of a value's canonical form. */
export function digestJson(value: unknown): string {
  return digestText(canonicalJson(value));
}

/** 96 bits of a text's digest in hex, for use within an id. */
export function shortDigest(text: string): string {
  return bytesToHex(hashOf(text).slice(0, 12));
}

/** Below this length, a text is hashed twice sooner than a hasher is made for it. */
const WORTH_KEEPING = 256;

/** For the digests of several texts that begin with what `pour` gives its sink, which is hashed once if it is long. */
export function digestsFrom(pour: (sink: Sink) => void): (rest: string) => string {
  let begun = EMPTY;
  let unhashed = "";
  pour((piece) => {
    unhashed += piece;
    if (unhashed.length < WORTH_KEEPING) return;
    begun = feed(begun === EMPTY ? sha256.create() : begun, unhashed);
    unhashed = "";
  });
  return (rest) => base64url(finish(begun, [unhashed + rest]));
}

function finish(begun: Hasher, parts: readonly (string | Uint8Array)[]): Uint8Array {
  const hash = new Uint8Array(32);
  parts.reduce(feed, begun._cloneInto(hasher)).digestInto(hash);
  return hash;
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
