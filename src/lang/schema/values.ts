import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { canonicalJson } from "../json/write.ts";
import { failure, listOf, wrongSize } from "./failure.ts";
import type { SchemaNode, TypeName } from "./node.ts";
import { isNumeric } from "./numbers.ts";
import type { Check, Run } from "./run.ts";

const TYPES: Record<TypeName, { noun: string; includes: (value: Json) => boolean }> = {
  null: { noun: "null", includes: (value) => value === null },
  boolean: { noun: "a boolean", includes: (value) => typeof value === "boolean" },
  integer: { noun: "an integer", includes: (value) => Number.isInteger(value) || typeof value === "bigint" },
  number: { noun: "a number", includes: isNumeric },
  string: { noun: "a string", includes: (value) => typeof value === "string" },
  array: { noun: "an array", includes: Array.isArray },
  object: { noun: "an object", includes: isJsonObject },
};

/** The checks that hold for a value of any type: `false`, `const`, `enum` and `type`. */
export function* valueChecks(node: SchemaNode): Iterable<Check> {
  if (node.never) {
    const failed = failure("false", () => "is not allowed");
    yield () => failed;
  }
  // These come before `type` because their message says more.
  if (node.const !== undefined) yield membershipCheck("const", [node.const]);
  if (node.enum) yield membershipCheck("enum", node.enum);
  if (node.type) yield typeCheck(node.type);
}

function typeCheck(names: readonly TypeName[]): Check {
  const types = names.map((name) => TYPES[name]);
  const failed = failure("type", () => `must be ${types.map(({ noun }) => noun).join(" or ")}`);
  return (value) => (types.some(({ includes }) => includes(value)) ? undefined : failed);
}

function membershipCheck(keyword: string, allowed: readonly Json[]): Check {
  const failed = failure(keyword, () => {
    if (allowed.length === 0) return "is not allowed";
    return `must be ${allowed.length > 1 ? "one of " : ""}${listOf(allowed)}`;
  });
  const strings = new Set(allowed.filter((value) => typeof value === "string"));
  const others = new Set(allowed.filter((value) => typeof value !== "string").map(canonicalJson));
  const hasContainers = allowed.some(isContainer);
  return (value, run) => {
    if (typeof value === "string") {
      if (!strings.has(value)) return failed;
      run.spendOnText(value.length);
      return undefined;
    }
    if (isContainer(value) && !hasContainers) return failed;
    return others.has(identity(value, run)) ? undefined : failed;
  };
}

/** A text that two values share exactly when JSON Schema calls them equal. */
export function identity(value: Json, run: Run): string {
  const text = canonicalJson(value);
  // A container may hold a value for every two characters, where a long string is one value.
  if (isContainer(value)) run.spend(text.length >> 1);
  else run.spendOnText(text.length);
  return text;
}

export function isContainer(value: Json): boolean {
  return typeof value === "object" && value !== null;
}

export function* stringChecks({ minLength, maxLength, pattern }: SchemaNode): Iterable<Check> {
  if (minLength !== undefined) {
    const failed = wrongSize("min", "Length", minLength);
    yield (value, run) => (typeof value === "string" && !isLonger(value, minLength - 1, run) ? failed : undefined);
  }
  if (maxLength !== undefined) {
    const failed = wrongSize("max", "Length", maxLength);
    yield (value, run) => (typeof value === "string" && isLonger(value, maxLength, run) ? failed : undefined);
  }
  if (pattern) {
    const failed = failure("pattern", () => `must match the pattern ${listOf([pattern.source])}`);
    yield (value, run) => (typeof value === "string" && !run.matches(pattern, value) ? failed : undefined);
  }
}

/** Whether a string has more than `count` code points. Each is one or two code units, which settles most cases. */
function isLonger(text: string, count: number, run: Run): boolean {
  if (text.length <= count) return false;
  if (text.length > 2 * count) return true;
  run.spendOnText(text.length);
  let codePoints = 0;
  for (const _ of text) codePoints++;
  return codePoints > count;
}
