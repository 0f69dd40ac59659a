import type { PolicyRule } from "../../../schemas/policy.ts";

/** An id for a new rule: the stem, with a number if a rule has it already. */
export function unusedId(stem: string, rules: readonly PolicyRule[]): string {
  let id = stem;
  for (let count = 2; rules.some((other) => other.id === id); count++) id = `${stem}-${count}`;
  return id;
}
