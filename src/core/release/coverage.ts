/** Warns of rules that decide nothing, and of tools that no rule lets through. */
import type { PolicyRule } from "../../../schemas/policy.ts";
import type { Reporter } from "./findings.ts";
import { conflict, type Demand, demandsOf, leavesOf, type Term, termOf } from "./terms.ts";
import { type Reach, type ToolSet, type ToolSets, union } from "./tool-sets.ts";

/** A rule with its reach among the tools that can be called. */
export interface Surveyed extends Reach {
  readonly rule: PolicyRule;
  readonly reporter: Reporter;
  readonly named: ToolSet;
  readonly term: Term;
  readonly demands: readonly Demand[];
}

export function survey(rule: PolicyRule, sets: ToolSets, reporter: Reporter): Surveyed {
  const term = termOf(rule.when, reporter.at("when"));
  const [named, demands, { may, must }] = [sets.named(rule.tools), demandsOf(term), sets.reach(rule.when)];
  const open = conflict(demands, demands) ? 0n : named & sets.callable;
  return { rule, reporter, named, term, demands, may: may & open, must: must & open };
}

export function warnOfCoverage(rules: readonly Surveyed[], ceiling: ToolSet, sets: ToolSets, root: Reporter): void {
  const { callable, tools } = sets;
  const inForce = (effect: PolicyRule["effect"]) => rules.filter(({ rule }) => rule.effect === effect && !rule.shadow);
  const [allows, denies] = [inForce("allow"), inForce("deny")];
  const allowed = union(allows.map(({ may }) => may));
  const denied = union(denies.map(({ must }) => must));

  for (const surveyed of rules) {
    const { rule, reporter, named, demands, may } = surveyed;
    const never = (why: string) => reporter.warn("never_fires", `The rule ${rule.id} can never fire: ${why}`);
    const unanswered = (why: string) =>
      reporter.warn("confirm_without_allow", `The rule ${rule.id} never asks anyone: ${why}`);

    if (named === 0n) continue;
    if ((named & callable) === 0n) never("its tools are all retired. Remove it, or name their successors.");
    else if (may === 0n) never(whyFalse(surveyed, sets));
    else if (rule.effect !== "deny" && (may & ~denied) === 0n) {
      const overruling = denies.find(({ must }) => must & may)?.rule.id;
      never(
        `its tools are always denied, as by ${overruling}, and a deny always wins. Put the exception in that rule.`,
      );
    } else if (rule.effect !== "confirm") continue;
    else if ((may & allowed) === 0n) {
      unanswered(`no rule allows ${sets.first(may)}, and a confirm only restricts. Add an allow rule for its tools.`);
    } else if (allows.every((allow) => (allow.may & may) === 0n || conflict(allow.demands, demands))) {
      unanswered("no rule allows the calls that it is about, so they are denied. Widen the allow rule to cover them.");
    }
  }

  // A tool that is denied outright, or left outside the ceiling, was not forgotten.
  const forgotten = callable & ceiling & ~allowed & ~denied;
  for (const [index, { name }] of tools.entries()) {
    if ((forgotten & sets.named([name])) === 0n) continue;
    const message = `No rule allows ${name}, so every call is denied. Add an allow rule, or a deny rule if that is meant.`;
    root.at("tools", index, "name").warn("tool_never_allowed", message);
  }
}

function whyFalse({ term, named, demands }: Surveyed, sets: ToolSets): string {
  if (conflict(demands, demands)) return "its condition cannot be met. Check its bounds, and whether `any` was meant.";
  for (const { condition } of leavesOf(term)) {
    const { resource } = condition;
    if (!resource || sets.yielding(resource) & named) continue;
    const what = `the kind ${resource.kind}${resource.access ? ` with ${resource.access} access` : ""}`;
    return `none of its tools has a resource of ${what}. Declare one in a tool's \`resources\`, or name other tools.`;
  }
  return "its condition is false for each of its tools. Change the condition, or name other tools.";
}
