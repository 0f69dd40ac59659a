import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { CounterDeclaration, PolicyCondition } from "../../../schemas/policy.ts";
import type { ResourcePredicate } from "../../../schemas/resources.ts";
import { checkExpression } from "../../lang/cel/check.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { coversName, type NamePatterns } from "../authority/scope.ts";
import { patternFault } from "../resources/patterns.ts";
import type { Reporter } from "./findings.ts";

/** What the names in a condition can refer to. */
export interface Surroundings {
  /** The tools on whose calls the condition is evaluated. */
  readonly tools: readonly ToolDeclaration[];
  readonly capabilities: ReadonlySet<string>;
  readonly kinds: ReadonlySet<string>;
  readonly counters: readonly CounterDeclaration[];
  readonly constants: JsonObject;
}

/** The surroundings of a rule or a counter that applies only to these tools. */
export function narrowed(surroundings: Surroundings, tools: NamePatterns = "*"): Surroundings {
  return { ...surroundings, tools: surroundings.tools.filter(({ name }) => coversName(tools, name)) };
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

export function checkCondition(root: PolicyCondition, reporter: Reporter, surroundings: Surroundings): void {
  const nodes = [...nodesOf(root, reporter)];
  if (nodes.some(({ depth }) => depth > LIMITS.condition_depth)) {
    reporter.overLimit("The condition's depth", "condition_depth");
  } else if (nodes.length > LIMITS.condition_nodes) {
    reporter.overLimit("The condition's size", "condition_nodes");
  } else {
    for (const node of nodes) checkLeaf(node, surroundings);
  }
}

function checkLeaf({ condition, reporter }: ConditionNode, surroundings: Surroundings): void {
  const { capability, provenance, resource, counter, expr } = condition;
  if (capability) reporter.at("capability").expectKnown("capability", capability, surroundings.capabilities);
  if (provenance) checkPointer(provenance.argument, reporter.at("provenance", "argument"), surroundings.tools);
  if (expr) checkCel(expr, "bool", reporter.at("expr"), surroundings);
  if (resource) checkResourceTest(resource, reporter.at("resource"), surroundings);
  if (counter) checkCounterTest(counter, reporter.at("counter"), surroundings);
}

function checkResourceTest(test: ResourcePredicate, reporter: Reporter, { kinds }: Surroundings): void {
  const { kind } = test;
  if (!kinds.has(kind)) {
    reporter
      .at("kind")
      .error("unknown_kind", `No tool has a resource of the kind "${kind}".${didYouMean(kind, kinds)}`);
  }
  for (const field of ["all", "any", "except"] as const) {
    for (const [index, pattern] of test[field]?.entries() ?? []) {
      const fault = patternFault(kind, pattern);
      if (fault) reporter.at(field, index).error("invalid_pattern", `The pattern "${pattern}" ${fault}.`);
    }
  }
}

function checkCounterTest(
  { id, key }: NonNullable<PolicyCondition["counter"]>,
  reporter: Reporter,
  surroundings: Surroundings,
): void {
  const counter = surroundings.counters.find((declared) => declared.id === id);
  if (!counter) {
    const known = surroundings.counters.map((declared) => declared.id);
    reporter.at("id").error("unknown_counter", `No counter is called "${id}".${didYouMean(id, known)}`);
  } else if (counter.key !== undefined) {
    // The counter's own key is evaluated on this rule's calls too, which may be to other tools than those it counts.
    const uncounted = surroundings.tools.filter(({ name }) => key !== undefined || !coversName(counter.tools, name));
    if (key !== undefined || uncounted.length > 0) {
      checkCel(key ?? counter.key, "key", reporter.at(key === undefined ? "id" : "key"), {
        ...surroundings,
        tools: uncounted,
      });
    }
  } else if (key !== undefined) {
    reporter
      .at("key")
      .error("invalid_value", `The counter ${id} has no key, so its total under one would always be 0.`);
  }
}

export function checkCel(
  source: string,
  result: "bool" | "number" | "key" | "any",
  reporter: Reporter,
  { tools, constants }: Surroundings,
): void {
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
}

/** Keywords through which a schema may admit keys that its own `properties` do not list. */
const WIDENING = ["$ref", "allOf", "anyOf", "oneOf", "then", "else", "patternProperties", "additionalProperties"];

/** Reports a pointer to an argument that none of the tools can have. A misspelt `secret` would mask nothing. */
export function checkPointer(pointer: string, reporter: Reporter, tools: readonly ToolDeclaration[]): void {
  const steps = fromPointer(pointer);
  const misses = tools.map((tool) => (tool.open ? undefined : findMiss(tool.inputSchema, steps)));
  const [first] = misses;
  if (!first || misses.includes(undefined)) return;
  const known = misses.flatMap((miss) => miss?.known ?? []);
  reporter.error("unknown_field", `The arguments have no field "${first.step}".${didYouMean(first.step, known)}`);
}

/** The first step that a plainly closed object rules out. Where the schema is less plain, it is given the benefit. */
function findMiss(schema: Json | undefined, [step, ...rest]: string[]): { step: string; known: string[] } | undefined {
  if (step === undefined || !isJsonObject(schema) || WIDENING.some((keyword) => schema[keyword])) return undefined;
  const { properties, items } = schema;
  if (!isJsonObject(properties)) return /^(\*|\d+)$/.test(step) ? findMiss(items, rest) : undefined;
  if (step === "*") return undefined;
  return Object.hasOwn(properties, step) ? findMiss(properties[step], rest) : { step, known: Object.keys(properties) };
}
