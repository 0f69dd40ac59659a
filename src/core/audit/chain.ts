import type { EventBody, StoredEvent } from "../../../schemas/audit.ts";
import type { ChainLink } from "../../../schemas/calls.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { digestText } from "../digest.ts";

/** The last link of a chain. An empty chain has `seq` 0 and no hash. */
export interface ChainTail {
  readonly chain: string;
  readonly seq: number;
  readonly hash: string | null;
}

/** An event with its canonical form, which is what is hashed, stored and exported. */
export interface ChainedEvent {
  readonly event: StoredEvent;
  readonly line: string;
  readonly link: ChainLink;
}

export function emptyChain(chain: string): ChainTail {
  return { chain, seq: 0, hash: null };
}

export function extendChain(tail: ChainTail, body: EventBody, time: string): ChainedEvent {
  const event: StoredEvent = { ...body, v: 1, chain: tail.chain, seq: tail.seq + 1, prev: tail.hash, time };
  return chained(event, canonicalJson(event));
}

/**
 * Reads lines that `extendChain` wrote. An event's hash is taken from its successor, where that is among them: these are
 * the service's own records, and a verifier computes every hash afresh.
 */
export function readEvents(lines: readonly string[]): ChainedEvent[] {
  const events = lines.map((line): StoredEvent => JSON.parse(line));
  return events.map((event, at) => {
    const next = events[at + 1];
    const stated = next?.chain === event.chain && next.seq === event.seq + 1 ? next.prev : null;
    return chained(event, lines[at] as string, stated ?? undefined);
  });
}

export function follows(event: StoredEvent, tail: ChainTail): boolean {
  return event.chain === tail.chain && event.seq === tail.seq + 1 && event.prev === tail.hash;
}

function chained(event: StoredEvent, line: string, hash = digestText(line)): ChainedEvent {
  return { event, line, link: { chain: event.chain, seq: event.seq, hash } };
}
