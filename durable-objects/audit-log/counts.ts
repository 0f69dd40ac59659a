/** How many calls got each outcome, and by which rules, so that a chart need read no event. */

import type { StoredEvent } from "../../schemas/audit.ts";
import { Outcome } from "../../schemas/vocabulary.ts";
import { outcomeOf } from "../../src/core/audit/calls.ts";
import type { ChainedEvent } from "../../src/core/audit/chain.ts";
import type { Counted } from "../contract.ts";
import { first } from "../storage/sql.ts";

const ROW_MS = 5 * 60_000;
const RULE = "rule ";
const RELEASE = "release ";
const WOULD = "would ";

/**
 * By outcome, by `rule <id>`, and by `would` before each name of `unenforcedIn`. Under `release <id>` is no count, but the
 * release in which that rule last had a say.
 */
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
    const { rules = [], shadow = [] } = event;
    for (const name of [outcome, ...rules.map((id) => RULE + id)]) add(counts, name, 1);
    for (const name of unenforcedIn(event)) add(counts, WOULD + name, 1);
    if (event.release) for (const id of [...rules, ...shadow]) counts.set(RELEASE + id, event.release);
  }
  for (const [start, counts] of rows)
    sql.exec("INSERT OR REPLACE INTO counts (start, counts) VALUES (?, ?)", start, JSON.stringify([...counts]));
}

/** The names in `Counted.would` that a decision adds to. */
function unenforcedIn({ would, rules = [], reasons = [], shadow = [] }: StoredEvent): string[] {
  const shadows = shadow.map((id) => `shadow rule ${id}`);
  if (!would) return shadows;
  const causes =
    rules.length > 0 ? rules.map((id) => `rule ${id}`) : reasons.slice(0, 1).map((code) => `reason ${code}`);
  return [would, ...causes.map((cause) => `${would} ${cause}`), ...shadows];
}

/** `since` and `stepMs` are whole multiples of five minutes. */
export function readDecisions(sql: SqlStorage, since: number, stepMs: number, steps: number): Counted {
  const outcomes = Array.from({ length: steps }, () => ({ allow: 0, confirm: 0, deny: 0 }));
  const [rules, releases, would]: [Counts, Counts, Counts] = [new Map(), new Map(), new Map()];
  const query = "SELECT start, counts FROM counts WHERE start >= ? AND start < ? ORDER BY start";
  for (const row of sql.exec<{ start: number; counts: string }>(query, since, since + steps * stepMs)) {
    const counts: Counts = new Map(JSON.parse(row.counts));
    const step = outcomes[Math.floor((row.start - since) / stepMs)] as Record<Outcome, number>;
    for (const outcome of Outcome.options) step[outcome] += counts.get(outcome) ?? 0;
    for (const [name, number] of counts) {
      if (name.startsWith(RULE)) add(rules, name.slice(RULE.length), number);
      if (name.startsWith(WOULD)) add(would, name.slice(WOULD.length), number);
      if (name.startsWith(RELEASE)) releases.set(name.slice(RELEASE.length), number);
    }
  }
  return { outcomes, rules, releases, would };
}

export function deleteCountsBefore(sql: SqlStorage, time: number): void {
  sql.exec("DELETE FROM counts WHERE start <= ?", time - ROW_MS);
}

function readCounts(sql: SqlStorage, start: number): Counts {
  return new Map(
    JSON.parse(first<{ counts: string }>(sql, "SELECT counts FROM counts WHERE start = ?", start)?.counts ?? "[]"),
  );
}

function add(counts: Counts, name: string, more: number): void {
  counts.set(name, (counts.get(name) ?? 0) + more);
}
