import type { Json } from "../../../schemas/json.ts";
import { nearest } from "../nearest.ts";

export type Dialect = "draft-07" | "2020-12";

/** The keywords that are enforced. */
export const ENFORCED: ReadonlySet<string> = new Set([
  ...["type", "enum", "const"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minLength", "maxLength", "pattern"],
  ...["items", "prefixItems", "minItems", "maxItems", "uniqueItems"],
  ...["properties", "patternProperties", "additionalProperties", "propertyNames"],
  ...["required", "minProperties", "maxProperties"],
  ...["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
]);

/** The other keywords that validate. Ignoring one would let through what the schema's author meant to refuse. */
export const UNSUPPORTED: ReadonlySet<string> = new Set([
  ...["additionalItems", "contains", "minContains", "maxContains", "unevaluatedItems"],
  ...["dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"],
  ...["$dynamicRef", "$recursiveRef"],
]);

const ANNOTATIONS: ReadonlySet<string> = new Set([
  ...["title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly"],
  ...["contentEncoding", "contentMediaType", "contentSchema", "definitions"],
]);

/** The dialect that a value of `$schema` names, if it is one of the two. */
export function dialectOf(uri: Json | undefined): Dialect | undefined {
  if (typeof uri !== "string") return undefined;
  const address = uri.replace(/^https?:\/\/|#$/g, "");
  if (address === "json-schema.org/draft-07/schema") return "draft-07";
  return address === "json-schema.org/draft/2020-12/schema" ? "2020-12" : undefined;
}

/** The keyword that an unknown key looks like a misspelling of. Short keys look like too many things. */
export function misspelt(key: string): string | undefined {
  return ANNOTATIONS.has(key) || !/^[a-z_]{5,32}$/i.test(key) ? undefined : nearest(key, ENFORCED);
}
