/** How many calls got each outcome, and by which rules, so that a chart need read no event. */

import { Outcome } from "../../schemas/vocabulary.ts";
import { outcomeOf } from "../../src/core/audit/calls.ts";
import type { ChainedEvent } from "../../src/core/audit/chain.ts";
import type { Counted } from "../contract.ts";
import { first } from "../storage/sql.ts";

const ROW_MS = 5 * 60_000;
const RULE = "rule ";
const RELEASE = "release ";

/** By outcome, and by `rule <id>`. Under `release <id>` is no count, but the release in which that rule last decided. */
type Counts = Map<string, number>;

export function countDecisions(sql: SqlStorage, run: readonly ChainedEvent[]): void {
  const rows = new Map<number, Counts>();
  for (const { event } of run) {
    const outcome = outcomeOf(event);
    if (!outcome) continue;
    const time = Date.parse(event.time);
    const start = time - (time % ROW_MS);
    const counts = rows.get(start) ?? readCounts(sql, start);
    rows.set(start, counts);
    for (const name of [outcome, ...(event.rules ?? []).map((id) => RULE + id)]) add(counts, name, 1);
    if (event.release) for (const id of event.rules ?? []) counts.set(RELEASE + id, event.release);
  }
  for (const [start, counts] of rows)
    sql.exec("INSERT OR REPLACE INTO counts (start, counts) VALUES (?, ?)", start, JSON.stringify([...counts]));
}

/** `since` and `stepMs` are whole multiples of five minutes. */
export function readDecisions(sql: SqlStorage, since: number, stepMs: number, steps: number): Counted {
  const outcomes = Array.from({ length: steps }, () => ({ allow: 0, confirm: 0, deny: 0 }));
  const [rules, releases] = [new Map<string, number>(), new Map<string, number>()];
  const query = "SELECT start, counts FROM counts WHERE start >= ? AND start < ? ORDER BY start";
  for (const row of sql.exec<{ start: number; counts: string }>(query, since, since + steps * stepMs)) {
    const counts: Counts = new Map(JSON.parse(row.counts));
    const step = outcomes[Math.floor((row.start - since) / stepMs)] as Record<Outcome, number>;
    for (const outcome of Outcome.options) step[outcome] += counts.get(outcome) ?? 0;
    for (const [name, number] of counts) {
      if (name.startsWith(RULE)) add(rules, name.slice(RULE.length), number);
      if (name.startsWith(RELEASE)) releases.set(name.slice(RELEASE.length), number);
    }
  }
  return { outcomes, rules, releases };
}

function readCounts(sql: SqlStorage, start: number): Counts {
  return new Map(
    JSON.parse(first<{ counts: string }>(sql, "SELECT counts FROM counts WHERE start = ?", start)?.counts ?? "[]"),
  );
}

function add(counts: Counts, name: string, more: number): void {
  counts.set(name, (counts.get(name) ?? 0) + more);
}
