import type { Span, Summary } from "../../../schemas/oversight.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import type { Outcome } from "../../../schemas/vocabulary.ts";
import { placeOf } from "../../core/audit/logs.ts";
import type { Logs } from "./logs.ts";

const STEPS: Record<Span, string> = { "2h": "5m", "24h": "30m", "7d": "4h" };
const RULES_SHOWN = 10;

export async function summarize(logs: Logs, span: Span, now: number): Promise<Summary> {
  const stepMs = milliseconds(STEPS[span]);
  const steps = milliseconds(span) / stepMs;
  const since = now - (now % stepMs) - (steps - 1) * stepMs;
  const counted = await Promise.all(
    (await logs.all()).map(({ id }) => logs.at(placeOf(id)).log.countDecisions(since, stepMs, steps)),
  );

  const total = (step: number, outcome: Outcome) =>
    counted.reduce((sum, { outcomes }) => sum + (outcomes[step]?.[outcome] ?? 0), 0);
  const rules = new Map<string, number>();
  for (const [id, count] of counted.flatMap((each) => [...each.rules])) rules.set(id, (rules.get(id) ?? 0) + count);
  return {
    steps: Array.from({ length: steps }, (_, step) => ({
      start: timestamp(since + step * stepMs),
      allow: total(step, "allow"),
      confirm: total(step, "confirm"),
      deny: total(step, "deny"),
    })),
    rules: Array.from(rules, ([id, count]) => ({ id, count }))
      .sort((a, b) => b.count - a.count)
      .slice(0, RULES_SHOWN),
  };
}
