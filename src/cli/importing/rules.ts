import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { coversName } from "../../core/authority/names.ts";
import type { Draft } from "./draft.ts";

/** The allow rules in force whose `tools` take in this name. Their conditions may still keep it out. */
export function rulesAllowing(name: string, rules: readonly PolicyRule[]): PolicyRule[] {
  return rules.filter(({ effect, shadow, tools = "*" }) => effect === "allow" && !shadow && coversName(tools, name));
}

/**
 * Rules that allow reads and confirm the rest. They list exact names, so that a tool which appears later is not let in.
 * A tool that an existing allow rule takes in gets no other, which would lift that rule's conditions.
 */
export function draftRules(
  tools: readonly ToolDeclaration[],
  prefix: string,
  existing: readonly PolicyRule[] = [],
): Draft<PolicyRule>[] {
  const reads = tools.filter(({ effect }) => effect === "read").map(({ name }) => name);
  const writes = tools.filter(({ effect }) => effect !== "read").map(({ name }) => name);
  const unruled = (name: string) => rulesAllowing(name, existing).length === 0;

  const rule = (stem: string, effect: PolicyRule["effect"], names: string[], because: string) => {
    let id = prefix + stem;
    for (let count = 2; existing.some((other) => other.id === id); count++) id = `${prefix}${stem}-${count}`;
    return names.length > 0 ? [{ value: { id, effect, tools: names }, reasons: { "": because } }] : [];
  };
  return [
    ...rule("allow-reads", "allow", reads.filter(unruled), "these seem only to read, and will run without asking"),
    ...rule("allow-writes", "allow", writes.filter(unruled), "a person can approve only what some rule allows"),
    ...rule("confirm-writes", "confirm", writes, "these are not known to be reads, so each call asks a person"),
  ];
}
