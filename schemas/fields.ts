/** What the formats are built with: described and bounded fields, lists and pages. */
import * as v from "valibot";
import { LIMITS, type LimitName, pastLimit } from "./limits.ts";

/** Attaches the text that OpenAPI and editors show for a field. */
export function described<const S extends v.GenericSchema>(schema: S, text: string) {
  return v.pipe(schema, v.description(text));
}

/** An optional field with its description. */
export function optional<const S extends v.GenericSchema>(schema: S, text: string) {
  return v.optional(described(schema, text));
}

/** A bounded list. Its check stops at the first faulty item, so a long list cannot yield a longer list of faults. */
export function list<const S extends v.GenericSchema>(item: S, limit: LimitName = "list_items") {
  return longList(item, limit, { abortEarly: true });
}

/** A bounded list in which the faults of every item are reported. */
export function longList<const S extends v.GenericSchema>(
  item: S,
  limit: LimitName,
  config: { abortEarly?: true } = {},
) {
  return v.pipe(v.config(v.array(item), config), v.maxLength(LIMITS[limit], pastLimit(limit)));
}

export function nonEmptyList<const S extends v.GenericSchema>(item: S, limit: LimitName = "list_items") {
  return v.pipe(list(item, limit), v.minLength(1, "must not be empty"));
}

export function text(limit: LimitName) {
  return v.pipe(v.string(), v.minLength(1, "must not be empty"), v.maxLength(LIMITS[limit], pastLimit(limit)));
}

export function matching(form: RegExp, message: string) {
  return v.pipe(v.string(), v.regex(form, message));
}

/** A check of a whole object, whose fault is reported at one field. */
export function fieldCheck<T extends Record<string, unknown>>(
  field: keyof T,
  message: string,
  holds: (object: T) => boolean,
) {
  return v.forward<T, v.CheckIssue<T>, never>(v.check(holds, message), [field] as never);
}

/** `"*"` for everything, or a list. An empty list means nothing. */
export function allOr<const S extends v.GenericSchema>(items: S) {
  return v.union([v.literal("*"), items], 'must be "*" or a list');
}

export function page<const S extends v.GenericSchema>(item: S) {
  return v.strictObject({
    items: v.array(item),
    cursor: optional(v.string(), "Present while more may follow. Send it back as `cursor`."),
  });
}

/** A number in a query string. */
export function queryNumber(limit: LimitName, least: number) {
  return v.pipe(
    v.string(),
    v.regex(/^\d{1,9}$/, "must be a whole number"),
    v.transform(Number),
    v.minValue(least, `must be at least ${least}`),
    v.maxValue(LIMITS[limit], pastLimit(limit)),
  );
}
