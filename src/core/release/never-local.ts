/** Warns of what a policy lists under `local`, and yet always leaves to the service. */
import type { PolicyCondition, PolicyDefinition } from "../../../schemas/policy.ts";
import type { Reporter } from "./findings.ts";
import { intersection, type ToolSet, type ToolSets, union } from "./tool-sets.ts";

export const NEVER_LOCAL = "never_local";

export function warnOfNeverLocal({ local, counters = [], rules }: PolicyDefinition, sets: ToolSets, root: Reporter) {
  if (!local) return;
  const reporter = root.at("policy", "local");
  const reads = sets.reach({ effect: ["read"] }).must & sets.callable;
  for (const [index, pattern] of (local === "*" ? [] : local).entries()) {
    if (sets.named([pattern]) & reads) continue;
    reporter.at(index).warn(NEVER_LOCAL, `"${pattern}" matches no read that can be called, so it makes nothing local.`);
  }

  // Each tool is named once, with its first cause.
  let left = sets.named(local) & reads;
  const warn = (tools: ToolSet, why: string) => {
    if ((tools & left) === 0n) return;
    reporter.warn(NEVER_LOCAL, `No call of ${sets.list(tools & left)} can be local: ${why}`);
    left &= ~tools;
  };
  for (const { id, tools } of counters)
    warn(sets.named(tools), `the counter ${id} counts each. Narrow the counter's \`tools\`, or \`local\`.`);
  for (const { id, tools, when, shadow } of rules) {
    if (shadow || !when) continue;
    const why = `the rule ${id} needs a counter or the session's influence for each. Narrow the rule's \`tools\`, or \`local\`.`;
    warn(sets.named(tools) & needingState(when, sets), why);
  }
}

/** The tools for which no arguments or facts can settle a condition. */
function needingState({ all, any, not, counter, influence }: PolicyCondition, sets: ToolSets): ToolSet {
  if (not) return needingState(not, sets);
  const operands = (all ?? any)?.map((operand) => {
    const { may, must } = sets.reach(operand);
    return { open: needingState(operand, sets), neutral: all ? must : sets.all & ~may };
  });
  if (!operands) return counter || influence ? sets.all : 0n;
  return union(operands.map(({ open }) => open)) & intersection(operands.map(({ open, neutral }) => open | neutral));
}
