import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { type Sink, streamCanonicalJson } from "../lang/json/pieces.ts";
import { toBase64Url } from "./base64.ts";

type Hasher = ReturnType<typeof sha256.create>;
type Part = string | Uint8Array;

const utf8 = new TextEncoder();

// A call takes some fifteen hashes, and a new buffer for each text would cost as much as the hashing. No result depends
// on what this buffer held before.
const bytes = new Uint8Array(16 * 1024);

/** A text of this length always fits the buffer: a UTF-16 code unit takes at most three bytes in UTF-8. */
const SHORT = bytes.length / 4;

/** SHA-256 of the parts in a row, with texts in UTF-8. Synchronous, so that it can run inside a storage transaction. */
export function hashOf(...parts: readonly Part[]): Uint8Array {
  if (parts.reduce((length, part) => length + part.length, 0) > SHORT)
    return parts.reduce(feed, sha256.create()).digest();
  // Making a hasher costs as much as hashing two blocks. Given a short message whole, the library makes none.
  return sha256(bytes.subarray(0, parts.reduce(writeAt, 0)));
}

/** Unpadded base64url SHA-256 of a text. */
export function digestText(text: string): string {
  return toBase64Url(hashOf(text));
}

/** The digest of a value's canonical form, which is hashed piece by piece and never held whole. */
export function digestJson(value: unknown): string {
  return digestsFrom((sink) => streamCanonicalJson(value, sink))("");
}

/** 96 bits of a text's digest in hex, for use within an id. */
export function shortDigest(text: string): string {
  return bytesToHex(hashOf(text).slice(0, 12));
}

/**
 * For the digests of several texts that begin with what `stream` gives its sink. A long beginning is hashed once. A
 * short beginning is kept as text, since hashing it again is cheaper than making and cloning a hasher.
 */
export function digestsFrom(stream: (sink: Sink) => void): (rest: string) => string {
  let begun: Hasher | undefined;
  let unhashed = "";
  stream((piece) => {
    unhashed += piece;
    if (unhashed.length <= SHORT) return;
    begun = feed(begun ?? sha256.create(), unhashed);
    unhashed = "";
  });
  return (rest) => (begun ? toBase64Url(feed(begun.clone(), unhashed + rest).digest()) : digestText(unhashed + rest));
}

/** Writes a part into the shared buffer, and returns the offset at which it ends. */
function writeAt(at: number, part: Part): number {
  if (typeof part === "string") return at + utf8.encodeInto(part, at === 0 ? bytes : bytes.subarray(at)).written;
  bytes.set(part, at);
  return at + part.length;
}

/** Gives a hasher or a MAC its next part, of any length. */
export function feed<Into extends { update(bytes: Uint8Array): Into }>(into: Into, part: Part): Into {
  if (typeof part !== "string") return into.update(part);
  for (let rest = part; rest; ) {
    const { read, written } = utf8.encodeInto(rest, bytes);
    into.update(bytes.subarray(0, written));
    rest = rest.slice(read);
  }
  return into;
}
