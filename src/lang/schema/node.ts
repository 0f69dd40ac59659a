/** A schema as the validator holds it: its nodes, a run over them, and the failures that a run finds. */
import { type Json, toPointer } from "../../../schemas/json.ts";
import { LIMITS, type Limit, STORED_LIMITS } from "../../../schemas/limits.ts";
import { writeJson } from "../json/write.ts";
import type { Pattern } from "./pattern.ts";

export const TYPE_NAMES = ["null", "boolean", "integer", "number", "string", "array", "object"] as const;
export type TypeName = (typeof TYPE_NAMES)[number];

/** Beside `additionalProperties`, the keywords through which a schema may admit keys that its `properties` do not list. */
export const WIDENING = [
  ...["$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "then", "else"],
  ...["patternProperties", "unevaluatedProperties", "dependencies", "dependentRequired", "dependentSchemas"],
];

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

  /** Also holds the array form of `items`, from before 2020-12. */
  prefixItems?: readonly SchemaNode[];
  /** Also holds `additionalItems`. */
  items?: SchemaNode;
  unevaluatedItems?: SchemaNode;
  contains?: SchemaNode;
  /** Whether `unevaluatedItems` passes over the items that fit `contains`, as it does since 2020-12. */
  containsEvaluates?: boolean;
  minContains?: number;
  maxContains?: number;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;

  properties?: ReadonlyMap<string, SchemaNode>;
  patternProperties?: ReadonlyMap<Pattern, SchemaNode>;
  additionalProperties?: SchemaNode;
  unevaluatedProperties?: SchemaNode;
  /** `dependencies`, `dependentRequired` and `dependentSchemas`: what an object must fit if it has that property. */
  dependents?: readonly (readonly [string, SchemaNode])[];
  propertyNames?: SchemaNode;
  required?: ReadonlySet<string>;
  minProperties?: number;
  maxProperties?: number;

  ref?: SchemaNode;
  /** Also holds the targets of `$dynamicRef` and `$recursiveRef`. */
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
  const dependents = node.dependents?.map(([, schema]) => schema);
  return [node.ref, node.allOf, node.anyOf, node.oneOf, node.not, conditional, dependents].flat().filter(isPresent);
}

/** The subschemas that look at an item, a member or a key of the value. */
export function inside(node: SchemaNode): SchemaNode[] {
  return [
    ...(node.prefixItems ?? []),
    ...(node.properties?.values() ?? []),
    ...(node.patternProperties?.values() ?? []),
    ...[node.items, node.unevaluatedItems, node.contains].filter(isPresent),
    ...[node.additionalProperties, node.unevaluatedProperties, node.propertyNames].filter(isPresent),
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

/** Characters times elements. The usual patterns for base64 must be affordable on the largest request. */
const MATCHES_PER_STEP = 24;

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
    this.spend(Math.ceil(pattern.cost(text.length) / MATCHES_PER_STEP));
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

const MAX_MESSAGE_LENGTH = 600;
const MAX_LIST_LENGTH = 400;
const MAX_VALUE_LENGTH = 120;
const MAX_ALTERNATIVES = 12;

/** The step in a path for a key that the schema does not name. The key itself is input, so it is never shown. */
export const UNNAMED_KEY = "*";

/** Why a value does not fit a subschema. It is made from the schema and array indexes alone. */
export interface Failure {
  readonly keyword: string;
  /** A JSON Pointer from that value down to the part at fault. */
  readonly path: string;
  /** What the schema wants, such as "must be a string". Deferred, since most failures only rule out a branch. */
  readonly wants: () => string;
  /** For a union, why its branches failed. These have no alternatives of their own, which bounds the memory held. */
  readonly alternatives?: readonly Failure[];
}

export function failure(keyword: string, wants: () => string): Failure {
  return { keyword, path: "", wants };
}

/** The failure of an item or a member, as its container sees it. */
export function within(step: string | number, cause: Failure): Failure {
  return { ...cause, path: toPointer([step]) + cause.path };
}

/** The failure of a union, from those of its branches. */
export function noAlternative(keyword: string, causes: readonly Failure[]): Required<Failure> {
  const alternatives: Failure[] = [];
  for (const cause of causes) {
    const leaves = cause.alternatives?.map((leaf) => ({ ...leaf, path: cause.path + leaf.path })) ?? [cause];
    if (alternatives.push(...leaves) > MAX_ALTERNATIVES) break;
  }
  return { keyword, path: "", wants: () => describeAlternatives(alternatives), alternatives };
}

function describeAlternatives(alternatives: readonly Failure[]): string {
  const phrases = alternatives.slice(0, MAX_ALTERNATIVES).map(({ path, wants }) => `${path || "it"} ${wants()}`);
  const rest = alternatives.length > MAX_ALTERNATIVES ? "; or others" : "";
  return `fits no alternative: ${[...new Set(phrases)].join("; or ")}${rest}`;
}

/** The failure of a key that an object may not have. */
export function unknownKey(
  allowed: () => { names: Iterable<string>; patterns: Iterable<{ source: string }> },
): Failure {
  const wants = () => {
    const { names, patterns } = allowed();
    const sources = Array.from(patterns, ({ source }) => source);
    const lists = [listOf([...new Set(names)]), sources.length > 0 ? `names that match ${listOf(sources)}` : ""];
    return `is not an allowed property (allowed: ${lists.filter(Boolean).join(", and ") || "none"})`;
  };
  return within(UNNAMED_KEY, failure("additionalProperties", wants));
}

/** The failure as the end of a sentence, of bounded length. */
export function predicate({ wants }: Failure): string {
  return `${clip(wants(), MAX_MESSAGE_LENGTH - 1)}.`;
}

/** Lists values from the schema, and counts those that there is no room for. */
export function listOf(values: readonly Json[]): string {
  let list = "";
  for (const [index, value] of values.entries()) {
    if (list.length > MAX_LIST_LENGTH) return `${list} and ${values.length - index} more`;
    list += (list && ", ") + clip(writeJson(value), MAX_VALUE_LENGTH);
  }
  return list;
}

function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}
