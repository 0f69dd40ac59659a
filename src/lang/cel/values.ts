import type { Json } from "../../../schemas/json.ts";
import { STORED_LIMITS } from "../../../schemas/limits.ts";
import { Fault, type Meter, overLimit } from "./meter.ts";
import { Cidr, Ip } from "./network.ts";
import type { Numeric } from "./numbers.ts";
import { compare } from "./strings.ts";
import { Duration, Timestamp } from "./time.ts";

/** What `x.?f` and `x[?k]` give: a value, or none. */
export class Optional {
  readonly value: Value | undefined;

  constructor(value: Value | undefined) {
    this.value = value;
  }
}

/** The values of each kind. JSON is used as it arrives, so that no argument is copied or converted. */
export interface Kinds {
  null: null;
  bool: boolean;
  number: Numeric;
  string: string;
  list: readonly Value[];
  map: { readonly [key: string]: Value };
  timestamp: Timestamp;
  duration: Duration;
  ip: Ip;
  cidr: Cidr;
  optional: Optional;
}

export type Kind = keyof Kinds;
export type Value = Json | readonly Value[] | { readonly [key: string]: Value } | Parsed | Optional;

/** The values that JSON holds as strings. */
type Parsed = Timestamp | Duration | Ip | Cidr;

export function kindOf(value: Value): Kind {
  if (typeof value === "string") return "string";
  if (typeof value === "number" || typeof value === "bigint") return "number";
  if (typeof value === "boolean") return "bool";
  if (value === null) return "null";
  if (Array.isArray(value)) return "list";
  if (value instanceof Timestamp) return "timestamp";
  if (value instanceof Duration) return "duration";
  if (value instanceof Ip) return "ip";
  if (value instanceof Cidr) return "cidr";
  return value instanceof Optional ? "optional" : "map";
}

export function is<K extends Kind>(kind: K, value: Value): value is Kinds[K] {
  return kindOf(value) === kind;
}

/** A kind as a message names it. */
export function aKind(kind: Kind): string {
  return kind === "null" ? kind : `${kind === "optional" || kind === "ip" ? "an" : "a"} ${kind}`;
}

/** A map's own entry or a list's item, if it is there. */
export function lookUp(container: Value, key: Value): Value | undefined {
  if (typeof key === "string" && is("map", container)) {
    return Object.hasOwn(container, key) ? container[key] : undefined;
  }
  if (is("list", container) && is("number", key)) return container[Number(key)];
  if (container === null) return undefined;
  throw new Fault("wrong_type", `looks up ${aKind(kindOf(key))} in ${aKind(kindOf(container))}`);
}

/** A map's keys, sorted: arguments that differ only in the order of their keys are the same request. */
export function keysOf(map: Kinds["map"], meter: Meter): string[] {
  const keys = Object.keys(map);
  for (const key of keys) meter.scan(128 + key.length);
  return keys.sort(compare);
}

/** Deep equality. Numbers are equal by value, and values of different kinds are unequal. */
export function equals(a: Value, b: Value | undefined, meter: Meter): boolean {
  meter.spend(1);
  if (typeof a === "string" && typeof b === "string" && a.length === b.length) meter.scan(a.length);
  if (a === b) return true;
  if (b === undefined || typeof a === "string") return false;
  if (is("number", a)) return is("number", b) && a <= b && a >= b;
  if (is("list", a)) return is("list", b) && a.length === b.length && a.every((item, i) => equals(item, b[i], meter));
  if (is("map", a) && is("map", b)) {
    const keys = keysOf(b, meter);
    return keys.length === keysOf(a, meter).length && keys.every((key) => sameEntry(a, b, key, meter));
  }
  if (a instanceof Optional && b instanceof Optional) {
    return a.value === undefined ? b.value === undefined : equals(a.value, b.value, meter);
  }
  if (a instanceof Ip) return b instanceof Ip && a.family === b.family && a.bits === b.bits;
  if (a instanceof Cidr) return b instanceof Cidr && a.prefixLength === b.prefixLength && equals(a.ip, b.ip, meter);
  if (a instanceof Timestamp) return b instanceof Timestamp && a.nanoseconds === b.nanoseconds;
  return a instanceof Duration && b instanceof Duration && a.nanoseconds === b.nanoseconds;
}

function sameEntry(a: Kinds["map"], b: Kinds["map"], key: string, meter: Meter): boolean {
  const entry = lookUp(a, key);
  return entry !== undefined && equals(entry, b[key], meter);
}

/** A result as JSON. It is paid for at its written size, which sharing can make far larger than its size in memory. */
export function toJson(value: Value, meter: Meter, depth = 0): Json {
  meter.spend(1);
  if (typeof value === "string") meter.scan(value.length);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Optional) throw new Fault("wrong_type", "gives an optional, which needs orValue()");
  if (value instanceof Timestamp || value instanceof Duration || value instanceof Ip || value instanceof Cidr) {
    meter.spend(20);
    return value.toString();
  }
  if (depth >= STORED_LIMITS.json_depth) overLimit("too_costly", "json_depth", "gives a value");
  if (is("list", value)) return value.map((item) => toJson(item, meter, depth + 1));
  return Object.fromEntries(keysOf(value, meter).map((key) => [key, toJson(value[key] ?? null, meter, depth + 1)]));
}
