import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { PolicyCondition } from "../../../schemas/policy.ts";
import { checkExpression } from "../policy/cel/check.ts";
import type { Place } from "./findings.ts";
import { checkPointer } from "./pointers.ts";

/** What the names in a condition can refer to. */
export interface Surroundings {
  /** The tools on whose calls the condition is evaluated. */
  readonly tools: readonly ToolDeclaration[];
  readonly capabilities: ReadonlySet<string>;
  readonly constants: JsonObject;
}

export interface ConditionNode {
  readonly condition: PolicyCondition;
  readonly place: Place;
  readonly depth: number;
}

/** Every node of a condition, parents first. */
export function* nodesOf(condition: PolicyCondition, place: Place, depth = 1): Generator<ConditionNode> {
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
  const { capability, provenance, expr } = condition;
  if (capability) place.at("capability").expectKnown("capability", capability, surroundings.capabilities);
  if (provenance) checkPointer(provenance.argument, place.at("provenance", "argument"), surroundings.tools);
  if (expr) checkCel(expr, "bool", place.at("expr"), surroundings);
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
