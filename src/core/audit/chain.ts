import type { AuditEvent, EventBody } from "../../../schemas/audit.ts";
import type { ChainLink } from "../../../schemas/calls.ts";
import { digestText } from "../digest.ts";
import { canonicalJson } from "../json/write.ts";

/** The last link of a chain. An empty chain has `seq` 0 and no hash. */
export interface ChainTail {
  readonly chain: string;
  readonly seq: number;
  readonly hash: string | null;
}

/** Joins an event to a chain. `line` is its canonical form, which is what is hashed, stored and exported. */
export function extendChain(tail: ChainTail, body: EventBody, time: string): { link: ChainLink; line: string } {
  const event: AuditEvent = { ...body, v: 1, chain: tail.chain, seq: tail.seq + 1, prev: tail.hash, time };
  const line = canonicalJson(event);
  return { link: { chain: tail.chain, seq: event.seq, hash: digestText(line) }, line };
}

/** The chain's tail after `line`, if that is its next event. */
export function followChain(tail: ChainTail, event: AuditEvent, line: string): ChainLink | undefined {
  const follows = event.v === 1 && event.chain === tail.chain && event.seq === tail.seq + 1 && event.prev === tail.hash;
  return follows ? { chain: tail.chain, seq: event.seq, hash: digestText(line) } : undefined;
}
