import type { Json } from "../../../schemas/json.ts";
import type { Limit } from "../../../schemas/limits.ts";
import type { Pattern } from "./pattern.ts";
import type { Check } from "./run.ts";

export const TYPE_NAMES = ["null", "boolean", "integer", "number", "string", "array", "object"] as const;
export type TypeName = (typeof TYPE_NAMES)[number];

/** Something wrong or doubtful in a schema. */
export interface SchemaIssue {
  /** A JSON Pointer into the schema, at the keyword. */
  path: string;
  keyword: string;
  message: string;
  limit?: Limit | undefined;
}

/** One subschema, with its keywords read and found well formed. `$ref` makes the nodes a graph, which may have cycles. */
export interface SchemaNode {
  /** A JSON Pointer to the subschema. */
  readonly path: string;
  /** The closures that enforce the keywords, in order. They are made once the whole document has been read. */
  checks: readonly Check[];
  /** A few cheap checks that the full ones imply. A union uses them to tell which branch a value is meant for. */
  screens: readonly Check[];
  /** Set for the schema `false`. */
  never?: true;

  type?: readonly TypeName[];
  enum?: readonly Json[];
  const?: Json;

  minimum?: number | bigint;
  maximum?: number | bigint;
  exclusiveMinimum?: number | bigint;
  exclusiveMaximum?: number | bigint;
  multipleOf?: number | bigint;

  minLength?: number;
  maxLength?: number;
  pattern?: Pattern;

  /** Also holds draft-07's array form of `items`. */
  prefixItems?: readonly SchemaNode[];
  items?: SchemaNode;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;

  properties?: ReadonlyMap<string, SchemaNode>;
  patternProperties?: ReadonlyMap<Pattern, SchemaNode>;
  additionalProperties?: SchemaNode;
  propertyNames?: SchemaNode;
  required?: ReadonlySet<string>;
  minProperties?: number;
  maxProperties?: number;

  ref?: SchemaNode;
  allOf?: readonly SchemaNode[];
  anyOf?: readonly SchemaNode[];
  oneOf?: readonly SchemaNode[];
  not?: SchemaNode;
  if?: SchemaNode;
  /** `then`, under a name that does not make the node look like a promise. */
  whenTrue?: SchemaNode;
  whenFalse?: SchemaNode;
}

/** The subschemas that look at the same value as `node`. */
export function inPlace(node: SchemaNode): SchemaNode[] {
  const conditional = node.if && [node.if, node.whenTrue, node.whenFalse];
  return [node.ref, node.allOf, node.anyOf, node.oneOf, node.not, conditional].flat().filter(isPresent);
}

/** The subschemas that look at an item, a member or a key of the value. */
export function inside(node: SchemaNode): SchemaNode[] {
  return [
    ...(node.prefixItems ?? []),
    ...(node.properties?.values() ?? []),
    ...(node.patternProperties?.values() ?? []),
    ...[node.items, node.additionalProperties, node.propertyNames].filter(isPresent),
  ];
}

export function isPresent<T>(value: T | undefined): value is T {
  return value !== undefined;
}
