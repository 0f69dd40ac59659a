/** The keys and items that no subschema describes: the `unevaluated` keywords, and the pass that closes objects. */

import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { chosenBranch, declaredSchemas, fittingBranches, itemSchema, keysOf, names } from "./applicators.ts";
import {
  type Check,
  type Failure,
  isPresent,
  type Run,
  type SchemaNode,
  UNNAMED_KEY,
  unknownKey,
  within,
} from "./node.ts";
import { isContainer } from "./values.ts";

/** These come last among a node's checks, since they take it that the value fits the rest. */
export function* unevaluatedChecks(node: SchemaNode): Iterable<Check> {
  const { unevaluatedItems, unevaluatedProperties } = node;
  if (unevaluatedItems) {
    yield (value, run) => {
      if (!Array.isArray(value)) return undefined;
      for (const index of unevaluatedIndexes(node, value, run)) {
        const failed = run.check(unevaluatedItems, value[index]);
        if (failed) return within(index, failed);
      }
      return undefined;
    };
  }
  if (unevaluatedProperties) {
    yield (value, run) => {
      if (!isJsonObject(value)) return undefined;
      const applied = applying([node], value, run, "with conditions");
      for (const key of unevaluatedKeys(node, value, run, applied)) {
        if (unevaluatedProperties.never) return notAllowed(applied);
        const failed = run.check(unevaluatedProperties, value[key] as Json);
        if (failed) return within(UNNAMED_KEY, failed);
      }
      return undefined;
    };
  }
}

function unevaluatedIndexes(node: SchemaNode, array: readonly Json[], run: Run): number[] {
  const applied = applying([node], array, run, "with conditions");
  if (applied.some((each) => each.items || (each !== node && each.unevaluatedItems))) return [];
  run.spend(array.length * applied.length);
  const evaluates = ({ prefixItems = [], contains, containsEvaluates }: SchemaNode, index: number) =>
    index < prefixItems.length || (contains && containsEvaluates && run.fits(contains, array[index] as Json));
  return [...array.keys()].filter((index) => !applied.some((each) => evaluates(each, index)));
}

function unevaluatedKeys(
  node: SchemaNode,
  object: JsonObject,
  run: Run,
  applied = applying([node], object, run, "with conditions"),
): string[] {
  if (applied.some((each) => each.additionalProperties || (each !== node && each.unevaluatedProperties))) return [];
  const keys = keysOf(object, run);
  run.spend(keys.length * applied.length);
  return keys.filter((key) => !applied.some((each) => declaredSchemas(each, key, run).length > 0));
}

function notAllowed(applied: readonly SchemaNode[], withRequired = false): Failure {
  return unknownKey(() => ({
    names: applied.flatMap((node) => [...(node.properties?.keys() ?? []), ...((withRequired && node.required) || [])]),
    patterns: applied.flatMap((node) => [...(node.patternProperties?.keys() ?? [])]),
  }));
}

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

/**
 * The schemas that describe a value. A branch that it does not fit checked nothing, so it vouches for no key. The
 * `unevaluated` keywords also count an `if` that it fits, and closing does not.
 */
function applying(schemas: readonly SchemaNode[], value: Json, run: Run, conditions?: "with conditions"): SchemaNode[] {
  const applied = new Set(schemas);
  // Iterating a set also visits what is added to it on the way.
  for (const node of applied) {
    if (node.ref) applied.add(node.ref);
    for (const part of node.allOf ?? []) applied.add(part);
    if (node.anyOf) for (const branch of fittingBranches(node.anyOf, value, run)) applied.add(branch);
    if (node.oneOf) for (const branch of fittingBranches(node.oneOf, value, run)) applied.add(branch);
    const branch = chosenBranch(node, value, run);
    if (branch) applied.add(branch);
    if (conditions && node.if && run.fits(node.if, value)) applied.add(node.if);
    run.spend(node.dependents?.length ?? 0);
    for (const [name, schema] of node.dependents ?? []) {
      if (isJsonObject(value) && Object.hasOwn(value, name)) applied.add(schema);
    }
  }
  run.spend(applied.size);
  return [...applied];
}

function findInArray(applied: readonly SchemaNode[], array: readonly Json[], run: Run): Failure | undefined {
  const leftovers = applied.flatMap((node) =>
    node.unevaluatedItems ? { schema: node.unevaluatedItems, of: new Set(unevaluatedIndexes(node, array, run)) } : [],
  );
  for (const [index, item] of array.entries()) {
    if (!isContainer(item)) continue;
    run.spend(applied.length);
    const schemas = applied.map((node) => itemSchema(node, index)).filter(isPresent);
    for (const { schema, of } of leftovers) if (of.has(index)) schemas.push(schema);
    const failed = findUnknownKey(schemas, item, run);
    if (failed) return within(index, failed);
  }
  return undefined;
}

function findInObject(applied: readonly SchemaNode[], object: JsonObject, run: Run): Failure | undefined {
  const opens = ({ additionalProperties, unevaluatedProperties }: SchemaNode) => {
    const others = additionalProperties ?? unevaluatedProperties;
    return others !== undefined && !others.never;
  };
  const closed = applied.some((node) => node.properties) && !applied.some(opens);
  const leftovers: { schema: SchemaNode; of: Set<string> }[] = [];
  for (const node of applied) {
    const schema = node.unevaluatedProperties;
    if (schema) leftovers.push({ schema, of: new Set(unevaluatedKeys(node, object, run)) });
  }
  for (const key of Object.keys(object)) {
    run.spend(applied.length);
    const named = applied.some((node) => names(node, key));
    if (closed && !named && !applied.some((node) => declaredSchemas(node, key, run).length > 0)) {
      return notAllowed(applied, true);
    }
    const member = object[key] as Json;
    if (!isContainer(member)) continue;
    const schemas = applied.flatMap((node) => memberSchemas(node, key, run));
    for (const { schema, of } of leftovers) if (of.has(key)) schemas.push(schema);
    const failed = findUnknownKey(schemas, member, run);
    if (failed) return within(named ? key : UNNAMED_KEY, failed);
  }
  return undefined;
}

function memberSchemas(node: SchemaNode, key: string, run: Run): SchemaNode[] {
  const declared = declaredSchemas(node, key, run);
  return declared.length === 0 && node.additionalProperties ? [node.additionalProperties] : declared;
}
