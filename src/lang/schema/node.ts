import type { Json } from "../../../schemas/json.ts";
import { LIMITS, type Limit, STORED_LIMITS } from "../../../schemas/limits.ts";
import type { Failure } from "./failure.ts";
import type { Pattern } from "./pattern.ts";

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

/** Enforces one keyword, or a few that work together. A check ignores values of a type that it is not about. */
export type Check = (value: Json, run: Run) => Failure | undefined;

/** Keeps a validation within the call stack, and leaves room for eight subschemas at each level of the deepest value. */
const MAX_NESTING = 8 * (STORED_LIMITS.json_depth + 1);

/** Reading a character costs much less than visiting a value. */
const CHARACTERS_PER_STEP = 8;

/** Ends a validation. It is thrown, where a failure is returned, so that `not` cannot turn it into a success. */
export class OutOfSteps extends Error {}

/** One validation, and the work that it may still do. */
export class Run {
  private steps: number = LIMITS.schema_steps;
  private nesting = 0;

  /** The first reason that `value` does not fit `node`, as plain JSON Schema has it. */
  check(node: SchemaNode, value: Json): Failure | undefined {
    if (++this.nesting > MAX_NESTING) throw new OutOfSteps();
    const failed = this.first(node.checks, value);
    this.nesting--;
    return failed;
  }

  fits(node: SchemaNode, value: Json): boolean {
    return this.check(node, value) === undefined;
  }

  /** A reason that `value` cannot fit `node`, if one is plain at a glance. */
  screen(node: SchemaNode, value: Json): Failure | undefined {
    return this.first(node.screens, value) ?? (node.ref && this.screen(node.ref, value));
  }

  /** Pays for the worst case first, since a match cannot be interrupted. */
  matches(pattern: Pattern, text: string): boolean {
    this.spendOnText(pattern.cost(text.length));
    return pattern.test(text);
  }

  spend(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new OutOfSteps();
  }

  spendOnText(characters: number): void {
    this.spend(Math.ceil(characters / CHARACTERS_PER_STEP));
  }

  private first(checks: readonly Check[], value: Json): Failure | undefined {
    this.spend(1);
    for (const check of checks) {
      const failed = check(value, this);
      if (failed) return failed;
    }
    return undefined;
  }
}
