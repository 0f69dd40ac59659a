/** Names for subschemas. Two have the same name only if the same values fit them. */
import type { Json } from "../../../schemas/json.ts";
import { digestJson } from "../../core/digest.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import type { SchemaNode } from "../../lang/schema/node.ts";
import type { Pattern } from "../../lang/schema/pattern.ts";

/** References can chain thousands of subschemas, which would overflow the stack. */
const DEEPEST = 100;

/**
 * A name is made of what the validator holds, so a new description changes none, and a dialect changes those to which it
 * matters. A subschema that recurs, or lies too deep, is named by its place in the whole schema.
 */
export function schemaKeys(schema: Json, nodes: readonly SchemaNode[]): (node: SchemaNode) => string {
  const whole = digestJson(schema);
  const places = new Map(nodes.map((node, at) => [node, `${whole} ${at}`]));
  const keys = new Map<SchemaNode, string>();

  function keyOf(node: SchemaNode, depth = 0): string {
    const place = places.get(node);
    const known = keys.get(node) ?? (depth > DEEPEST ? place : undefined);
    if (known) return known;
    if (place) keys.set(node, place);
    const { path, checks, screens, enum: options, const: only, ...keywords } = node;
    const fields = Object.entries(keywords).map(([keyword, part]) => [keyword, written(part, depth + 1)]);
    keys.set(node, digestJson({ ...Object.fromEntries(fields), options, only }));
    return keys.get(node) as string;
  }

  function written(part: unknown, depth: number): Json {
    if (typeof part !== "object" || part === null) return (part ?? null) as Json;
    if (Array.isArray(part)) return part.map((each) => written(each, depth));
    if (part instanceof Map || part instanceof Set)
      return Array.from(part as Iterable<unknown>, (each) => canonicalJson(written(each, depth))).sort();
    return "checks" in part ? keyOf(part as SchemaNode, depth) : (part as Pattern).re2;
  }

  return keyOf;
}
