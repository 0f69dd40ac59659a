import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { CounterDeclaration, CounterTest, PolicyCondition } from "../../../schemas/policy.ts";
import type { ResourcePredicate } from "../../../schemas/resources.ts";
import { checkExpression, type ResultKind } from "../../lang/cel/check.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { WIDENING } from "../../lang/schema/node.ts";
import { coversName, type NamePatterns } from "../authority/scope.ts";
import { patternFault } from "../resources/patterns.ts";
import type { Reporter } from "./findings.ts";
import { misspelling } from "./foreign-patterns.ts";

/** What the names in a condition can refer to. */
export interface CheckContext {
  /** The tools on whose calls the condition is evaluated. */
  readonly tools: readonly ToolDeclaration[];
  readonly capabilities: ReadonlySet<string>;
  readonly kinds: ReadonlySet<string>;
  readonly counters: readonly CounterDeclaration[];
  readonly constants: JsonObject;
}

/** The context of a rule or a counter that applies only to these tools. */
export function narrowed(context: CheckContext, tools: NamePatterns = "*"): CheckContext {
  return { ...context, tools: context.tools.filter(({ name }) => coversName(tools, name)) };
}

interface ConditionNode {
  readonly condition: PolicyCondition;
  readonly reporter: Reporter;
  readonly depth: number;
}

/** Every node of a condition, parents first. */
function* nodesOf(condition: PolicyCondition, reporter: Reporter, depth = 1): Generator<ConditionNode> {
  yield { condition, reporter, depth };
  if (condition.not) yield* nodesOf(condition.not, reporter.at("not"), depth + 1);
  for (const key of ["all", "any"] as const) {
    for (const [index, operand] of condition[key]?.entries() ?? [])
      yield* nodesOf(operand, reporter.at(key, index), depth + 1);
  }
}

export function checkCondition(root: PolicyCondition, reporter: Reporter, context: CheckContext): void {
  const nodes = [...nodesOf(root, reporter)];
  if (nodes.some(({ depth }) => depth > LIMITS.condition_depth)) {
    reporter.overLimit("The condition's depth", "condition_depth");
  } else if (nodes.length > LIMITS.condition_nodes) {
    reporter.overLimit("The condition's size", "condition_nodes");
  } else {
    for (const node of nodes) checkLeaf(node, context);
  }
}

function checkLeaf({ condition, reporter }: ConditionNode, context: CheckContext): void {
  const { capability, provenance, resource, counter, expr } = condition;
  if (capability) reporter.at("capability").expectKnown("capability", capability, context.capabilities);
  if (provenance) checkRead(provenance.argument, reporter.at("provenance", "argument"), context.tools);
  if (expr) checkCel(expr, "bool", reporter.at("expr"), context);
  if (resource) checkResourceTest(resource, reporter.at("resource"), context);
  if (counter) checkCounterTest(counter, reporter.at("counter"), context);
}

function checkResourceTest(test: ResourcePredicate, reporter: Reporter, { kinds }: CheckContext): void {
  const { kind } = test;
  if (!kinds.has(kind)) {
    const message = `No tool has a resource of the kind "${kind}".${didYouMean(kind, kinds)}`;
    reporter.at("kind").error("unknown_kind", message);
  }
  for (const field of ["all", "any", "except", "except_similar", "may_search"] as const) {
    const kind = field === "may_search" ? "path" : test.kind;
    for (const [index, pattern] of test[field]?.entries() ?? []) {
      const fault = patternFault(kind, pattern);
      if (!fault) continue;
      const advice = misspelling(kind, pattern, field === "any")?.advice;
      reporter
        .at(field, index)
        .error("invalid_pattern", `The pattern "${pattern}" ${fault}.${advice ? ` ${advice}` : ""}`);
    }
  }
}

function checkCounterTest({ id, key }: CounterTest, reporter: Reporter, context: CheckContext): void {
  const counter = context.counters.find((declared) => declared.id === id);
  if (!counter) {
    const known = context.counters.map((declared) => declared.id);
    reporter.at("id").unknown("counter", id, known);
  } else if (counter.key !== undefined) {
    // The counter's own key is evaluated on this rule's calls too, which may be to other tools than those it counts.
    const tools = context.tools.filter(({ name }) => !coversName(counter.tools, name));
    if (key !== undefined) checkCel(key, "key", reporter.at("key"), context);
    else if (tools.length > 0) checkCel(counter.key, "key", reporter.at("id"), { ...context, tools });
  } else if (key !== undefined) {
    reporter.invalid("key", `The counter ${id} has no key, so its total under one would always be 0.`);
  }
}

export function checkCel(source: string, result: ResultKind, reporter: Reporter, context: CheckContext): void {
  const { tools, constants } = context;
  const targets = tools.map(({ name, inputSchema, factsSchema, open = false }) => ({
    tool: name,
    args: inputSchema,
    facts: factsSchema,
    open,
  }));
  for (const { severity, code, message } of checkExpression(source, { targets, constants, result })) {
    if (severity === "error") reporter.error(code, message);
    else reporter.warn(code, message);
  }
  // An expression is never given these arguments, so this only tells its author why it would not work.
  for (const { name, incidental = [] } of tools) {
    const read = incidental.find((pointer) => selectionOf(pointer).test(source));
    if (read !== undefined) reporter.error("incidental", isIncidental(read, name));
  }
}

/** Matches the text by which an expression selects an argument. What a macro binds for `*` may have any name. */
function selectionOf(pointer: string): RegExp {
  const steps = fromPointer(pointer);
  const named = steps.slice(steps.lastIndexOf("*") + 1).map((step) => step.replace(/\W/g, "\\$&"));
  const selections = named.map((step) => `\\s*(\\.\\??${step}\\b|\\[\\??["']${step}["']\\])`).join("");
  return new RegExp(steps.includes("*") ? selections || "$^" : `\\bargs${selections}`);
}

function isIncidental(pointer: string, tool: string): string {
  return `${pointer} is an incidental argument of ${tool}, so no rule may read it and no resource may come from it.`;
}

/** Reports a pointer by which a rule or a resource would read an argument that is missing or incidental. */
export function checkRead(pointer: string, reporter: Reporter, tools: readonly ToolDeclaration[]): void {
  checkPointer(pointer, reporter, tools);
  for (const { name, incidental } of tools) {
    const read = incidental?.find(overlapping(pointer));
    if (read !== undefined) reporter.error("incidental", isIncidental(read, name));
  }
}

/** Reports a pointer by which an approver would edit an argument that is missing, secret or incidental. */
export function checkEditable(pointer: string, reporter: Reporter, tools: readonly ToolDeclaration[]): void {
  checkPointer(pointer, reporter, tools);
  for (const tool of tools) {
    for (const kind of ["secret", "incidental"] as const) {
      const other = tool[kind]?.find(overlapping(pointer));
      if (other === undefined) continue;
      reporter.error("invalid_value", `${pointer} cannot be editable, since ${other} is ${kind} in ${tool.name}.`);
    }
  }
}

/** Tests whether another pointer names the same argument, or one within or around it. */
function overlapping(pointer: string): (other: string) => boolean {
  const steps = fromPointer(pointer);
  return (other) => fromPointer(other).every((step, at) => [step, "*", undefined].includes(steps[at]) || step === "*");
}

/** Reports a pointer to an argument that none of the tools can have. A misspelt `secret` would mask nothing. */
export function checkPointer(pointer: string, reporter: Reporter, tools: readonly ToolDeclaration[]): void {
  const steps = fromPointer(pointer);
  const misses = tools.map((tool) => (tool.open ? undefined : findMiss(tool.inputSchema, steps)));
  const [first] = misses;
  if (!first || misses.includes(undefined)) return;
  const known = misses.flatMap((miss) => miss?.known ?? []);
  reporter.error("unknown_field", `The arguments have no field "${first.step}".${didYouMean(first.step, known)}`);
}

/** The first step that a plainly closed object rules out. A less plain schema is taken to allow every step. */
function findMiss(schema: Json | undefined, [step, ...rest]: string[]): { step: string; known: string[] } | undefined {
  if (step === undefined || !isJsonObject(schema)) return undefined;
  if (schema.additionalProperties || WIDENING.some((keyword) => schema[keyword])) return undefined;
  const { properties, items } = schema;
  if (!isJsonObject(properties)) return /^(\*|\d+)$/.test(step) ? findMiss(items, rest) : undefined;
  if (step === "*") return undefined;
  return Object.hasOwn(properties, step) ? findMiss(properties[step], rest) : { step, known: Object.keys(properties) };
}
