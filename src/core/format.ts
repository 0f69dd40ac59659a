import * as v from "valibot";
import { isJsonObject, toPointer } from "../../schemas/json.ts";
import { LIMITS, type Limit, type LimitName, limit, pastLimit } from "../../schemas/limits.ts";
import { didYouMean } from "../lang/nearest.ts";

/** One way in which a value departs from its format. */
export interface FormatError {
  /** A JSON Pointer to the value, made of names that the format knows. */
  readonly path: string;
  /** Words to follow the path, such as "must be a string". They never quote the input. */
  readonly message: string;
  /** The unknown key within `path`, if that is the fault. It is the input's own text: show it only to its author. */
  readonly unknownKey?: string;
  readonly limit?: Limit | undefined;
}

export type FormatResult<T> = { ok: true; value: T } | { ok: false; errors: [FormatError, ...FormatError[]] };

type Issue = v.BaseIssue<unknown>;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "a string",
  number: "a number",
  boolean: "true or false",
  Array: "a list",
  Object: "an object",
};

/** The formats whose keys are their own names, so that a fault in a key is a missing or an unknown field. */
const WITH_FIELDS: readonly string[] = ["object", "loose_object", "strict_object"];

/** Checks a value against a format from `schemas/`. Valibot's own messages quote the input, so none is used. */
export function readFormat<S extends v.GenericSchema>(
  format: S,
  value: unknown,
  errors: "first" | "all" = "first",
): FormatResult<v.InferOutput<S>> {
  const result = v.safeParse(format, value, { abortEarly: errors === "first", abortPipeEarly: true, message });
  if (result.success) return { ok: true, value: result.output };
  const [first, ...others] = result.issues;
  const [head = describe(format, first, []), ...tail] = [first, ...others].flatMap((issue) =>
    flatten(format, issue, []),
  );
  return { ok: false, errors: [head, ...tail] };
}

function message(issue: Issue): string {
  const expected = issue.expected ?? "valid";
  if (WITH_FIELDS.includes(issue.type) && expected !== "Object") return "is required";
  if (issue.type === "picklist") return `must be one of ${expected.replace(/[()"]/g, "").replaceAll(" |", ",")}`;
  return `must be ${TYPE_NAMES[expected] ?? expected}`;
}

/** A union's own message is vague, so where one alternative fits the value's type, its faults are reported instead. */
function flatten(format: v.GenericSchema, issue: Issue, above: readonly v.IssuePathItem[]): FormatError[] {
  const inner = issue.issues?.filter((each) => each.path !== undefined || each.kind === "validation") ?? [];
  if (inner.length === 0) return [describe(format, issue, above)];
  return inner.flatMap((each) => flatten(format, each, [...above, ...(issue.path ?? [])]));
}

function describe(format: v.GenericSchema, issue: Issue, above: readonly v.IssuePathItem[]): FormatError {
  const items = [...above, ...(issue.path ?? [])];
  const keys = items.map((item) => String(item.key));
  if (issue.expected === "never") {
    const unknownKey = keys.pop() ?? "";
    const known = fieldsAt(format, keys);
    const hint =
      didYouMean(unknownKey, known) || (known.length > 0 ? ` Its fields are ${known.join(", ")}.` : " It takes none.");
    return { path: toPointer(keys), message: `has an unknown field.${hint}`, unknownKey };
  }
  // A key of a map is the input's own text until it has passed its check.
  if (items.at(-1)?.origin === "key" && !WITH_FIELDS.includes(issue.type)) {
    return { path: toPointer(keys.slice(0, -1)), message: `has a key that ${issue.message}.` };
  }
  const passed = (Object.keys(LIMITS) as LimitName[]).find((name) => pastLimit(name) === issue.message);
  return { path: toPointer(keys), message: `${issue.message}.`, limit: passed && limit(passed) };
}

/** The fields of the object format that `keys` lead to. */
function fieldsAt(format: unknown, keys: readonly string[]): string[] {
  if (!isJsonObject(format)) return [];
  const { wrapped, getter, options, item, value, entries }: Record<string, unknown> = format;
  if (wrapped) return fieldsAt(wrapped, keys);
  if (typeof getter === "function") return fieldsAt(getter(), keys);
  if (Array.isArray(options)) return options.flatMap((option) => fieldsAt(option, keys));
  const [key, ...rest] = keys;
  if (!isJsonObject(entries)) return fieldsAt(item ?? value, rest);
  return key === undefined ? Object.keys(entries) : fieldsAt(entries[key], rest);
}

/**
 * Throws if part of a stored release has a field or a choice that its format does not know. A later version wrote it,
 * and to ignore it might loosen a decision. Only the shape is checked: limits and other checks are for new documents.
 */
export function expectUnderstood(format: v.GenericSchema, stored: unknown, what: string): void {
  const [unknown] = unknownParts(format, stored, []);
  if (unknown) throw new Error(`${what} was stored with ${toPointer(unknown)}, which this version cannot enforce.`);
}

/** The keys that lead to each part of `stored` that departs from the format's shape. */
function unknownParts(format: unknown, stored: unknown, keys: readonly string[]): (readonly string[])[] {
  if (!isJsonObject(format)) return [];
  const { type, wrapped, getter, options, literal, item, value, entries }: Record<string, unknown> = format;
  if (wrapped) return stored === undefined ? [] : unknownParts(wrapped, stored, keys);
  if (typeof getter === "function") return unknownParts(getter(), stored, keys);
  if (Array.isArray(options)) {
    if (type === "picklist") return options.includes(stored) ? [] : [keys];
    const tried = options.map((option) => unknownParts(option, stored, keys));
    // The alternative that went deepest is the one that was meant.
    return tried.some((parts) => parts.length === 0) ? [] : tried.flat().sort((a, b) => b.length - a.length);
  }
  if (!(item ?? value ?? entries)) {
    const fits = type === "custom" || (type === "literal" ? stored === literal : typeof stored === type);
    return fits ? [] : [keys];
  }
  if (typeof stored !== "object" || stored === null || Array.isArray(stored) !== (type === "array")) return [keys];
  return Object.entries(stored).flatMap(([key, member]) => {
    const inner = isJsonObject(entries) ? Object.hasOwn(entries, key) && entries[key] : (item ?? value);
    if (inner) return unknownParts(inner, member, [...keys, key]);
    return type === "strict_object" ? [[...keys, key]] : [];
  });
}
