import { failure, within, wrongSize } from "./failure.ts";
import type { SchemaNode } from "./node.ts";
import type { Check } from "./run.ts";
import { identity } from "./values.ts";

export function* arrayChecks(node: SchemaNode): Iterable<Check> {
  const { minItems, maxItems } = node;
  if (minItems !== undefined) {
    const failed = wrongSize("min", "Items", minItems);
    yield (value) => (Array.isArray(value) && value.length < minItems ? failed : undefined);
  }
  if (maxItems !== undefined) {
    const failed = wrongSize("max", "Items", maxItems);
    yield (value) => (Array.isArray(value) && value.length > maxItems ? failed : undefined);
  }
  if (node.prefixItems || node.items) yield itemsCheck(node);
  if (node.uniqueItems) yield uniqueItemsCheck;
}

/** The subschema that `node` has for the item at `index`. */
export function itemSchema(node: SchemaNode, index: number): SchemaNode | undefined {
  return node.prefixItems?.[index] ?? node.items;
}

function itemsCheck(node: SchemaNode): Check {
  return (value, run) => {
    if (!Array.isArray(value)) return undefined;
    for (let index = 0; index < value.length; index++) {
      const schema = itemSchema(node, index);
      if (!schema) break;
      const failed = run.check(schema, value[index]);
      if (failed) return within(index, failed);
    }
    return undefined;
  };
}

const REPEATED = failure("uniqueItems", () => "must differ from every earlier item");

const uniqueItemsCheck: Check = (value, run) => {
  if (!Array.isArray(value) || value.length < 2) return undefined;
  const seen = new Set<string>();
  for (const [index, item] of value.entries()) {
    run.spend(1);
    if (seen.add(identity(item, run)).size === index) return within(index, REPEATED);
  }
  return undefined;
};
