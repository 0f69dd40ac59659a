import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import type { TypeName } from "../schema/node.ts";
import { itemKind, type Signature } from "./functions.ts";
import { aKind, type Kind, kindOf } from "./values.ts";

/**
 * The shapes that a value may have. An operation is refused only when no shape fits, so a vague type accepts
 * everything. The empty type stands where a fault was already found, and raises no more.
 */
export type Type = readonly Shape[];

type Shape =
  | { readonly kind: "null" | "number" | "timestamp" | "duration" | "ip" | "cidr" }
  | { readonly kind: "bool"; readonly known?: boolean }
  | { readonly kind: "string"; readonly known?: string }
  | { readonly kind: "optional"; content(): Type }
  | { readonly kind: "list"; content(): Type }
  | MapShape;

/** Its parts are worked out on demand, since a schema may be large or refer to itself. */
interface MapShape {
  readonly kind: "map";
  /** The type of an entry whose key is not known. */
  content(): Type;
  /** Nothing if the map cannot have this key. */
  field(name: string): Field | undefined;
  names(): readonly string[];
}

interface Field {
  readonly type: Type;
  readonly presence: "required" | "optional" | "unknown";
}

/** Beyond this many shapes a type is treated as unknown, which bounds the work of checking. */
const MOST_SHAPES = 256;

const PLAIN: { readonly [K in Kind]: Type } = {
  null: [{ kind: "null" }],
  bool: [{ kind: "bool" }],
  number: [{ kind: "number" }],
  string: [{ kind: "string" }],
  list: listOf(() => ANY),
  map: mapOf(() => ANY),
  timestamp: [{ kind: "timestamp" }],
  duration: [{ kind: "duration" }],
  ip: [{ kind: "ip" }],
  cidr: [{ kind: "cidr" }],
  optional: [{ kind: "optional", content: () => ANY }],
};

const ANY: Type = Object.values(PLAIN).flat();

/** Unknown data. It is never a time or an address, which have to be made from it. */
export const ANY_JSON: Type = [
  ...[PLAIN.null, PLAIN.bool, PLAIN.number, PLAIN.string].flat(),
  ...listOf(() => ANY_JSON),
  ...mapOf(() => ANY_JSON),
];

export function typeOf(signature: Signature): Type {
  if (signature === "any") return ANY;
  const item = itemKind(signature);
  return item ? listOf(() => PLAIN[item]) : PLAIN[signature as Kind];
}

export function listOf(item: () => Type): Type {
  return [{ kind: "list", content: item }];
}

export function optionalOf(type: Type): Type {
  return [{ kind: "optional", content: () => type }];
}

/** A map that may have any key. */
export function mapOf(entry: () => Type): Type {
  return [{ kind: "map", content: entry, field: () => ({ type: entry(), presence: "unknown" }), names: () => [] }];
}

/** A map with exactly these keys. */
export function recordOf<T>(entries: Readonly<Record<string, T>>, typeOfEntry: (entry: T) => Type): Type {
  const fields = new Map<string, Field>();
  const field = (name: string) => {
    if (!fields.has(name) && Object.hasOwn(entries, name)) {
      fields.set(name, { type: typeOfEntry(entries[name] as T), presence: "required" });
    }
    return fields.get(name);
  };
  const content = once(() => union(Object.values(entries).map((entry) => vague(typeOfEntry(entry)))));
  return [{ kind: "map", content, field, names: () => Object.keys(entries) }];
}

/** The type of exactly this value. */
export function typeOfValue(value: Json): Type {
  if (typeof value === "string") return [{ kind: "string", known: value }];
  if (isJsonObject(value)) return recordOf(value, typeOfValue);
  if (Array.isArray(value)) return listOf(once(() => union(value.map((item) => vague(typeOfValue(item))))));
  return PLAIN[kindOf(value)];
}

/** A bool, whose value may be known for the tool being checked. */
export function truth(known: boolean | undefined): Type {
  return known === undefined ? PLAIN.bool : [{ kind: "bool", known }];
}

/** The one bool or string that a type allows, if there is only one. */
export function knownValue(type: Type): boolean | string | undefined {
  const [only] = type;
  return only && type.length === 1 && "known" in only ? only.known : undefined;
}

export function union(types: readonly Type[]): Type {
  if (types.length === 1) return types[0] as Type;
  const shapes = new Set<Shape>();
  for (const type of types) for (const shape of type) shapes.add(shape);
  return shapes.size > MOST_SHAPES ? ANY : [...shapes];
}

/** What the lists, maps or optionals among a type's shapes hold. */
export function contentOf(type: Type, kind: "list" | "map" | "optional"): Type {
  return union(type.map((shape) => (shape.kind === kind ? shape.content() : [])));
}

/** Whether some value of the type fits. */
export function mayBe(type: Type, signature: Signature): boolean {
  if (signature === "any" || type.length === 0) return true;
  const item = itemKind(signature);
  if (item) return mayBe(type, "list") && mayBe(contentOf(type, "list"), item);
  return type.some((shape) => shape.kind === signature);
}

/** Whether a value of one type could equal a value of the other. */
export function overlap(a: Type, b: Type): boolean {
  return a.length === 0 || a.some((shape) => mayBe(b, shape.kind));
}

/** A type as a message names it, such as "a string or null". */
export function describe(type: Type): string {
  const kinds = new Set(type.map((shape) => shape.kind));
  return kinds.size >= ANY_JSON.length ? "a JSON value" : [...kinds].map(aKind).join(" or ");
}

/** Forgets which string it is, so that a long list of strings has one shape. */
export function vague(type: Type): Type {
  return typeof knownValue(type) === "string" ? PLAIN.string : type;
}

function once(make: () => Type): () => Type {
  let type: Type | undefined;
  return () => (type ??= make());
}

/** Schemas that all hold of one value, their references and combinators already followed. */
type Branch = readonly JsonObject[];

/** Beyond this many subschemas or branches for one value, its type is treated as unknown. */
const MOST_WORK = 2000;

const JSON_KINDS = ["null", "bool", "number", "string", "list", "map"] as const;
type JsonKind = (typeof JSON_KINDS)[number];

/** The kind of value that each of JSON Schema's types has. */
export const KIND_OF_TYPE: Readonly<Record<TypeName, JsonKind> & Record<string, JsonKind>> = {
  null: "null",
  boolean: "bool",
  integer: "number",
  number: "number",
  string: "string",
  array: "list",
  object: "map",
};

/** Stands for a schema that cannot be followed: it allows every value and every key. */
const UNKNOWN: Branch = [{ additionalProperties: true }];

/**
 * The type of the values that a JSON Schema accepts. It may allow more than the schema, never
 * less. Unless `open`, an object whose schemas list `properties` has no other keys, unless one of them says so.
 */
export function typeOfSchema(schema: Json, open: boolean): Type {
  return new SchemaReader(schema, open).type([schema]);
}

class SchemaReader {
  readonly #root: Json;
  readonly #open: boolean;
  #work = 0;
  #rebased: ReadonlySet<Json> | undefined;

  constructor(root: Json, open: boolean) {
    this.#root = root;
    this.#open = open;
  }

  /** The type of a value that fits all of the schemas. */
  type(schemas: readonly Json[]): Type {
    if (schemas.length === 0) return ANY_JSON;
    this.#work = 0;
    const types: Type[] = [];
    for (const branch of this.#allOf(schemas, [])) {
      for (const kind of kindsOf(branch)) {
        if (kind === "list") types.push(listOf(() => this.#item(branch)));
        else types.push(kind === "map" ? [this.#map(branch)] : typeOf(kind));
      }
    }
    return union(types);
  }

  #allOf(schemas: readonly Json[], above: readonly Json[]): Branch[] {
    let branches: Branch[] = [[]];
    for (const schema of schemas) branches = this.#both(branches, this.#branches(schema, above));
    return branches;
  }

  #both(left: Branch[], right: Branch[]): Branch[] {
    this.#work += left.length * right.length;
    if (this.#work > MOST_WORK) return [UNKNOWN];
    const branches: Branch[] = [];
    for (const a of left) for (const b of right) branches.push([...a, ...b]);
    return branches;
  }

  /** The ways in which a value can fit a schema. `if` and `not` only narrow them, so they are left out. */
  #branches(schema: Json | undefined, above: readonly Json[]): Branch[] {
    if (typeof schema === "boolean") return schema ? [[]] : [];
    if (!isJsonObject(schema) || above.includes(schema) || ++this.#work > MOST_WORK) return [UNKNOWN];
    const { $ref, allOf, anyOf, oneOf } = schema;
    const conditional = schema.if === undefined ? undefined : [schema.then ?? true, schema.else ?? true];
    const dependents = dependentsOf(schema).map((dependent) => [dependent, true]);
    let branches: Branch[] = [schema.$dynamicRef || schema.$recursiveRef ? [schema, ...UNKNOWN] : [schema]];
    if (!($ref || allOf || anyOf || oneOf || conditional || dependents.length > 0)) return branches;

    const path = [...above, schema];
    if (typeof $ref === "string") branches = this.#both(branches, this.#branches(this.#follow(schema, $ref), path));
    if (Array.isArray(allOf)) branches = this.#both(branches, this.#allOf(allOf, path));
    for (const options of [anyOf, oneOf, conditional, ...dependents]) {
      if (!Array.isArray(options)) continue;
      const either = options.flatMap((option) => this.#branches(option, path));
      branches = this.#both(branches, either);
    }
    return branches;
  }

  /** Follows a pointer from the document's root. Under a nested `$id`, `#` means something else. */
  #follow(from: JsonObject, reference: string): Json | undefined {
    this.#rebased ??= underNestedIds(this.#root);
    if (this.#rebased.has(from)) return undefined;
    if (reference !== "#" && !reference.startsWith("#/")) return undefined;
    try {
      return fromPointer(decodeURIComponent(reference.slice(1))).reduce(member, this.#root);
    } catch {
      return undefined;
    }
  }

  #item(branch: Branch): Type {
    const isTuple = ({ items, prefixItems }: JsonObject) => Array.isArray(items) || prefixItems !== undefined;
    return branch.some(isTuple) ? ANY_JSON : this.type(branch.flatMap(({ items }) => items ?? []));
  }

  #map(branch: Branch): MapShape {
    const names = () => branch.flatMap((schema) => [...keys(schema.properties), ...required(schema)]);
    const field = (name: string) => this.#field(branch, name);
    const content = () => union([...names().map((name) => field(name)?.type ?? []), this.#others(branch) ?? []]);
    return { kind: "map", names, field, content };
  }

  #field(branch: Branch, name: string): Field | undefined {
    const declared = branch.map(({ properties }) => member(properties, name)).filter((each) => each !== undefined);
    const isRequired = branch.some((schema) => required(schema).includes(name));
    if (declared.includes(false)) return undefined;
    if (declared.length > 0) return { type: this.type(declared), presence: isRequired ? "required" : "optional" };
    const others = this.#others(branch);
    if (isRequired) return { type: others ?? ANY_JSON, presence: "required" };
    return others && { type: others, presence: "unknown" };
  }

  /** The type under the keys that `properties` does not name, or nothing if there are no such keys. */
  #others(branch: Branch): Type | undefined {
    if (branch.some(({ patternProperties }) => keys(patternProperties).length > 0)) return ANY_JSON;
    const additional = branch.map((schema) => schema.additionalProperties).filter((each) => each !== undefined);
    if (additional.includes(false)) return undefined;
    const isOpen = this.#open || branch.some(({ unevaluatedProperties }) => unevaluatedProperties);
    const closed = !isOpen && additional.length === 0 && branch.some(({ properties }) => properties);
    return closed ? undefined : this.type(additional);
  }
}

/** The schemas that hold only while some property is present. */
function dependentsOf({ dependencies, dependentRequired, dependentSchemas }: JsonObject): Json[] {
  return [dependencies, dependentRequired, dependentSchemas]
    .flatMap((byName) => (isJsonObject(byName) ? Object.values(byName) : []))
    .map((dependent) => (Array.isArray(dependent) ? { required: dependent } : dependent));
}

/** Every object and array at or under a nested `$id`, or draft-04's `id`. */
function underNestedIds(root: Json): Set<Json> {
  const found = new Set<Json>();
  const visit = (value: Json, isUnder: boolean) => {
    if (typeof value !== "object" || value === null) return;
    const ids = isJsonObject(value) && value !== root ? [value.$id, value.id] : [];
    const isRebased = isUnder || ids.some((id) => typeof id === "string" && !id.startsWith("#"));
    if (isRebased) found.add(value);
    for (const each of Object.values(value)) visit(each, isRebased);
  };
  visit(root, false);
  return found;
}

function kindsOf(branch: Branch): readonly Kind[] {
  let kinds: readonly Kind[] = JSON_KINDS;
  for (const { type, enum: options, const: only } of branch) {
    if (typeof type === "string") kinds = kinds.filter((kind) => kind === KIND_OF_TYPE[type]);
    if (Array.isArray(type)) kinds = kinds.filter((kind) => type.some((name) => kind === KIND_OF_TYPE[name]));
    if (Array.isArray(options)) kinds = kinds.filter((kind) => options.some((option) => kind === kindOf(option)));
    if (only !== undefined) kinds = kinds.filter((kind) => kind === kindOf(only));
  }
  return kinds;
}

function required(schema: JsonObject): readonly string[] {
  return Array.isArray(schema.required) ? schema.required : [];
}

function keys(value: Json | undefined): string[] {
  return isJsonObject(value) ? Object.keys(value) : [];
}

function member(value: Json | undefined, key: string): Json | undefined {
  if (Array.isArray(value)) return value[Number(key)];
  return isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}
