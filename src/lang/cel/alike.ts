import { isJsonObject, type Json } from "../../../schemas/json.ts";
import type { ExpressionTarget } from "./check.ts";
import type { Folder } from "./folding.ts";
import { type Node, operandsOf } from "./syntax.ts";

const SCALARS: readonly unknown[] = ["string", "number", "integer", "boolean"];

/**
 * Groups the tools that an expression cannot tell apart, so that one check serves each group. A rule over thousands of
 * tools mostly reads a few plain fields, which most of them lack. A tool that is not so simple stays on its own.
 */
export function groupAlike(root: Node, targets: readonly ExpressionTarget[], folder: Folder): ExpressionTarget[][] {
  const nodes = nodesOf(root);
  const [args, facts] = [fieldsRead(nodes, "args"), fieldsRead(nodes, "facts")];
  const toolTests = nodes.filter((node) => folder.isToolTest(node));
  const groups = new Map<string | ExpressionTarget, ExpressionTarget[]>();
  for (const target of targets) {
    const [ofArgs, ofFacts] = [args && outline(target.args, args), facts && outline(target.facts, facts)];
    const outcomes = toolTests.map((test) => folder.toolTest(test, target.tool));
    const key = ofArgs && ofFacts ? `${target.open} ${ofArgs} ${ofFacts} ${outcomes}` : target;
    const group = groups.get(key);
    if (group) group.push(target);
    else groups.set(key, [target]);
  }
  return [...groups.values()];
}

function nodesOf(node: Node): Node[] {
  return [node, ...operandsOf(node).flatMap(nodesOf)];
}

/** The fields of a variable that are read, or nothing if it is also used in another way. */
function fieldsRead(nodes: readonly Node[], variable: "args" | "facts"): string[] | undefined {
  const isVariable = (node: Node) => node.op === "variable" && node.name === variable;
  const names = nodes.flatMap((node) => {
    const key = node.op === "select" && isVariable(node.operands[0]) ? node.operands[1] : undefined;
    return key?.op === "literal" ? [String(key.value)] : [];
  });
  return names.length === nodes.filter(isVariable).length ? [...new Set(names)] : undefined;
}

/** All that a schema says about the types of these fields, or nothing if that is not quickly told. */
function outline(schema: Json | undefined, names: readonly string[]): string | undefined {
  if (schema === undefined || names.length === 0) return "any";
  if (!isJsonObject(schema) || schema.type !== "object") return undefined;
  const { properties, required, additionalProperties, patternProperties, $ref, allOf, anyOf, oneOf } = schema;
  if (patternProperties || $ref || allOf || anyOf || oneOf || schema.if !== undefined) return undefined;
  if (!isJsonObject(properties) || isJsonObject(additionalProperties)) return undefined;
  let text = String(additionalProperties);
  for (const name of names) {
    const type = Object.hasOwn(properties, name) ? plainType(properties[name]) : "absent";
    if (type === undefined) return undefined;
    text += `,${type}${Array.isArray(required) && required.includes(name) ? "!" : ""}`;
  }
  return text;
}

/** Names a scalar, or a list of scalars. */
function plainType(schema: Json | undefined): string | undefined {
  if (!isJsonObject(schema)) return undefined;
  if (SCALARS.includes(schema.type)) return String(schema.type);
  const item = schema.type === "array" && !schema.prefixItems ? plainType(schema.items) : undefined;
  return item && `${item}[]`;
}
