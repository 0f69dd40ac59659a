/** The arguments that a definition names by pointer, in which `*` is every key or index. */

import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { addMember } from "../../lang/json/parse.ts";

/** What is shown in place of a secret. */
export const MASK = "[secret]";

/** The arguments for an approver, without the values of secret ones. */
export function maskSecrets(value: JsonObject, pointers: readonly string[]): JsonObject {
  return replaceAll(value, pointers, MASK);
}

/** The arguments for rules and for matching, without the incidental ones. An item of a list becomes null. */
export function withoutIncidental(value: JsonObject, pointers: readonly string[]): JsonObject {
  return replaceAll(value, pointers, undefined);
}

function replaceAll(value: JsonObject, pointers: readonly string[], by: Json | undefined): JsonObject {
  if (pointers.length === 0) return value;
  return pointers.reduce<Json>((rest, pointer) => replace(rest, fromPointer(pointer), by) ?? {}, value) as JsonObject;
}

function replace(value: Json, [step, ...rest]: readonly string[], by: Json | undefined): Json | undefined {
  if (step === undefined) return by;
  const within = (member: Json, key: string | number) =>
    step === "*" || step === String(key) ? replace(member, rest, by) : member;
  if (Array.isArray(value)) return value.map((item, index) => within(item, index) ?? null);
  if (!isJsonObject(value) || (step !== "*" && !Object.hasOwn(value, step))) return value;
  const copy = {};
  for (const [key, member] of Object.entries(value)) {
    const kept = within(member, key);
    if (kept !== undefined) addMember(copy, key, kept);
  }
  return copy;
}
