/** Editable arguments as fields that a person types into, alike in the console and the terminal. */
import type { Change } from "../../../schemas/edits.ts";
import { fromPointer, isJsonObject, type Json, type JsonObject, toPointer } from "../../../schemas/json.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { writeJson } from "../../lang/json/write.ts";
import { visible } from "../visible.ts";
import { changesBetween, liesWithin, memberOf, withChanges } from "./changes.ts";

export interface EditField {
  readonly path: string;
  /** Absent if the call does not have this argument. */
  readonly value: Json | undefined;
  /** What the field starts with. */
  readonly text: string;
  /** A text is typed as it is. Any other value is JSON, and so is a text with characters that a field would hide or change. */
  readonly isJson: boolean;
}

/** A field for each place that the pointers name, with `*` spelled out. None lies within another. */
export function fieldsOf(args: JsonObject, pointers: readonly string[]): EditField[] {
  function find(value: Json | undefined, [step, ...rest]: readonly string[], steps: readonly string[]): EditField[] {
    if (step === undefined) return [fieldAt(toPointer(steps), value)];
    if (typeof value !== "object" || value === null) return [];
    const keys = step === "*" ? Object.keys(value) : isJsonObject(value) || Object.hasOwn(value, step) ? [step] : [];
    return keys.flatMap((key) => find(memberOf(value, key), rest, [...steps, key]));
  }
  const outermost = [...new Set(pointers)].filter(
    (pointer) => !pointers.some((other) => other !== pointer && liesWithin(pointer, other)),
  );
  const found = outermost.flatMap((pointer) => find(args, fromPointer(pointer), []));
  return [...new Map(found.map((field) => [field.path, field])).values()];
}

function fieldAt(path: string, value: Json | undefined): EditField {
  const isPlain = typeof value === "string" && value.split(/[\n\t]/).every((part) => visible(part) === part);
  if (isPlain) return { path, value, text: value, isJson: false };
  return { path, value, text: value === undefined ? "" : visible(writeJson(value)), isJson: true };
}

/** The change that typing makes, if it makes one. An empty field of JSON removes its argument. */
export function readField({ path, value, text, isJson }: EditField, typed: string): Change | Refusal | undefined {
  if (typed === text) return undefined;
  if (!isJson) return { path, value: typed };
  if (typed.trim() === "") return { path };
  const parsed = parseJson(typed);
  if (parsed.ok) return { path, value: parsed.value };
  // Nothing tells what kind of value a new argument takes, so what is not JSON is a text.
  if (value === undefined) return { path, value: typed };
  const kind = typeof value === "number" || typeof value === "bigint" ? "a number, such as 12.5" : "JSON";
  return refusal("invalid_edit", `The argument ${path} must be ${kind}.`, { path: `/arguments${path}` });
}

/** The whole new arguments, unless the changes leave them as they were. */
export function editedWith(args: JsonObject, changes: readonly Change[]): JsonObject | undefined {
  const edited = withChanges(args, changes);
  return changesBetween(args, edited).length > 0 ? edited : undefined;
}
