/** Turns what a survey learned into edits, each with its evidence. Nothing here has been checked or replayed yet. */
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import type { ResourcePredicate } from "../../../schemas/resources.ts";
import { coversName } from "../authority/scope.ts";
import { kindsOf } from "../resources/patterns.ts";
import {
  alternativesOf,
  type Edit,
  limitsRule,
  limitTool,
  removeRule,
  removeTools,
  replaceAlternative,
} from "./edits.ts";
import type { Exception } from "./evidence.ts";
import { ASK_EVERYTHING, type Survey } from "./survey.ts";

export interface Idea {
  readonly kind: "exception" | "draft" | "removal";
  readonly title: string;
  /** The rule that it changes. */
  readonly rule?: string;
  readonly exceptions: readonly Exception[];
  /** The tools that it would no longer allow. */
  readonly unused?: readonly string[];
  readonly edit: Edit;
  /** Why it must not be proposed. */
  readonly objection?: string | undefined;
}

/** `sessions` is how many sessions must speak for each. */
export function ideasFrom(survey: Survey, sessions: number): Idea[] {
  const { rules } = survey.configuration.policy;
  if (survey.counts.sessions < sessions) return [];
  if (rules.length === 0) return draft(survey, sessions);
  return [
    ...rules.flatMap((rule) => exceptions(rule, survey, sessions)),
    ...rules.flatMap((rule) => removal(rule, survey)),
  ];
}

const NOUNS = new Map(
  Object.entries({
    command: "commands",
    path: "paths",
    operand: "paths in commands",
    url: "sites",
    email: "recipients",
  }),
);

function nounOf(resource: ResourcePredicate | undefined): string {
  return resource ? (NOUNS.get(resource.kind) ?? `${resource.kind} names`) : "values";
}

function exceptions(
  rule: PolicyRule,
  { configuration, learners, rejected, unreadRejections }: Survey,
  sessions: number,
): Idea[] {
  const { id, tools: named = "*" } = rule;
  const { alternatives = [], tools = [] } = learners.get(id) ?? {};
  const refused = [...rejected].flatMap(([tool, calls]) => (coversName(named, tool) ? calls : []));

  const unread = configuration.tools.filter(({ name }) => unreadRejections.has(name) && coversName(named, name));
  const objectionFrom = (tool: ToolDeclaration | undefined) =>
    tool && `It might cover a rejected call of ${tool.name}, whose arguments are missing or do not fit its schema.`;

  const ofTests = alternatives.flatMap((learner, at): Idea[] => {
    const narrowed = learner?.narrow(refused, sessions);
    if (!narrowed?.exceptions.length) return [];
    const { resource } = alternativesOf(rule)[at] ?? {};
    const title = `Stop ${id} from asking about these ${nounOf(resource)}`;
    const objection = objectionFrom(
      unread.find(({ resources = [] }) => !resource || kindsOf(resources).includes(resource.kind)),
    );
    const edit = replaceAlternative(id, at, narrowed);
    return [{ kind: "exception", title, rule: id, exceptions: narrowed.exceptions, edit, objection }];
  });
  const ofTools = [...tools].flatMap(([tool, learner]): Idea[] => {
    const limits = learner.limits(rejected.get(tool) ?? [], sessions);
    if (!limits) return [];
    const title = `Stop ${id} from asking about ${tool}${limits.when ? ", within limits" : ""}`;
    const [edit, objection] = [
      limitTool(id, tool, limits.when),
      objectionFrom(unread.find(({ name }) => name === tool)),
    ];
    return [{ kind: "exception", title, rule: id, exceptions: limits.exceptions, edit, objection }];
  });
  return [...ofTests, ...ofTools];
}

/** Only what allows is removed: a rule that restricts and never fires is doing its job. */
function removal({ id, effect, shadow, max_intent_age, tools = "*" }: PolicyRule, survey: Survey): Idea[] {
  if (effect !== "allow" || shadow || max_intent_age) return [];
  const { called, counts, fired, masked } = survey;
  const reached = [...called.keys()].filter((tool) => coversName(tools, tool));
  // Of a tool that is not recorded, the lack of calls says nothing.
  const recorded = reached.filter((tool) => coversName(survey.draft.policy.record?.tools ?? "*", tool));
  const unused = recorded.filter((tool) => called.get(tool) === 0);
  const isAllSeen =
    recorded.length === reached.length && counts.decided === counts.calls && !reached.some((tool) => masked.has(tool));
  const idea = { kind: "removal", rule: id, exceptions: [] } as const;

  if (unused.length === reached.length || (isAllSeen && !fired.has(id))) {
    return [{ ...idea, title: `Remove ${id}, which allowed no call`, unused, edit: removeRule(id) }];
  }
  const listed = unused.filter((tool) => Array.isArray(tools) && tools.includes(tool));
  if (listed.length === 0) return [];
  return [
    {
      ...idea,
      title: `Stop ${id} from allowing tools that were never called`,
      unused: listed,
      edit: removeTools(id, listed),
    },
  ];
}

/** What several sessions did is allowed, the rest of what a used tool can do asks, and every other tool is denied. */
function draft(survey: Survey, sessions: number): Idea[] {
  const { configuration, approved, masked, rejected, unreadRejections, learners } = survey;
  const names = configuration.tools.filter(({ lifecycle }) => lifecycle !== "retired").map(({ name }) => name);
  const used = names.filter((name) => approved.has(name) || masked.has(name));
  const unused = names.filter((name) => !used.includes(name));
  if (new Set([...approved.values()].flatMap((support) => [...support.sessions])).size < sessions) return [];

  const learned = used.map((tool) => {
    const learner = unreadRejections.has(tool) ? undefined : learners.get(ASK_EVERYTHING)?.tools?.get(tool);
    return { tool, limits: learner?.limits(rejected.get(tool) ?? [], sessions) };
  });
  // However seldom it is used, a read that names no resource leaves a person nothing to judge.
  const plainReads = configuration.tools
    .filter(({ effect, resources = [] }) => effect === "read" && resources.length === 0)
    .filter(({ name }) => approved.has(name) && !rejected.has(name) && !unreadRejections.has(name))
    .map(({ name }) => name);
  const unproven = learned.filter(({ tool, limits }) => !limits && !plainReads.includes(tool)).map(({ tool }) => tool);
  const rules: PolicyRule[] = [{ id: "used-tools", effect: "allow", tools: used }];
  if (unproven.length > 0) rules.push({ id: "ask-first", effect: "confirm", tools: unproven });
  for (const { tool, limits } of learned) if (limits?.when) rules.push(limitsRule(tool, limits.when, rules));
  if (unused.length > 0) rules.push({ id: "unused-tools", effect: "deny", tools: unused });

  const exceptions = learned.flatMap(({ limits }) => limits?.exceptions ?? []);
  return [
    {
      kind: "draft",
      title: "Start from a policy that allows only what was used",
      exceptions,
      unused,
      edit: () => rules,
    },
  ];
}
