/** The keywords of arrays, objects and combinators, which apply subschemas. */

import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import {
  type Check,
  type Failure,
  failure,
  isPresent,
  listOf,
  noAlternative,
  type Run,
  type SchemaNode,
  UNNAMED_KEY,
  unknownKey,
  within,
} from "./node.ts";
import { identity, sizeChecks } from "./values.ts";

export function* arrayChecks(node: SchemaNode): Iterable<Check> {
  yield* sizeChecks(node, "Items", (value, count) => (Array.isArray(value) ? value.length > count : undefined));
  if (node.prefixItems || node.items) yield itemsCheck(node);
  if (node.uniqueItems) yield uniqueItemsCheck;
  if (node.contains) yield containsCheck(node.contains, node);
}

function containsCheck(schema: SchemaNode, { minContains = 1, maxContains }: SchemaNode): Check {
  const wanting = (keyword: string, bound: string, count: number) =>
    failure(
      keyword,
      () =>
        `must have ${bound} ${count} ${count === 1 ? "item that fits" : "items that fit"} the schema at #${schema.path}`,
    );
  return (value, run) => {
    if (!Array.isArray(value)) return undefined;
    let count = 0;
    for (const item of value) {
      if (maxContains === undefined && count >= minContains) break;
      if (run.fits(schema, item)) count++;
    }
    if (maxContains !== undefined && count > maxContains) return wanting("maxContains", "at most", maxContains);
    return count < minContains
      ? wanting(minContains === 1 ? "contains" : "minContains", "at least", minContains)
      : undefined;
  };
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

export function* objectChecks(node: SchemaNode): Iterable<Check> {
  if (node.required) yield requiredCheck([...node.required]);
  yield* sizeChecks(node, "Properties", (value, count, run) =>
    isJsonObject(value) ? keysOf(value, run).length > count : undefined,
  );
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

export function keysOf(object: JsonObject, run: Run): string[] {
  const keys = Object.keys(object);
  run.spend(keys.length > MANY_KEYS ? 4 * keys.length : keys.length);
  return keys;
}

/** The checks that apply other subschemas to the same value. */
export function* combinatorChecks(node: SchemaNode): Iterable<Check> {
  const { ref, allOf = [], not } = node;
  for (const schema of ref ? [ref, ...allOf] : allOf) yield (value, run) => run.check(schema, value);
  for (const [name, schema] of node.dependents ?? []) yield dependentCheck(name, schema);
  if (node.anyOf) yield unionCheck("anyOf", node.anyOf);
  if (node.oneOf) yield unionCheck("oneOf", node.oneOf);
  if (not) {
    const failed = failure("not", () => describeNot(not));
    yield (value, run) => (run.fits(not, value) ? failed : undefined);
  }
  if (node.if) {
    yield (value, run) => {
      const branch = chosenBranch(node, value, run);
      return branch && run.check(branch, value);
    };
  }
}

function dependentCheck(name: string, schema: SchemaNode): Check {
  return (value, run) => {
    run.spend(1);
    const failed = isJsonObject(value) && Object.hasOwn(value, name) ? run.check(schema, value) : undefined;
    return failed && { ...failed, wants: () => `${failed.wants()} when ${listOf([name])} is given` };
  };
}

/** `then` or `else`, as `if` decides. */
export function chosenBranch(node: SchemaNode, value: Json, run: Run): SchemaNode | undefined {
  return node.if && (run.fits(node.if, value) ? node.whenTrue : node.whenFalse);
}

/** The branches that a value fits, given that it fits the union. */
export function fittingBranches(branches: readonly SchemaNode[], value: Json, run: Run): SchemaNode[] {
  const candidates = branches.filter((branch) => !run.screen(branch, value));
  return candidates.length === 1 ? candidates : candidates.filter((branch) => run.fits(branch, value));
}

const AMBIGUOUS = failure("oneOf", () => "must fit exactly one alternative, but fits several");

/**
 * Screening spares a recursive union from exploring branches that the value is plainly not meant for. It also picks the
 * error: where one branch is left, its failure is the one to mend.
 */
function unionCheck(keyword: "anyOf" | "oneOf", branches: readonly SchemaNode[]): Check {
  return (value, run) => {
    const failures: Failure[] = [];
    let fitted = false;
    for (const branch of branches) {
      if (run.screen(branch, value)) continue;
      const failed = run.check(branch, value);
      if (failed) failures.push(failed);
      else if (keyword === "anyOf") return undefined;
      else if (fitted) return AMBIGUOUS;
      else fitted = true;
    }
    if (fitted) return undefined;
    const causes = failures.length > 0 ? failures : branches.map((branch) => run.screen(branch, value));
    if (causes.length === 1) return causes[0];
    const failed = noAlternative(keyword, causes.filter(isPresent));
    run.spend(failed.alternatives.length);
    return failed;
  };
}

/** Spells out the usual exclusions, which have a single keyword. */
function describeNot(excluded: SchemaNode): string {
  if (excluded.checks.length === 1) {
    if (excluded.const !== undefined) return `must not be ${listOf([excluded.const])}`;
    if (excluded.enum) return `must not be any of ${listOf(excluded.enum)}`;
    if (excluded.type) return `must not be of type ${excluded.type.join(" or ")}`;
    if (excluded.pattern) return `must not match the pattern ${listOf([excluded.pattern.source])}`;
    if (excluded.required) return `must lack at least one of the properties ${listOf([...excluded.required])}`;
  }
  return `must not fit the schema at #${excluded.path}`;
}
