import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { addMember } from "../../lang/json/parse.ts";

const MASK = "[secret]";

/** A copy of the arguments in which each value that a pointer names is replaced. `*` names every key or index. */
export function maskSecrets(value: JsonObject, pointers: readonly string[]): JsonObject {
  return pointers.reduce<Json>((masked, pointer) => mask(masked, fromPointer(pointer)), value) as JsonObject;
}

function mask(value: Json, [step, ...rest]: readonly string[]): Json {
  if (step === undefined) return MASK;
  const within = (member: Json, key: string | number) =>
    step === "*" || step === String(key) ? mask(member, rest) : member;
  if (Array.isArray(value)) return value.map(within);
  if (!isJsonObject(value) || (step !== "*" && !Object.hasOwn(value, step))) return value;
  const copy = {};
  for (const [key, member] of Object.entries(value)) addMember(copy, key, within(member, key));
  return copy;
}
