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

/** An event with its canonical form, which is what is hashed, stored and exported. */
export interface ChainedEvent {
  readonly event: AuditEvent;
  readonly line: string;
  readonly link: ChainLink;
}

export function emptyChain(chain: string): ChainTail {
  return { chain, seq: 0, hash: null };
}

export function extendChain(tail: ChainTail, body: EventBody, time: string): ChainedEvent {
  const event: AuditEvent = { ...body, v: 1, chain: tail.chain, seq: tail.seq + 1, prev: tail.hash, time };
  return chained(event, canonicalJson(event));
}

/** Reads a line that `extendChain` wrote. */
export function readEvent(line: string): ChainedEvent {
  return chained(JSON.parse(line), line);
}

export function follows(event: AuditEvent, tail: ChainTail): boolean {
  return event.chain === tail.chain && event.seq === tail.seq + 1 && event.prev === tail.hash;
}

function chained(event: AuditEvent, line: string): ChainedEvent {
  return { event, line, link: { chain: event.chain, seq: event.seq, hash: digestText(line) } };
}
