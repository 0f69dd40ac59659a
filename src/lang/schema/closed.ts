import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { itemSchema } from "./arrays.ts";
import { chosenBranch, fittingBranches } from "./combinators.ts";
import { type Failure, UNNAMED_KEY, unknownKey, within } from "./failure.ts";
import { isPresent, type SchemaNode } from "./node.ts";
import { declaredSchemas, names } from "./objects.ts";
import type { Run } from "./run.ts";
import { isContainer } from "./values.ts";

/**
 * Finds a key that no schema names, in a value that already fits `schemas` as plain JSON Schema.
 *
 * Closing is a pass of its own so that it can only refuse more. Done during validation, it would make a subschema fail,
 * and `not`, `if` or `oneOf` could turn that failure into a success.
 */
export function findUnknownKey(schemas: readonly SchemaNode[], value: Json, run: Run): Failure | undefined {
  if (schemas.length === 0 || !isContainer(value)) return undefined;
  const applied = applying(schemas, value, run);
  if (Array.isArray(value)) return findInArray(applied, value, run);
  return isJsonObject(value) ? findInObject(applied, value, run) : undefined;
}

/** The schemas that describe a value. A branch that it does not fit checked nothing, so it vouches for no key. */
function applying(schemas: readonly SchemaNode[], value: Json, run: Run): SchemaNode[] {
  const applied = new Set(schemas);
  // Iterating a set also visits what is added to it on the way.
  for (const node of applied) {
    if (node.ref) applied.add(node.ref);
    for (const part of node.allOf ?? []) applied.add(part);
    if (node.anyOf) for (const branch of fittingBranches(node.anyOf, value, run)) applied.add(branch);
    if (node.oneOf) for (const branch of fittingBranches(node.oneOf, value, run)) applied.add(branch);
    const branch = chosenBranch(node, value, run);
    if (branch) applied.add(branch);
  }
  run.spend(applied.size);
  return [...applied];
}

function findInArray(applied: readonly SchemaNode[], array: readonly Json[], run: Run): Failure | undefined {
  for (const [index, item] of array.entries()) {
    if (!isContainer(item)) continue;
    run.spend(applied.length);
    const failed = findUnknownKey(applied.map((node) => itemSchema(node, index)).filter(isPresent), item, run);
    if (failed) return within(index, failed);
  }
  return undefined;
}

function findInObject(applied: readonly SchemaNode[], object: JsonObject, run: Run): Failure | undefined {
  const closed = applied.some((node) => node.properties) && !applied.some(opens);
  for (const key of Object.keys(object)) {
    run.spend(applied.length);
    const named = applied.some((node) => names(node, key));
    if (closed && !named && !applied.some((node) => declaredSchemas(node, key, run).length > 0)) {
      return unknownKey(() => ({
        names: applied.flatMap((node) => [...(node.properties?.keys() ?? []), ...(node.required ?? [])]),
        patterns: applied.flatMap((node) => [...(node.patternProperties?.keys() ?? [])]),
      }));
    }
    const member = object[key] as Json;
    if (!isContainer(member)) continue;
    const schemas = applied.flatMap((node) => memberSchemas(node, key, run));
    const failed = findUnknownKey(schemas, member, run);
    if (failed) return within(named ? key : UNNAMED_KEY, failed);
  }
  return undefined;
}

function opens({ additionalProperties }: SchemaNode): boolean {
  return additionalProperties !== undefined && !additionalProperties.never;
}

function memberSchemas(node: SchemaNode, key: string, run: Run): SchemaNode[] {
  const declared = declaredSchemas(node, key, run);
  return declared.length === 0 && node.additionalProperties ? [node.additionalProperties] : declared;
}
