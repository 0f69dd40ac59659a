/** How many calls got each outcome, and by which rules, so that a chart need read no event. */

import { Outcome } from "../../schemas/vocabulary.ts";
import type { ChainedEvent } from "../../src/core/audit/chain.ts";
import type { Counted } from "../contract.ts";
import { first } from "../storage/sql.ts";

const ROW_MS = 5 * 60_000;
const RULE = "rule ";

/** By outcome, and by `rule <id>`. */
type Counts = Map<string, number>;

export function countDecisions(sql: SqlStorage, run: readonly ChainedEvent[]): void {
  const rows = new Map<number, Counts>();
  for (const { event } of run) {
    const outcome = Outcome.options.find((each) => event.type === `call.${each}`);
    if (!outcome) continue;
    const time = Date.parse(event.time);
    const start = time - (time % ROW_MS);
    const counts = rows.get(start) ?? readCounts(sql, start);
    rows.set(start, counts);
    for (const name of [outcome, ...(event.rules ?? []).map((id) => RULE + id)]) add(counts, name, 1);
  }
  for (const [start, counts] of rows)
    sql.exec("INSERT OR REPLACE INTO counts (start, counts) VALUES (?, ?)", start, JSON.stringify([...counts]));
}

/** `since` and `stepMs` are whole multiples of five minutes. */
export function readDecisions(sql: SqlStorage, since: number, stepMs: number, steps: number): Counted {
  const outcomes = Array.from({ length: steps }, () => ({ allow: 0, confirm: 0, deny: 0 }));
  const rules: Counts = new Map();
  const query = "SELECT start, counts FROM counts WHERE start >= ? AND start < ?";
  for (const row of sql.exec<{ start: number; counts: string }>(query, since, since + steps * stepMs)) {
    const counts: Counts = new Map(JSON.parse(row.counts));
    const step = outcomes[Math.floor((row.start - since) / stepMs)] as Record<Outcome, number>;
    for (const outcome of Outcome.options) step[outcome] += counts.get(outcome) ?? 0;
    for (const [name, count] of counts) if (name.startsWith(RULE)) add(rules, name.slice(RULE.length), count);
  }
  return { outcomes, rules };
}

function readCounts(sql: SqlStorage, start: number): Counts {
  return new Map(
    JSON.parse(first<{ counts: string }>(sql, "SELECT counts FROM counts WHERE start = ?", start)?.counts ?? "[]"),
  );
}

function add(counts: Counts, name: string, more: number): void {
  counts.set(name, (counts.get(name) ?? 0) + more);
}
