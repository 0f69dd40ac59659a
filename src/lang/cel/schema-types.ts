import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { ANY_JSON, type Field, listOf, type MapShape, type Type, typeOf, union } from "./types.ts";
import { type Kind, kindOf } from "./values.ts";

/** Schemas that all hold of one value, their references and combinators already followed. */
type Branch = readonly JsonObject[];

/** Beyond this many subschemas or branches for one value, its type is treated as unknown. */
const MOST_WORK = 2000;

const JSON_KINDS = ["null", "bool", "number", "string", "list", "map"] as const;
const KIND_OF_TYPE: Readonly<Record<string, Kind>> = {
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
 * The type of the values that a JSON Schema (draft-07 or 2020-12) accepts. It may allow more than the schema, never
 * less. Unless `open`, an object whose schemas list `properties` has no other keys, unless one of them says so.
 */
export function typeOfSchema(schema: Json, open: boolean): Type {
  return new SchemaReader(schema, open).type([schema]);
}

class SchemaReader {
  readonly #root: Json;
  readonly #open: boolean;
  #work = 0;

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
    let branches: Branch[] = [[schema]];
    if (!($ref || allOf || anyOf || oneOf || conditional)) return branches;

    const path = [...above, schema];
    if (typeof $ref === "string") branches = this.#both(branches, this.#branches(this.#follow($ref), path));
    if (Array.isArray(allOf)) branches = this.#both(branches, this.#allOf(allOf, path));
    for (const options of [anyOf, oneOf, conditional]) {
      if (!Array.isArray(options)) continue;
      const either = options.flatMap((option) => this.#branches(option, path));
      branches = this.#both(branches, either);
    }
    return branches;
  }

  #follow(reference: string): Json | undefined {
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
    const closed = !this.#open && additional.length === 0 && branch.some(({ properties }) => properties);
    return closed ? undefined : this.type(additional);
  }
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
