/**
 * Adds Claude Code's permissions to a configuration that was made from the template. A confirm rule only restricts, so an
 * `allow` entry is no rule of its own: it becomes an exception in the template's rule that would have asked.
 */

import type { Configuration } from "../../../schemas/configuration.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { PolicyCondition, PolicyRule } from "../../../schemas/policy.ts";
import { coversName } from "../../core/authority/scope.ts";
import { unusedId } from "../../core/release/rule-ids.ts";
import { alternativesOf } from "../../core/suggest/edits.ts";
import { canonicalJson, writeJson } from "../../lang/json/write.ts";
import { mergeRules } from "./merge.ts";
import { type Places, permittedCommands, permittedPaths, sitePatterns, slashNote } from "./permission-patterns.ts";
import {
  type Entry,
  MALFORMED,
  matchesSample,
  type PermissionNote,
  type Permissions,
  readEntry,
  toolsNamed,
  whyUnregistered,
} from "./permissions.ts";
import { restrictions } from "./restrictions.ts";

const OTHER_KEYS = new Map([
  ["defaultMode", "The hook's --mode sets a session's mode."],
  ["additionalDirectories", "The hook reads these from the settings itself, as further roots."],
]);

export function addPermissions(existing: Configuration, permissions: Permissions, places: Places) {
  const { allow, ask, deny, ...others } = permissions;
  const rules = existing.policy.rules.map((rule) => structuredClone(rule));
  const notes: PermissionNote[] = [];

  for (const [list, entries] of [
    ["deny", deny],
    ["ask", ask],
  ] as const) {
    const restricted = restrictions(list, entries, existing.tools, places);
    notes.push(...restricted.notes);
    for (const rule of restricted.rules) {
      const isThere = rules.some((other) => canonicalJson({ ...other, id: rule.id }) === canonicalJson(rule));
      if (!isThere) rules.push({ ...rule, id: unusedId(rule.id, rules) });
    }
  }

  for (const entry of allow) {
    const read = readEntry(entry);
    const note = read ? permit(read, rules, existing, places) : refused(MALFORMED);
    if (note) notes.push({ list: "allow", entry, ...note });
  }
  for (const [list, value] of Object.entries(others)) {
    const entry = typeof value === "string" ? value : writeJson(value);
    if (entry === "default" || entry === "[]") continue;
    const message = OTHER_KEYS.get(list) ?? "No rule stands for it.";
    notes.push({ list, entry, carried: false, message });
  }

  return { ...mergeRules(existing, rules), notes };
}

type Remark = Pick<PermissionNote, "carried" | "message">;

const refused = (message: string): Remark => ({ carried: false, message });

/** Claude Code asks about these whatever a wildcard allows, since they can run any other command. */
const NEVER_BY_WILDCARD = /^(find|watch|setsid|ionice|flock)\b.*\*/s;

/** Changes `rules` so that they no longer ask about what an `allow` entry names. */
function permit(
  { tool, specifier }: Entry,
  rules: PolicyRule[],
  { tools }: Configuration,
  places: Places,
): Remark | undefined {
  const except = (id: string, kind: string, patterns: readonly string[], unspelled = "No pattern can say it.") =>
    patterns.length > 0 ? addExceptions(rules, id, kind, patterns) : refused(unspelled);
  const paths = (id: string, path: string) => {
    const [patterns, message] = [permittedPaths(path, places), slashNote(path)];
    return (patterns && except(id, "path", patterns)) ?? (message ? { carried: true, message } : undefined);
  };

  if (tool.includes("*") && !/^mcp__[^*]+__/.test(tool))
    return refused("Claude Code skips it too: it names no one server.");
  const named = toolsNamed(tool, tools, false);
  if (named.length === 0) return refused(whyUnregistered(tool));

  switch (tool) {
    case "Bash": {
      if (specifier === undefined) return except("other-commands", "command", ["**"]);
      if (NEVER_BY_WILDCARD.test(specifier))
        return refused("In Claude Code too, its forms that run or delete still ask.");
      const all = permittedCommands(specifier);
      const works = matchesSample({ kind: "command", all }, specifier, tools);
      return except("other-commands", "command", works ? all : [], "It is not the plain words of one command.");
    }
    case "WebFetch":
      return except("other-sites", "url", sitePatterns(specifier ?? "domain:*", ["https", "http"]));
    case "Read":
      return paths("reads-outside", specifier ?? "//**");
    case "Edit":
    case "Write":
      if (specifier === undefined) return { carried: true, message: "A write outside the workspace still asks." };
      if (tool === "Edit") return paths("writes-outside", specifier);
      return permittedPaths(specifier, places) && refused("Claude Code reads a path only in Edit(…) and Read(…).");
    case "Skill":
      if (stopAsking(rules, ["Skill"])) rules.push(structuredClone(OTHER_SKILLS));
      return except(OTHER_SKILLS.id, "skill", [specifier?.replace(/ \*$/, "") ?? "*"]);
  }

  if (specifier === undefined) stopAsking(rules, named);
  const asking = named.find((name) => alwaysAsks(name, rules, tools));
  return asking ? refused(`The policy asks about every call to ${asking}.`) : undefined;
}

const OTHER_SKILLS: PolicyRule = {
  id: "other-skills",
  effect: "confirm",
  when: { resource: { kind: "skill", any: ["*"] } },
  message: "This skill is not on the list.",
};

/** Adds to the exceptions of a confirm rule's test for every resource of a kind. */
function addExceptions(
  rules: readonly PolicyRule[],
  id: string,
  kind: string,
  patterns: readonly string[],
): Remark | undefined {
  const rule = rules.find((each) => each.id === id && each.effect === "confirm" && !each.approval);
  const test = (rule ? alternativesOf(rule) : [])
    .map(({ resource }) => resource)
    .find((resource) => resource?.kind === kind && resource.any?.some((pattern) => /^\/?\*\*?$/.test(pattern)));
  if (!test) return refused(`The policy has no confirm rule ${id} like the template's, to take the exception.`);
  const except = [...new Set([...(test.except ?? []), ...patterns])];
  if (except.length > LIMITS.rule_patterns) return refused(`The rule ${id} has as many exceptions as it can hold.`);
  test.except = except;
  return undefined;
}

/** The template's rule, and those that `import` drafts, which ask about a list of tools and nothing else. */
const ASKS_BY_NAME = /^other-actions$|confirm-writes(-\d+)?$/;

/** Takes tools off those lists, and says whether any was on one. */
function stopAsking(rules: PolicyRule[], names: readonly string[]): boolean {
  let found = false;
  for (const rule of [...rules]) {
    const { id, effect, tools, when, approval } = rule;
    if (!ASKS_BY_NAME.test(id) || effect !== "confirm" || when || approval || !Array.isArray(tools)) continue;
    rule.tools = tools.filter((name) => !names.includes(name));
    found ||= rule.tools.length < tools.length;
    if (rule.tools.length === 0) rules.splice(rules.indexOf(rule), 1);
  }
  return found;
}

/** Whether a tool asks whatever its arguments: by a rule on its name or capabilities, or by the default mode. */
function alwaysAsks(name: string, rules: readonly PolicyRule[], tools: Configuration["tools"]): boolean {
  const { effect, risk, capabilities = [] } = tools.find((tool) => tool.name === name) ?? {};
  const holds = (when: PolicyCondition | undefined): boolean =>
    !when || (when.any?.some(holds) ?? when.capability?.some((each) => capabilities.includes(each)) ?? false);
  const asks = ({ effect, shadow, tools = "*", when }: PolicyRule) =>
    effect === "confirm" && !shadow && coversName(tools, name) && holds(when);
  return effect === "destructive" || risk === "critical" || rules.some(asks);
}
