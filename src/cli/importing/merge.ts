import type { Configuration, ToolDeclaration } from "../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { type Change, difference } from "../../core/release/difference.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import type { Draft, DraftedTools } from "./draft.ts";
import { draftRules, rulesAllowing } from "./rules.ts";

/** What importing does to an existing configuration. */
export interface Merge {
  /** The result: the existing tools and rules in their places, and then the new ones. */
  readonly configuration: Configuration;
  readonly newTools: Draft<ToolDeclaration>[];
  readonly newRules: Draft<PolicyRule>[];
  readonly changes: Change[];
  /** Tools within the prefix that the server no longer lists. They are kept. */
  readonly gone: string[];
  /** New tools that a rule which was written before them may already allow. */
  readonly covered: { tool: string; rules: string[] }[];
}

/** Takes titles, descriptions and schemas from upstream. All else that is already there is the user's, and stays. */
export function merge(existing: Configuration, { tools, skipped }: DraftedTools, prefix = ""): Merge {
  const { policy } = existing;
  const upstream = new Map(tools.map(({ value }) => [value.name, value]));
  const known = new Set(existing.tools.map(({ name }) => name));
  const listed = new Set([...upstream.keys(), ...skipped.map(({ name }) => name)]);

  const newTools = tools.filter(({ value }) => !known.has(value.name));
  const added = newTools.map(({ value }) => value);
  const newRules = draftRules(added, prefix, policy.rules);
  const configuration = {
    ...existing,
    tools: [...existing.tools.map((tool) => updated(tool, upstream.get(tool.name))), ...added],
    policy: { ...policy, rules: [...policy.rules, ...newRules.map(({ value }) => value)] },
  };
  return {
    configuration,
    newTools,
    newRules,
    changes: difference(comparable(existing), comparable(configuration)),
    gone: existing.tools
      .filter(({ name, lifecycle }) => name.startsWith(prefix) && !listed.has(name) && lifecycle !== "retired")
      .map(({ name }) => name),
    covered: added
      .map(({ name }) => ({ tool: name, rules: rulesAllowing(name, policy.rules).map(({ id }) => id) }))
      .filter(({ rules }) => rules.length > 0),
  };
}

function updated(tool: ToolDeclaration, upstream: ToolDeclaration | undefined): ToolDeclaration {
  if (!upstream) return tool;
  const { title, description, inputSchema } = upstream;
  const result = { ...tool, title, description, inputSchema };
  if (title === undefined) delete result.title;
  if (description === undefined) delete result.description;
  return result;
}

/** A result that fails the checks has no release to compare, so both sides are compared as they are written. */
function comparable({ tools, policy }: Configuration): ReleaseDraft {
  return { capabilities: [], tools: tools as ReleaseDraft["tools"], policy };
}
