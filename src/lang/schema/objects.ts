import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { failure, listOf, UNNAMED_KEY, unknownKey, within, wrongSize } from "./failure.ts";
import type { SchemaNode } from "./node.ts";
import type { Check, Run } from "./run.ts";

export function* objectChecks(node: SchemaNode): Iterable<Check> {
  const { required, minProperties, maxProperties } = node;
  if (required) yield requiredCheck([...required]);
  if (minProperties !== undefined) {
    const failed = wrongSize("min", "Properties", minProperties);
    yield (value, run) => (isJsonObject(value) && keysOf(value, run).length < minProperties ? failed : undefined);
  }
  if (maxProperties !== undefined) {
    const failed = wrongSize("max", "Properties", maxProperties);
    yield (value, run) => (isJsonObject(value) && keysOf(value, run).length > maxProperties ? failed : undefined);
  }
  if (node.propertyNames) yield propertyNamesCheck(node.propertyNames);
  if (node.properties || node.patternProperties || node.additionalProperties) yield membersCheck(node);
}

/** Checks of the properties that have one allowed value. Such a tag is how most unions of objects are told apart. */
export function* tagChecks(node: SchemaNode): Iterable<Check> {
  for (const [name, schema] of node.properties ?? []) {
    if (schema.const === undefined && schema.enum?.length !== 1) continue;
    yield (value, run) => {
      run.spend(1);
      const tag = isJsonObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
      // Only a scalar is looked at, so that screening never descends.
      const failed = tag === undefined || typeof tag === "object" ? undefined : run.screen(schema, tag);
      return failed && within(name, failed);
    };
  }
}

/** The subschemas that `properties` and `patternProperties` have for a key. */
export function declaredSchemas(node: SchemaNode, key: string, run: Run): SchemaNode[] {
  const named = node.properties?.get(key);
  const schemas = named ? [named] : [];
  for (const [pattern, schema] of node.patternProperties ?? []) {
    if (run.matches(pattern, key)) schemas.push(schema);
  }
  return schemas;
}

/** Whether the schema itself spells out a key, so that an error may repeat it. */
export function names(node: SchemaNode, key: string): boolean {
  return node.properties?.has(key) === true || node.required?.has(key) === true;
}

function requiredCheck(required: readonly string[]): Check {
  return (value, run) => {
    if (!isJsonObject(value)) return undefined;
    run.spend(required.length);
    if (required.every((name) => Object.hasOwn(value, name))) return undefined;
    return failure("required", () => {
      const missing = required.filter((name) => !Object.hasOwn(value, name));
      return `must have the ${missing.length === 1 ? "property" : "properties"} ${listOf(missing)}`;
    });
  };
}

function propertyNamesCheck(schema: SchemaNode): Check {
  return (value, run) => {
    if (!isJsonObject(value)) return undefined;
    for (const key of keysOf(value, run)) {
      const failed = run.check(schema, key);
      if (!failed) continue;
      const badName = failure("propertyNames", () => `has a name that ${failed.wants()}`);
      return within(UNNAMED_KEY, badName);
    }
    return undefined;
  };
}

function membersCheck(node: SchemaNode): Check {
  const { additionalProperties } = node;
  const unknown = unknownKey(() => ({
    names: node.properties?.keys() ?? [],
    patterns: node.patternProperties?.keys() ?? [],
  }));
  return (value, run) => {
    if (!isJsonObject(value)) return undefined;
    for (const key of keysOf(value, run)) {
      const schemas = declaredSchemas(node, key, run);
      if (schemas.length === 0 && additionalProperties) {
        if (additionalProperties.never) return unknown;
        schemas.push(additionalProperties);
      }
      for (const schema of schemas) {
        const failed = run.check(schema, value[key] as Json);
        if (failed) return within(names(node, key) ? key : UNNAMED_KEY, failed);
      }
    }
    return undefined;
  };
}

/** Past this many keys an engine keeps an object as a hash table, and listing them costs several times as much. */
const MANY_KEYS = 128;

function keysOf(object: JsonObject, run: Run): string[] {
  const keys = Object.keys(object);
  run.spend(keys.length > MANY_KEYS ? 4 * keys.length : keys.length);
  return keys;
}
