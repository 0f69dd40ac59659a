/** An event as a log stores and exports it: its canonical form, with its index and its hash put in front. */
import { type Hash, leafHash } from "./merkle.ts";

const HASH_KEY = ',"hash":"';
const HASH_LENGTH = 43;

/** `line` is the event's canonical form. */
export function writeEntry(index: number, hash: string, line: string): string {
  return `{"index":${index}${HASH_KEY}${hash}",${line.slice(1)}`;
}

/** The hash that an entry from `writeEntry` states. */
export function hashWithin(entry: string): string {
  const start = entry.indexOf(HASH_KEY) + HASH_KEY.length;
  return entry.slice(start, start + HASH_LENGTH);
}

/** A leaf's data is the text of its event's hash, so a receipt is enough to check a proof: the event need not be shown. */
export function leafOf(eventHash: string): Hash {
  return leafHash(eventHash);
}

const DROPPED = '","dropped":true}';

/** What is left of an entry whose body was dropped. */
export function writeDropped(index: number, hash: string): string {
  return `{"index":${index}${HASH_KEY}${hash}${DROPPED}`;
}

export function isDropped(entry: string): boolean {
  return entry.startsWith(DROPPED, entry.indexOf(HASH_KEY) + HASH_KEY.length + HASH_LENGTH);
}
