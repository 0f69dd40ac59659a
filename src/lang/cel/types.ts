import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { itemKind, type Signature } from "./functions.ts";
import { aKind, type Kind, kindOf } from "./values.ts";

/**
 * The shapes that a value may have. An operation is refused only when no shape fits, so a vague type accepts
 * everything. The empty type stands where a fault was already found, and raises no more.
 */
export type Type = readonly Shape[];

export type Shape =
  | { readonly kind: "null" | "number" | "timestamp" | "duration" }
  | { readonly kind: "bool"; readonly known?: boolean }
  | { readonly kind: "string"; readonly known?: string }
  | { readonly kind: "optional"; content(): Type }
  | { readonly kind: "list"; content(): Type }
  | MapShape;

/** Its parts are worked out on demand, since a schema may be large or refer to itself. */
export interface MapShape {
  readonly kind: "map";
  /** The type of an entry whose key is not known. */
  content(): Type;
  /** Nothing if the map cannot have this key. */
  field(name: string): Field | undefined;
  names(): readonly string[];
}

export interface Field {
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
  optional: [{ kind: "optional", content: () => ANY }],
};

const ANY: Type = Object.values(PLAIN).flat();

/** Unknown data. It is never a timestamp or a duration, which have to be made from it. */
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
