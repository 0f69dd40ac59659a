/** Reads one call's later events. A call has no posting of its own, which would cost a row, so this walks its session. */

import type { LoggedEvent } from "../../schemas/audit.ts";
import { advance, cluesOf } from "../../src/core/audit/calls.ts";
import { readEvent } from "../../src/core/audit/stored.ts";
import type { Followed, Following } from "../contract.ts";
import { walk } from "./search.ts";
import { entriesBetween, termsOf } from "./segments.ts";

/** One request reads about this much. Most calls are over within their first segment. */
const STEPS = 500;
const CHARACTERS = 1024 * 1024;

export function followCall(sql: SqlStorage, log: { id: string; size: number }, following: Following): Followed {
  const { session, tool, from } = following;
  const items: LoggedEvent[] = [];
  let { trail } = following;
  let [steps, room, clues] = [STEPS, CHARACTERS, cluesOf(trail)];

  const stretch = { start: from, end: log.size, terms: termsOf({ session, tool }) };
  for (const { start, end, hasTerms } of walk(sql, stretch, "asc")) {
    if (steps-- === 0 || room <= 0) return { items, trail, next: start, done: false };
    for (const entry of hasTerms ? entriesBetween(sql, start, end) : []) {
      room -= entry.length;
      if (!clues.some((clue) => entry.includes(clue))) continue;
      const stored: LoggedEvent = { log: log.id, ...JSON.parse(entry) };
      if (stored.session !== session || (stored.tool ?? tool) !== tool) continue;

      const step = advance(trail, readEvent(stored).event);
      [trail, clues] = [step.trail, cluesOf(step.trail)];
      if (step.isOwn) items.push(stored);
      if (trail.isOver) return { items, trail, next: log.size, done: true };
    }
  }
  return { items, trail, next: log.size, done: true };
}
