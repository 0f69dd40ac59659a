import * as v from "valibot";
import { Configuration, type ToolDeclaration, type ToolDefinition } from "../../../schemas/configuration.ts";
import type { DisplayHint } from "../../../schemas/display.ts";
import { list } from "../../../schemas/fields.ts";
import type { Invariant } from "../../../schemas/invariants.ts";
import { fromPointer, isJsonObject, toPointer } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { CounterDeclaration, PolicyDefinition, PolicyRule } from "../../../schemas/policy.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { pointersIn } from "../../../schemas/resources.ts";
import { BUILT_IN_CAPABILITIES } from "../../../schemas/vocabulary.ts";
import type { CompiledSchema } from "../../lang/schema/compile.ts";
import { digestJson } from "../digest.ts";
import { type FormatError, readFormat } from "../format.ts";
import { compileFactsSchema, compileInputSchema } from "../registry/snapshot.ts";
import { kindsOf } from "../resources/patterns.ts";
import {
  type CheckContext,
  checkCel,
  checkCondition,
  checkEditable,
  checkPointer,
  checkRead,
  narrowed,
} from "./conditions.ts";
import { checkExamples } from "./examples.ts";
import { Reporter } from "./findings.ts";
import type { ReleaseDraft } from "./release.ts";
import { warningsOf } from "./warnings.ts";

type ConfigurationResult = { ok: true; draft: ReleaseDraft; warnings: Finding[] } | { ok: false; errors: Finding[] };

/**
 * Checks a whole configuration, and reports every fault that it can see. Findings go to the configuration's author, so
 * unlike other errors they name what was written.
 */
export function checkConfiguration(value: unknown): ConfigurationResult {
  const result = check(value);
  const most = (findings: Finding[]) => findings.slice(0, LIMITS.findings);
  return result.ok ? { ...result, warnings: most(result.warnings) } : { ok: false, errors: most(result.errors) };
}

/** The two lists whose every item is checked. Their lengths come first, or a million faulty items would be. */
const Lengths = v.object({
  tools: v.optional(list(v.unknown(), "tools")),
  policy: v.optional(v.object({ rules: v.optional(list(v.unknown(), "rules")) })),
});

/** What only the command line can resolve. To pass over either would publish a part of what was meant. */
const UNRESOLVED = {
  include: "`include` names files, which the service cannot read. Publish with `countersign apply FILE`.",
  environments: "`environments` needs one to be chosen. Publish with `countersign apply FILE --env NAME`.",
};

/** The fields of `UNRESOLVED` are listed here only so that their misspellings are recognized. */
const Written = v.strictObject({
  ...Configuration.entries,
  ...v.entriesFromList(Object.keys(UNRESOLVED) as (keyof typeof UNRESOLVED)[], v.optional(v.unknown())),
});

function check(value: unknown): ConfigurationResult {
  const unresolved = Object.entries(UNRESOLVED)
    .filter(([field]) => isJsonObject(value) && value[field] !== undefined)
    .map(([field, message]) => ({ code: `unresolved_${field}`, path: `/${field}`, message }));
  if (unresolved.length > 0) return { ok: false, errors: unresolved };

  const lengths = readFormat(Lengths, value);
  const read = lengths.ok || !lengths.errors[0].limit ? readFormat(Written, value, "all") : lengths;
  if (!read.ok) return { ok: false, errors: read.errors.map(toFinding) };
  const { capabilities = [], tools, policy, invariants = [] } = read.value;

  const root = new Reporter();
  const context: CheckContext = {
    tools,
    capabilities: new Set([...BUILT_IN_CAPABILITIES, ...capabilities]),
    kinds: new Set(tools.flatMap(({ resources = [] }) => kindsOf(resources))),
    counters: policy.counters ?? [],
    constants: policy.constants ?? {},
  };
  root.at("tools").expectUnique("tool", tools, "name");
  for (const [index, tool] of tools.entries()) checkTool(tool, root.at("tools", index), context);
  checkPolicy(policy, root.at("policy"), context);
  checkInvariants(invariants, root.at("invariants"), context);
  if (root.errors.length > 0) return { ok: false, errors: root.errors };

  const defined = tools.map(define);
  // Examples are not stored, so adding one changes no policy and voids no authorization.
  const rules = policy.rules.map(({ examples: _, ...rule }) => rule);
  const counters = policy.counters && { counters: sortedBy(policy.counters, "id") };
  const draft = {
    capabilities: sortedSet(capabilities),
    tools: sortedBy(defined, "name"),
    policy: { ...policy, ...counters, rules: sortedBy(rules, "id") },
  };
  checkExamples(policy.rules, root.at("policy", "rules"), draft);
  if (root.errors.length > 0) return { ok: false, errors: root.errors };
  return { ok: true, draft, warnings: warningsOf(defined, policy, context, root) };
}

/** Words a departure from a format for the author of the document. */
export function toFinding({ path, message, unknownKey, limit }: FormatError): Finding {
  if (unknownKey !== undefined) {
    const hint = message.slice(message.indexOf(".") + 1);
    return {
      code: "unknown_field",
      path: path + toPointer([unknownKey]),
      message: `Unknown field "${unknownKey}".${hint}`,
    };
  }
  const field = fromPointer(path).findLast((key) => !/^\d+$/.test(key));
  const what = field === undefined ? "The configuration" : /\/\d+$/.test(path) ? `An item of ${field}` : field;
  return { code: limit ? "limit" : "invalid_value", path, message: `${what} ${message}`, limit };
}

function checkTool(tool: ToolDeclaration, reporter: Reporter, everything: CheckContext): void {
  const context = { ...everything, tools: [tool] };
  reporter.at("capabilities").expectKnown("capability", tool.capabilities, context.capabilities);
  reportSchema(compileInputSchema(tool), reporter.at("inputSchema"), tool);
  if (tool.factsSchema) reportSchema(compileFactsSchema(tool.factsSchema, tool), reporter.at("factsSchema"), tool);
  for (const [index, pointer] of tool.secret?.entries() ?? [])
    checkPointer(pointer, reporter.at("secret", index), [tool]);
  for (const [index, pointer] of tool.incidental?.entries() ?? [])
    checkPointer(pointer, reporter.at("incidental", index), [tool]);
  for (const [index, hint] of tool.display?.entries() ?? []) checkHint(hint, reporter.at("display", index), tool);
  for (const [index, { from, kind, analyze, rewrite }] of tool.resources?.entries() ?? []) {
    const here = reporter.at("resources", index);
    for (const pointer of pointersIn(from)) checkRead(pointer, here.at("from"), [tool]);
    if (analyze && kind !== "command") here.invalid("analyze", "analyze applies only to a command.");
    if (rewrite !== undefined && kind !== "path") here.invalid("rewrite", "rewrite applies only to a path.");
  }
  for (const [index, output] of tool.output?.entries() ?? []) {
    if (typeof output === "object") checkCondition(output.when, reporter.at("output", index, "when"), context);
  }
}

function checkHint(hint: DisplayHint, reporter: Reporter, tool: ToolDeclaration): void {
  for (const [field, pointer] of Object.entries(hint)) {
    if (typeof pointer === "string" && pointer.startsWith("/")) checkPointer(pointer, reporter.at(field), [tool]);
  }
  if (hint.kind !== "diff") return;
  const [before, after] = [hint.before, hint.after].map((pointer) => /^(.*)\/(?!\*$)[^/]*$/s.exec(pointer)?.[1]);
  if (before === undefined || before !== after || hint.before === hint.after)
    reporter.invalid("after", "before and after must be two fields of one object.");
}

function reportSchema(compiled: CompiledSchema, reporter: Reporter, { name }: ToolDeclaration): void {
  if (compiled.ok) {
    for (const { path, message } of compiled.warnings)
      reporter.below(path).warn("skipped_pattern", `${name}: ${message}`);
  } else {
    for (const { path, message, limit } of compiled.errors)
      reporter.below(path).error("unsupported_schema", `${name}: ${message}`, limit);
  }
}

function checkPolicy(policy: PolicyDefinition, reporter: Reporter, context: CheckContext): void {
  const { rules, counters = [], ceiling } = policy;
  const names = new Set(context.tools.map(({ name }) => name));
  if (ceiling) {
    reporter.at("ceiling", "tools").expectKnown("tool", ceiling.tools, names);
    reporter.at("ceiling", "capabilities").expectKnown("capability", ceiling.capabilities, context.capabilities);
    reporter.at("ceiling").expectPatterns(ceiling);
  }
  reporter.at("observe").expectKnown("tool", policy.observe ?? [], names);
  reporter.at("local").expectKnown("tool", policy.local ?? [], names);
  for (const [index, name] of [policy.local ?? []].flat().entries()) {
    const effect = context.tools.find((tool) => tool.name === name)?.effect ?? "read";
    if (effect !== "read")
      reporter.at("local").invalid(String(index), `The effect of ${name} is ${effect}. Only a read can be local.`);
  }
  if (policy.record) reporter.at("record", "tools").expectKnown("tool", policy.record.tools, names);
  reporter.at("counters").expectUnique("counter", counters, "id");
  for (const [index, counter] of counters.entries()) {
    reporter.at("counters", index, "tools").expectKnown("tool", counter.tools, names);
    checkCounter(counter, reporter.at("counters", index), narrowed(context, counter.tools));
  }
  reporter.at("rules").expectUnique("rule", rules, "id");
  for (const [index, rule] of rules.entries()) {
    reporter.at("rules", index, "tools").expectKnown("tool", rule.tools ?? "*", names);
    checkRule(rule, reporter.at("rules", index), narrowed(context, rule.tools));
  }
}

function checkInvariants(invariants: readonly Invariant[], reporter: Reporter, context: CheckContext): void {
  const names = new Set(context.tools.map(({ name }) => name));
  reporter.expectUnique("invariant", invariants, "id");
  for (const [index, { tools, when }] of invariants.entries()) {
    reporter.at(index, "tools").expectKnown("tool", tools ?? "*", names);
    if (when) checkCondition(when, reporter.at(index, "when"), narrowed(context, tools));
  }
}

function checkCounter(counter: CounterDeclaration, reporter: Reporter, context: CheckContext): void {
  if (counter.amount !== undefined) checkCel(String(counter.amount), "number", reporter.at("amount"), context);
  if (counter.key) checkCel(counter.key, "key", reporter.at("key"), context);
  if (counter.counts === "successes" && counter.per === "tenant") {
    const cure = "Replace `counts: successes` with `release_on_failure: true`.";
    reporter.invalid("counts", `A tenant-wide counter reserves each amount before its call runs. ${cure}`);
  } else if (counter.counts === "successes" && counter.release_on_failure) {
    reporter.invalid("release_on_failure", "A counter of successes has nothing to release on failure.");
  }
}

function checkRule(rule: PolicyRule, reporter: Reporter, context: CheckContext): void {
  if (rule.effect === "allow" && !rule.tools && !rule.when) {
    reporter.error("invalid_value", 'An allow rule needs `tools` or `when`. To allow every tool, write tools: "*".');
  }
  if (rule.effect === "deny" && rule.max_intent_age) {
    reporter.invalid("max_intent_age", "max_intent_age has no meaning on a deny rule.");
  }
  if (rule.effect !== "deny" && rule.on_opaque) {
    reporter.invalid("on_opaque", "on_opaque has a meaning only on a deny rule.");
  }
  if (rule.effect !== "confirm" && rule.approval) {
    reporter.invalid("approval", "approval has a meaning only on a confirm rule.");
  }
  for (const [label, source] of Object.entries(rule.approval?.show ?? {}))
    checkCel(source, "any", reporter.at("approval", "show", label), context);
  for (const [index, pointer] of rule.approval?.editable?.entries() ?? [])
    checkEditable(pointer, reporter.at("approval", "editable", index), context.tools);
  if (rule.when) checkCondition(rule.when, reporter.at("when"), context);
}

const RISK_OF_EFFECT = { read: "low", write: "medium", destructive: "high" } as const;

/**
 * The digest covers the whole declaration, its description too: that is what the model reads and obeys. Only the
 * lifecycle is left out, so that deprecating a tool ends nothing that is bound to it.
 */
function define({ lifecycle = "active", ...tool }: ToolDeclaration): Omit<ToolDefinition, "version"> {
  const risk = tool.risk ?? RISK_OF_EFFECT[tool.effect];
  const declared = { ...tool, capabilities: sortedSet(tool.capabilities), risk };
  return { ...declared, lifecycle, digest: digestJson({ v: 1, ...declared }) };
}

function sortedSet(names: readonly string[]): string[] {
  return [...new Set(names)].sort();
}

function sortedBy<Key extends string, Item extends Record<Key, string>>(items: readonly Item[], key: Key): Item[] {
  return items.toSorted((a, b) => (a[key] < b[key] ? -1 : 1));
}
