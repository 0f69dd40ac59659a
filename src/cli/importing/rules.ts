import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { coversName } from "../../core/authority/scope.ts";
import type { Draft } from "./draft.ts";

/** The allow rules in force whose `tools` take in this name. Their conditions may still keep it out. */
export function rulesAllowing(name: string, rules: readonly PolicyRule[]): PolicyRule[] {
  return rules.filter(({ effect, shadow, tools = "*" }) => effect === "allow" && !shadow && coversName(tools, name));
}

/** It tests every path, since which of them a tool writes is only a guess. */
const OUTSIDE_THE_WORKSPACE: Partial<PolicyRule> = {
  when: { resource: { kind: "path", any: ["/**"], except: ["**"] } },
  message: "This tool may not be used on files outside the workspace.",
};

/**
 * Rules that allow reads, confirm the rest, and keep writes in the workspace. They list exact names, so that a tool
 * which appears later is not let in. A tool that an existing allow rule takes in gets no other, which would lift that
 * rule's conditions.
 */
export function draftRules(
  tools: readonly ToolDeclaration[],
  prefix: string,
  existing: readonly PolicyRule[] = [],
): Draft<PolicyRule>[] {
  const reads = tools.filter(({ effect }) => effect === "read").map(({ name }) => name);
  const writes = tools.filter(({ effect }) => effect !== "read").map(({ name }) => name);
  const fileWrites = tools.filter(mayWriteFiles).map(({ name }) => name);
  const unruled = (name: string) => rulesAllowing(name, existing).length === 0;

  const rule = (stem: string, effect: PolicyRule["effect"], names: string[], because: string, terms = {}) => {
    let id = prefix + stem;
    for (let count = 2; existing.some((other) => other.id === id); count++) id = `${prefix}${stem}-${count}`;
    return names.length > 0 ? [{ value: { id, effect, tools: names, ...terms }, reasons: { "": because } }] : [];
  };
  return [
    ...rule("allow-reads", "allow", reads.filter(unruled), "these seem only to read, and will run without asking"),
    ...rule("allow-writes", "allow", writes.filter(unruled), "a person can approve only what some rule allows"),
    ...rule("confirm-writes", "confirm", writes, "these are not known to be reads, so each call asks a person"),
    ...rule("keep-to-workspace", "deny", fileWrites, "these seem to change files", OUTSIDE_THE_WORKSPACE),
  ];
}

function mayWriteFiles({ effect, resources = [] }: ToolDeclaration): boolean {
  return effect !== "read" && resources.some(({ kind, access }) => kind === "path" && access !== "read");
}
