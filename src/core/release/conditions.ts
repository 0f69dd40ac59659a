import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { CounterDeclaration, PolicyCondition } from "../../../schemas/policy.ts";
import type { ResourcePredicate } from "../../../schemas/resources.ts";
import { checkExpression } from "../../lang/cel/check.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { coversName, type NamePatterns } from "../authority/names.ts";
import { patternFault } from "../resources/patterns.ts";
import type { Place } from "./findings.ts";
import { checkPointer } from "./pointers.ts";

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
  readonly place: Place;
  readonly depth: number;
}

/** Every node of a condition, parents first. */
function* nodesOf(condition: PolicyCondition, place: Place, depth = 1): Generator<ConditionNode> {
  yield { condition, place, depth };
  if (condition.not) yield* nodesOf(condition.not, place.at("not"), depth + 1);
  for (const key of ["all", "any"] as const) {
    for (const [index, operand] of condition[key]?.entries() ?? [])
      yield* nodesOf(operand, place.at(key, index), depth + 1);
  }
}

export function checkCondition(root: PolicyCondition, place: Place, surroundings: Surroundings): void {
  const nodes = [...nodesOf(root, place)];
  if (nodes.some(({ depth }) => depth > LIMITS.condition_depth)) {
    place.overLimit("The condition's depth", "condition_depth");
  } else if (nodes.length > LIMITS.condition_nodes) {
    place.overLimit("The condition's size", "condition_nodes");
  } else {
    for (const node of nodes) checkLeaf(node, surroundings);
  }
}

function checkLeaf({ condition, place }: ConditionNode, surroundings: Surroundings): void {
  const { capability, provenance, resource, counter, expr } = condition;
  if (capability) place.at("capability").expectKnown("capability", capability, surroundings.capabilities);
  if (provenance) checkPointer(provenance.argument, place.at("provenance", "argument"), surroundings.tools);
  if (expr) checkCel(expr, "bool", place.at("expr"), surroundings);
  if (resource) checkResourceTest(resource, place.at("resource"), surroundings);
  if (counter) checkCounterTest(counter, place.at("counter"), surroundings);
}

function checkResourceTest(test: ResourcePredicate, place: Place, { kinds }: Surroundings): void {
  const { kind } = test;
  if (!kinds.has(kind)) {
    place.at("kind").error("unknown_kind", `No tool has a resource of the kind "${kind}".${didYouMean(kind, kinds)}`);
  }
  for (const field of ["all", "any", "except"] as const) {
    for (const [index, pattern] of test[field]?.entries() ?? []) {
      const fault = patternFault(kind, pattern);
      if (fault) place.at(field, index).error("invalid_pattern", `The pattern "${pattern}" ${fault}.`);
    }
  }
}

function checkCounterTest(
  { id, key }: NonNullable<PolicyCondition["counter"]>,
  place: Place,
  surroundings: Surroundings,
): void {
  const counter = surroundings.counters.find((declared) => declared.id === id);
  if (!counter) {
    const known = surroundings.counters.map((declared) => declared.id);
    place.at("id").error("unknown_counter", `No counter is called "${id}".${didYouMean(id, known)}`);
  } else if (counter.key !== undefined) {
    // The counter's own key is evaluated on this rule's calls too, which may be to other tools than those it counts.
    const uncounted = surroundings.tools.filter(({ name }) => key !== undefined || !coversName(counter.tools, name));
    if (key !== undefined || uncounted.length > 0) {
      checkCel(key ?? counter.key, "key", place.at(key === undefined ? "id" : "key"), {
        ...surroundings,
        tools: uncounted,
      });
    }
  } else if (key !== undefined) {
    place.at("key").error("invalid_value", `The counter ${id} has no key, so its total under one would always be 0.`);
  }
}

export function checkCel(
  source: string,
  result: "bool" | "number" | "key" | "any",
  place: Place,
  { tools, constants }: Surroundings,
): void {
  const targets = tools.map(({ name, inputSchema, factsSchema, open = false }) => ({
    tool: name,
    args: inputSchema,
    facts: factsSchema,
    open,
  }));
  for (const { severity, code, message } of checkExpression(source, { targets, constants, result })) {
    if (severity === "error") place.error(code, message);
    else place.warn(code, message);
  }
}
