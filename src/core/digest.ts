import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { encode as base64url } from "jose/base64url";
import { canonicalJson } from "./json/write.ts";

const utf8 = new TextEncoder();

/** Unpadded base64url SHA-256 of a text. Synchronous, so that it can run inside a storage transaction. */
export function digestText(text: string): string {
  return base64url(sha256(utf8.encode(text)));
}

/** The digest of a value's canonical form. */
export function digestJson(value: unknown): string {
  return digestText(canonicalJson(value));
}

/** 96 bits of a text's digest in hex, for use within an id. */
export function shortDigest(text: string): string {
  return bytesToHex(sha256(utf8.encode(text)).subarray(0, 12));
}

/** Hashes `start` once, for the digests of several texts that begin with it. */
export function digestsFrom(start: string): (rest: string) => string {
  const begun = sha256.create().update(utf8.encode(start));
  return (rest) => base64url(begun.clone().update(utf8.encode(rest)).digest());
}
