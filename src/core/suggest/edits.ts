/** Which rules may be changed, and the changes themselves. Each edit makes new rules, and edits can be applied in any number. */
import type { PolicyCondition, PolicyRule } from "../../../schemas/policy.ts";
import { coversName } from "../authority/scope.ts";
import { unusedId } from "../release/rule-ids.ts";
import type { Narrowed } from "./evidence.ts";

export type Edit = (rules: readonly PolicyRule[]) => PolicyRule[];

/** A rule that only asks. With `max_intent_age` or `show` a rule can also deny, and its other terms make it firm. */
export function onlyAsks({ effect, shadow, max_intent_age, approval = {} }: PolicyRule): boolean {
  const { ttl: _, ...terms } = approval;
  return effect === "confirm" && !shadow && !max_intent_age && Object.values(terms).every((term) => !term);
}

/** The tests of which any one makes a rule fire. */
export function alternativesOf({ when }: PolicyRule): PolicyCondition[] {
  return when?.any ?? (when ? [when] : []);
}

const OTHER_TOOLS = /^!\(tool in \[("[\w.-]+"(?:, "[\w.-]+")*)\]\)$/;

/** Whether a condition says the same of every call of a tool. */
export function isAboutTools(when: PolicyCondition | undefined): boolean {
  if (!when || when.capability || when.effect || when.risk) return true;
  const operands = when.all ?? when.any ?? (when.not && [when.not]);
  return operands ? operands.every(isAboutTools) : OTHER_TOOLS.test(when.expr ?? "");
}

function editRule(id: string, change: (rule: PolicyRule) => PolicyRule | undefined): Edit {
  return (rules) => rules.flatMap((rule) => (rule.id === id ? (change(rule) ?? []) : rule));
}

/** Of several tests, the first takes the old one's place and the others go last, so that no other test moves. */
export function replaceAlternative(id: string, at: number, { condition, reword }: Narrowed): Edit {
  const [first = condition, ...more] = condition.any ?? [];
  return editRule(id, (rule) => ({
    ...rule,
    ...(reword && rule.message && { message: reword(rule.message) }),
    when: rule.when?.any ? { any: [...rule.when.any.with(at, first), ...more] } : condition,
  }));
}

/** Removes tools from a rule's list, and with the last of them the rule. */
export function removeTools(id: string, names: readonly string[]): Edit {
  return editRule(id, (rule) => {
    const tools = Array.isArray(rule.tools) ? rule.tools.filter((name) => !names.includes(name)) : [];
    return tools.length > 0 ? { ...rule, tools } : undefined;
  });
}

export function removeRule(id: string): Edit {
  return editRule(id, () => undefined);
}

/** Makes a rule that is about whole tools ask about one of them only `when`. Its patterns stay, for tools yet to come. */
export function limitTool(id: string, tool: string, when: PolicyCondition | undefined): Edit {
  return (rules) => {
    const rule = rules.find((each) => each.id === id);
    if (!rule) return [...rules];
    const others = Array.isArray(rule.tools) ? rule.tools.filter((name) => name !== tool) : undefined;
    if (others?.length === 0) return editRule(id, () => when && { ...rule, when })(rules);

    const isOnlyListed = others && !coversName(others, tool);
    const without = isOnlyListed
      ? removeTools(id, [tool])
      : editRule(id, () => ({ ...rule, when: unless(rule, tool) }));
    const { message, approval } = rule;
    const own = when && {
      ...limitsRule(tool, when, rules),
      ...(message && { message }),
      ...(approval && { approval }),
    };
    return [...without(rules), ...(own ? [own] : [])];
  };
}

export function limitsRule(tool: string, when: PolicyCondition, taken: readonly PolicyRule[]): PolicyRule {
  return { id: unusedId(`${tool}-limits`, taken), effect: "confirm", tools: [tool], when };
}

function unless({ when }: PolicyRule, tool: string): PolicyCondition {
  const tests = when?.all ?? (when ? [when] : []);
  const [, listed] = OTHER_TOOLS.exec(tests.at(-1)?.expr ?? "") ?? [];
  const all = [
    ...(listed ? tests.slice(0, -1) : tests),
    { expr: `!(tool in [${listed ? `${listed}, ` : ""}"${tool}"])` },
  ];
  return all.length > 1 ? { all } : (all[0] as PolicyCondition);
}
