/** What is valid in a configuration, and yet unlikely to do what its author meant. */
import { fromPointer } from "../../../schemas/json.ts";
import type { CounterTest, PolicyCondition, PolicyDefinition, PolicyRule } from "../../../schemas/policy.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { pointersIn, type ResourcePredicate } from "../../../schemas/resources.ts";
import { type CheckContext, checkCel, narrowed } from "./conditions.ts";
import { Reporter } from "./findings.ts";
import { misspelling } from "./foreign-patterns.ts";
import { MISSING_CLAIM, warnOfMissingClaims } from "./missing-claims.ts";
import { NEVER_LOCAL, warnOfNeverLocal } from "./never-local.ts";
import { type Constraint, conflict, constraintsOf, type Leaf, leavesOf, type Term, termOf } from "./terms.ts";
import { type Reach, type Tool, type ToolSet, ToolSets, union } from "./tool-sets.ts";
import { UNREACHED_TOOL, warnOfUnreachedTools } from "./unreached-tools.ts";

const DOUBTFUL_PATTERN = "doubtful_pattern";

/** The warnings that a sound configuration can have, since only its author or its host knows whether they matter. */
export const ADVISORY: readonly string[] = [MISSING_CLAIM, UNREACHED_TOOL, DOUBTFUL_PATTERN, NEVER_LOCAL];

/** All the warnings about a configuration with no errors. `root` holds those that the earlier checks came across. */
export function warningsOf(
  tools: readonly Tool[],
  policy: PolicyDefinition,
  context: CheckContext,
  root: Reporter,
): Finding[] {
  const sets = new ToolSets(tools, policy);
  const unguarded = root.warnings.filter(({ code }) => code === "unguarded_optional");
  const excused = new Set<Finding>();
  const rules = policy.rules.map((rule, index) => survey(rule, sets, root.at("policy", "rules", index)));

  for (const { rule, term, reporter: ofRule } of rules) {
    for (const leaf of leavesOf(term)) {
      const { resource, counter } = leaf.condition;
      if (resource) warnOfManner(resource, rule, leaf);
      if (resource) warnOfSyntax(resource, leaf, rule.effect !== "allow");
      if (resource?.access && resource.access !== "unknown")
        warnOfAccess(resource, rule, sets, leaf.reporter.at("resource", "access"));
      if (counter) warnOfCap(counter, rule, leaf, policy);
    }
    const when = ofRule.at("when");
    const reads = unguarded.filter(({ path }) => path.startsWith(when.path));
    for (const read of guardedElsewhere(reads, rule, context)) excused.add(read);
  }
  for (const [index, tool] of tools.entries()) {
    warnOfSecrets(tool, root.at("tools", index));
    for (const [at, output] of tool.output?.entries() ?? []) {
      if (typeof output !== "object") continue;
      for (const leaf of leavesOf(termOf(output.when, root.at("tools", index, "output", at, "when"))))
        if (leaf.condition.resource) warnOfSyntax(leaf.condition.resource, leaf, true);
    }
  }
  const bounds = policy.ceiling?.resources ?? "*";
  for (const [kind, patterns] of bounds === "*" ? [] : Object.entries(bounds)) {
    if (patterns !== "*") warnOfPatterns(kind, patterns, false, root.at("policy", "ceiling", "resources", kind));
  }
  warnOfCoverage(rules, sets.named(policy.ceiling?.tools), sets, root);
  warnOfMissingClaims(rules, sets, root);
  warnOfUnreachedTools(rules, sets.named(policy.ceiling?.tools), sets);
  warnOfNeverLocal(policy, sets, root);
  return root.warnings.filter((warning) => !excused.has(warning));
}

/** `restricts` says that the whole condition, when true, counts against a call. */
function warnOfSyntax(test: ResourcePredicate, { outcome, reporter }: Leaf, restricts: boolean): void {
  for (const field of ["all", "any", "except", "except_similar"] as const) {
    const forbids = (restricts === outcome) !== field.startsWith("except");
    warnOfPatterns(test.kind, test[field] ?? [], forbids, reporter.at("resource", field));
  }
}

function warnOfPatterns(kind: string, patterns: readonly string[], forbids: boolean, reporter: Reporter): void {
  for (const [index, pattern] of patterns.entries()) {
    const found = misspelling(kind, pattern, forbids, patterns);
    if (!found) continue;
    const [code, verb] = found.certain ? ["foreign_pattern", "is"] : [DOUBTFUL_PATTERN, "may be"];
    reporter.at(index).warn(code, `The pattern "${pattern}" ${verb} in another tool's syntax. ${found.advice}`);
  }
}

const EVERY = new Map(Object.entries({ path: "/**", operand: "/**", command: "**", url: "**", email: "*@*" }));

/** Strict matching is safe where it permits, and generous matching where it forbids. */
function warnOfManner({ kind, all, any }: ResourcePredicate, { effect }: PolicyRule, { outcome, reporter }: Leaf) {
  const warn = (code: string, message: string) => reporter.at("resource").warn(code, message);
  if (all && !outcome && effect === "allow") {
    warn(
      "negated_all",
      `\`not\` over \`all\` allows a call with no ${kind}, with one that does not match beside those that do, or with ` +
        "another spelling. To keep these out, put `any` under the `not`.",
    );
  } else if (all && !outcome) {
    warn(
      "negated_all",
      `\`not\` over \`all\` is also true of a call that has no ${kind}. For "some ${kind} is not one of these", ` +
        `drop the \`not\` and write any: ["${EVERY.get(kind) ?? "*"}"] with these patterns under \`except\`.`,
    );
  } else if (any && outcome && effect === "allow") {
    warn(
      "any_in_allow",
      `With \`any\`, one matching ${kind} allows the call, whatever else it touches. Write \`all\`.`,
    );
  }
}

function warnOfAccess({ kind }: ResourcePredicate, { tools }: PolicyRule, sets: ToolSets, reporter: Reporter): void {
  const lacksAccess = ({ resources = [] }: Tool) =>
    resources.some((each) => each.kind === kind && !each.access && !each.analyze);
  const lacking = sets.named(tools) & sets.where(`no access ${kind}`, lacksAccess);
  const warn = (message: string) => reporter.warn("undeclared_access", message);
  if (kind === "operand") warn("An operand has no access, so a match is only ever opaque. Remove `access`.");
  else if (lacking) {
    const tool = sets.first(lacking);
    warn(`${tool} declares a ${kind} with no access, so a match is opaque. Add \`access\` to that resource.`);
  }
}

/** A cap is a test that turns against the call as the total grows. "Only after" is the opposite. */
function warnOfCap({ id, above }: CounterTest, { effect }: PolicyRule, leaf: Leaf, policy: PolicyDefinition): void {
  const firesWhenHigh = (above !== undefined) === leaf.outcome;
  if (firesWhenHigh === (effect === "allow")) return;
  if (policy.counters?.find((counter) => counter.id === id)?.counts !== "successes") return;
  const message =
    `${id} counts a call only once it is reported as a success, so parallel or unreported calls pass this cap. ` +
    "In the counter, replace `counts: successes` with `release_on_failure: true`.";
  leaf.reporter.at("counter").warn("cap_on_successes", message);
}

function warnOfSecrets({ secret = [], resources = [] }: Tool, reporter: Reporter): void {
  const sources = resources.flatMap(({ from }) => pointersIn(from));
  for (const [index, pointer] of secret.entries()) {
    if (!sources.some((source) => overlap(fromPointer(source), fromPointer(pointer)))) continue;
    const message = `${pointer} is also a resource, and resources are shown and logged unmasked. Keep it as only one.`;
    reporter.at("secret", index).warn("secret_resource", message);
  }
}

function overlap(a: readonly string[], b: readonly string[]): boolean {
  return a.slice(0, b.length).every((key, index) => key === b[index] || key === "*" || b[index] === "*");
}

/**
 * Each expression was checked alone, but its guard may be another leaf. `all` and `any` pass over an error just as `&&`
 * and `||` do, so the condition is checked again as one expression.
 */
function guardedElsewhere(reads: Finding[], { when, tools }: PolicyRule, everything: CheckContext): Finding[] {
  if (reads.length === 0 || !when || when.expr) return [];
  const whole = new Reporter();
  checkCel(asExpression(when), "bool", whole, narrowed(everything, tools));
  if (whole.errors.length > 0) return [];
  const fieldOf = ({ message }: Finding) => message.split(" may be absent")[0];
  const remaining = new Set(whole.warnings.map(fieldOf));
  return reads.filter((read) => !remaining.has(fieldOf(read)));
}

/** A leaf that is no expression becomes one whose value cannot be known. A line break ends a trailing comment. */
function asExpression({ all, any, not, expr = "subject.id == ''" }: PolicyCondition): string {
  if (not) return `!${asExpression(not)}`;
  return `(${(all ?? any)?.map(asExpression).join(all ? " && " : " || ") ?? expr}\n)`;
}

/** A rule with its reach among the tools that can be called. */
export interface Surveyed extends Reach {
  readonly rule: PolicyRule;
  readonly reporter: Reporter;
  readonly named: ToolSet;
  readonly term: Term;
  readonly constraints: readonly Constraint[];
}

function survey(rule: PolicyRule, sets: ToolSets, reporter: Reporter): Surveyed {
  const term = termOf(rule.when, reporter.at("when"));
  const [named, constraints, { may, must }] = [sets.named(rule.tools), constraintsOf(term), sets.reach(rule.when)];
  const open = conflict(constraints, constraints) ? 0n : named & sets.callable;
  return { rule, reporter, named, term, constraints, may: may & open, must: must & open };
}

/** Warns of rules that decide nothing, and of tools that no rule lets through. */
function warnOfCoverage(rules: readonly Surveyed[], ceiling: ToolSet, sets: ToolSets, root: Reporter): void {
  const { callable, tools } = sets;
  const inForce = (effect: PolicyRule["effect"]) => rules.filter(({ rule }) => rule.effect === effect && !rule.shadow);
  const [allows, denies] = [inForce("allow"), inForce("deny")];
  const allowed = union(allows.map(({ may }) => may));
  const denied = union(denies.map(({ must }) => must));

  for (const surveyed of rules) {
    const { rule, reporter, named, constraints, may } = surveyed;
    const never = (why: string) => reporter.warn("never_fires", `The rule ${rule.id} can never fire: ${why}`);
    const unanswered = (why: string) =>
      reporter.warn("confirm_without_allow", `The rule ${rule.id} never asks anyone: ${why}`);

    if (named === 0n) continue;
    if ((named & callable) === 0n) never("its tools are all retired. Remove it, or name their successors.");
    else if (may === 0n) never(whyFalse(surveyed, sets));
    else if (rule.effect !== "deny" && (may & ~denied) === 0n) {
      const by = denies.find(({ must }) => must & may)?.rule.id;
      never(`its tools are always denied, as by ${by}, and a deny always wins. Put the exception in that rule.`);
    } else if (rule.effect !== "confirm") continue;
    else if ((may & allowed) === 0n) {
      unanswered(`no rule allows ${sets.first(may)}, and a confirm only restricts. Add an allow rule for its tools.`);
    } else if (allows.every((allow) => (allow.may & may) === 0n || conflict(allow.constraints, constraints))) {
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

function whyFalse({ term, named, constraints }: Surveyed, sets: ToolSets): string {
  if (conflict(constraints, constraints))
    return "its condition cannot be met. Check its bounds, and whether `any` was meant.";
  for (const { condition } of leavesOf(term)) {
    const { resource } = condition;
    if (!resource || sets.yielding(resource) & named) continue;
    const what = `the kind ${resource.kind}${resource.access ? ` with ${resource.access} access` : ""}`;
    return `none of its tools has a resource of ${what}. Declare one in a tool's \`resources\`, or name other tools.`;
  }
  return "its condition is false for each of its tools. Change the condition, or name other tools.";
}
