/** Between JSON and Python's values, as Monty presents them. */
import { JSON_LIMITS, type Json } from "../../../../schemas/json.ts";
import { pastLimit } from "../../../../schemas/limits.ts";
import { fits64Bits } from "../../../lang/json/write.ts";

/** What Monty puts where a value holds itself. */
const CYCLES = ["[...]", "{...}", "(...)"];

/** Objects become maps, since Monty takes an object with the key `__monty_type__` for one of its own types. */
export function toPython(json: Json): unknown {
  if (Array.isArray(json)) return json.map(toPython);
  if (typeof json !== "object" || json === null) return json;
  return new Map(Object.entries(json).map(([key, value]) => [key, toPython(value)]));
}

/**
 * What a tool is sent must be what the code meant, so nothing is approximated.
 *
 * @throws TypeError for what JSON cannot hold.
 */
export function toArgument(value: unknown): Json {
  return toJson(value, 0, (what) => {
    throw new TypeError(`The arguments must be JSON values, and one holds ${what}.`);
  });
}

/** A result is only read, so what JSON cannot hold is given as the nearest thing that it can. */
export function toResult(value: unknown): Json {
  return toJson(value, 0, (_, nearest) => nearest(), String);
}

type Inexact = (what: string, nearest: () => Json) => Json;

function toJson(value: unknown, depth: number, inexact: Inexact, integer = (big: bigint): Json => big): Json {
  if (depth > JSON_LIMITS.json_depth) throw new TypeError(`The value's nesting ${pastLimit("json_depth")}.`);
  const inner = (each: unknown) => toJson(each, depth + 1, inexact, integer);

  if (value === null || value === undefined) return null;
  if (typeof value === "boolean") return value;
  if (typeof value === "string") return CYCLES.includes(value) ? inexact("itself", () => value) : value;
  if (typeof value === "number") return Number.isFinite(value) ? value : inexact("inf or nan", () => String(value));
  if (typeof value === "bigint") {
    if (Number.isSafeInteger(Number(value))) return Number(value);
    return fits64Bits(value) ? integer(value) : inexact("an integer past 64 bits", () => String(value));
  }
  if (Array.isArray(value)) return value.map(inner);
  if (value instanceof Set) return inexact("a set", () => Array.from(value, inner));
  if (value instanceof Uint8Array) return inexact("bytes", () => Array.from(value));
  if (value instanceof Map) {
    const keyOf = (key: unknown) =>
      typeof key === "string" ? key : inexact("a key that is not a string", () => JSON.stringify(inner(key)));
    return Object.fromEntries(Array.from(value, ([key, each]) => [keyOf(key), inner(each)]));
  }
  const { __monty_type__: type, ...fields } = value as Record<string, unknown>;
  return inexact(`a value of the type ${type}`, () => inner(new Map(Object.entries({ type, ...fields }))));
}
