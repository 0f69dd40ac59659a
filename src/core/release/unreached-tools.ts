/** Warns of a rule that guards a resource from the tools that it lists, while another tool reaches the same resource. */
import type { PolicyRule } from "../../../schemas/policy.ts";
import type { Access, ResourcePredicate } from "../../../schemas/resources.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { resourceKind } from "../resources/kinds.ts";
import { leavesOf, type Term } from "./terms.ts";
import { type Tool, type ToolSet, type ToolSets, union } from "./tool-sets.ts";
import type { Surveyed } from "./warnings.ts";

export const UNREACHED_TOOL = "unreached_tool";

export function warnOfUnreachedTools(rules: readonly Surveyed[], ceiling: ToolSet, sets: ToolSets): void {
  const inForce = rules.filter(({ rule }) => !rule.shadow);
  const allowed = union(inForce.filter(({ rule }) => rule.effect === "allow").map(({ may }) => may)) & ceiling;
  const guards = inForce.filter(({ rule }) => rule.effect !== "allow");

  // For each effect, the tools that some rule stops at least so firmly: always, or by a given test.
  const stopped = new Map<string, ToolSet>();
  for (const { rule, term, named, must } of guards) {
    for (const effect of new Set([rule.effect, "confirm"] as const)) {
      const add = (key: string, tools: ToolSet) => stopped.set(key, (stopped.get(key) ?? 0n) | tools);
      add(keyOf(effect), must);
      for (const test of guardedBy(term)) add(keyOf(effect, test), named);
    }
  }

  for (const { rule, term, named, reporter } of guards) {
    // A rule with its own approvers asks more than another that merely confirms.
    const always = stopped.get(keyOf(rule.approval ? "deny" : rule.effect)) ?? 0n;
    const others = allowed & ~named & ~always & sets.reach(rule.when).may;
    if (others === 0n) continue;
    for (const test of guardedBy(term)) {
      const missed = others & alike(test, named, sets) & ~(stopped.get(keyOf(rule.effect, test)) ?? 0n);
      if (missed === 0n) continue;
      const message =
        `The rule ${rule.id} does not reach ${sets.list(missed)}, whose calls can have ` +
        `the same ${test.kind}. Remove the rule's \`tools\`, so that it reaches every tool, or add to them.`;
      reporter.at("tools").warn(UNREACHED_TOOL, message);
      break;
    }
  }
}

/** A fence is a test of every resource of a kind but its exceptions. A tool under any such test was not forgotten. */
function keyOf(effect: PolicyRule["effect"], test?: ResourcePredicate): string {
  const isFence = (test?.except ?? test?.except_similar) && test?.any?.some((pattern) => /^\/?\*\*?$/.test(pattern));
  return canonicalJson(isFence ? ["fence", test?.kind] : [effect, test ?? null]);
}

/** The tests of resources that a rule is about. One that is joined to a test of arguments is about those tools alone. */
function guardedBy(term: Term): ResourcePredicate[] {
  if (term.op === "leaf") return term.condition.resource ? [term.condition.resource] : [];
  const readsArguments = leavesOf(term).some(({ condition }) => condition.expr ?? condition.provenance);
  return term.op === "all" && readsArguments ? [] : term.operands.flatMap(guardedBy);
}

/** The tools that use a resource as the named ones do. A rule on the tools that write files is not meant for readers. */
function alike({ kind, access }: ResourcePredicate, named: ToolSet, sets: ToolSets): ToolSet {
  const usesOf = ({ resources = [], effect }: Tool): string[] =>
    resources.flatMap((declared): string[] => {
      if (kind === "operand") return declared.kind === "command" ? ["any"] : [];
      if (kind === "path" && declared.analyze) return ["read", "write"] satisfies Access[];
      if (declared.kind !== kind) return [];
      if (kind === "url" || kind === "command") return [declared.access ?? access ?? "any"];
      return [
        declared.access ?? (resourceKind(kind).freeForm && !access ? effect : effect === "read" ? "read" : "write"),
      ];
    });
  const listed = sets.members(named);
  // What a tenant's own kind means differs from tool to tool, so a rule on one tool says nothing of the rest.
  if (resourceKind(kind).freeForm && listed.length === 1) return 0n;
  const uses = new Set(listed.flatMap(usesOf).filter((use) => !access || kind === "operand" || use === access));
  return union(
    [...uses].map((use) => sets.where(`uses ${kind} ${access} ${use}`, (tool) => usesOf(tool).includes(use))),
  );
}
