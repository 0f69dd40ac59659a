import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { limit, pastLimit, STORED_LIMITS } from "../../../schemas/limits.ts";
import { nearest } from "../nearest.ts";
import { type SchemaIssue, type SchemaNode, TYPE_NAMES, type TypeName } from "./node.ts";
import { compilePattern, type Pattern, UnsupportedPattern } from "./pattern.ts";
import { below, resolve, type SchemaLocation } from "./references.ts";
import { isNumeric } from "./values.ts";

type Dialect = "draft-07" | "2020-12";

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
function dialectOf(uri: Json | undefined): Dialect | undefined {
  if (typeof uri !== "string") return undefined;
  const address = uri.replace(/^https?:\/\/|#$/g, "");
  if (address === "json-schema.org/draft-07/schema") return "draft-07";
  return address === "json-schema.org/draft/2020-12/schema" ? "2020-12" : undefined;
}

/** The keyword that an unknown key looks like a misspelling of. Short keys look like too many things. */
function misspelt(key: string): string | undefined {
  return ANNOTATIONS.has(key) || !/^[a-z_]{5,32}$/i.test(key) ? undefined : nearest(key, ENFORCED);
}

/** The refusal of a schema for its size. */
export function tooLarge(): SchemaIssue {
  const message = `The number of subschemas and pattern elements ${pastLimit("schema_nodes")}.`;
  return { path: "", keyword: "schema_nodes", message, limit: limit("schema_nodes") };
}

/** One keyword of a subschema. Its `value` is the keyword's. */
interface Site extends SchemaLocation {
  readonly keyword: string;
}

/**
 * A schema as nodes, with all that was found wrong. Definitions that nothing refers to are not read. Stored schemas are
 * read here too, so it must never refuse more than it did: a new refusal belongs in `compileSchema`.
 */
export class SchemaDocument {
  readonly root: SchemaNode;
  readonly nodes: SchemaNode[] = [];
  readonly errors: SchemaIssue[] = [];
  readonly warnings: SchemaIssue[] = [];
  /** The `pattern` keywords that cannot be run. The caller decides whether they refuse the schema. */
  readonly unsupportedPatterns = new Map<SchemaNode, SchemaIssue>();
  /** The patterns that can be run, each with where it first stands. */
  readonly patterns = new Map<string, { pattern: Pattern; site: Site }>();
  /** The number of subschemas and pattern elements. */
  size = 0;

  private readonly top: SchemaLocation;
  private readonly dialect: Dialect | undefined;
  private readonly known = new Map<JsonObject, SchemaNode>();
  /** A queue in place of recursion, since a chain of references can be longer than the call stack. */
  private readonly unread: [SchemaNode, JsonObject, SchemaLocation][] = [];

  constructor(schema: Json) {
    this.top = { value: schema, path: "", embedded: false };
    this.dialect = isJsonObject(schema) ? dialectOf(schema.$schema) : undefined;
    this.root = this.subschema(this.top, "");
    for (const [node, object, location] of this.unread) {
      for (const [keyword, value] of Object.entries(object)) {
        if (value === undefined || this.size > STORED_LIMITS.schema_nodes) continue;
        this.readKeyword(node, object, { ...below(location, keyword, value), keyword });
      }
    }
    if (this.size > STORED_LIMITS.schema_nodes) this.errors.push(tooLarge());
  }

  private readKeyword(node: SchemaNode, siblings: JsonObject, site: Site): void {
    const { keyword, value } = site;
    switch (keyword) {
      case "$schema":
        if (!dialectOf(value)) this.malformed(site, "the URI of draft-07 or of 2020-12");
        break;
      case "$ref":
        node.ref = this.reference(site, siblings);
        break;
      case "type":
        node.type = this.typeNames(site);
        break;
      case "const":
        node.const = value;
        break;
      case "enum":
        node.enum = Array.isArray(value) ? value : this.malformed(site, "an array");
        break;
      case "minimum":
      case "maximum":
      case "exclusiveMinimum":
      case "exclusiveMaximum":
        node[keyword] = isNumeric(value) ? value : this.malformed(site, "a number");
        break;
      case "multipleOf":
        node.multipleOf = isNumeric(value) && value > 0 ? value : this.malformed(site, "a number above zero");
        break;
      case "minLength":
      case "maxLength":
      case "minItems":
      case "maxItems":
      case "minProperties":
      case "maxProperties":
        node[keyword] = isCount(value) ? Number(value) : this.malformed(site, "an integer, zero or more");
        break;
      case "uniqueItems":
        node.uniqueItems = typeof value === "boolean" ? value : this.malformed(site, "a boolean");
        break;
      case "required":
        node.required = isStrings(value) ? new Set(value) : this.malformed(site, "an array of strings");
        break;
      case "pattern":
        if (typeof value !== "string") this.malformed(site, "a string");
        else node.pattern = this.pattern(value, site, (issue) => this.unsupportedPatterns.set(node, issue));
        break;
      case "properties":
        node.properties = this.subschemasByName(site);
        break;
      case "patternProperties":
        node.patternProperties = this.subschemasByPattern(site);
        break;
      case "items":
        if (!Array.isArray(value)) node.items = this.subschema(site, keyword);
        else if (this.dialect !== "2020-12" && !siblings.prefixItems) node.prefixItems = this.subschemas(site);
        else this.malformed(site, 'one schema in 2020-12, where "prefixItems" describes a tuple');
        break;
      case "prefixItems":
        if (this.dialect !== "draft-07") node.prefixItems = this.subschemas(site);
        else this.refuse(site, 'Draft-07 has no "prefixItems"; there, an array under "items" describes a tuple.');
        break;
      case "allOf":
      case "anyOf":
      case "oneOf":
        node[keyword] = this.subschemas(site);
        break;
      case "additionalProperties":
      case "propertyNames":
      case "not":
      case "if":
        node[keyword] = this.subschema(site, keyword);
        break;
      case "then":
      case "else":
        node[keyword === "then" ? "whenTrue" : "whenFalse"] = this.subschema(site, keyword);
        break;
      default:
        this.otherKeyword(site);
    }
  }

  private otherKeyword(site: Site): void {
    const { path, keyword } = site;
    if (UNSUPPORTED.has(keyword)) {
      this.refuse(site, `The keyword "${keyword}" is not supported.`);
      return;
    }
    const meant = misspelt(keyword);
    if (meant) this.warnings.push({ path, keyword, message: `This key is not enforced. Did you mean "${meant}"?` });
  }

  /** The node for a location. Its keywords are read later. */
  private subschema(location: SchemaLocation, keyword: string): SchemaNode {
    const { value, path, embedded } = location;
    // A schema built in code may use one object on both sides of an `$id`, where it means different things.
    const shareable = isJsonObject(value) && !embedded;
    const known = shareable ? this.known.get(value) : undefined;
    if (known) return known;

    const node: SchemaNode = { path, checks: [], screens: [] };
    if (++this.size > STORED_LIMITS.schema_nodes) return node;
    this.nodes.push(node);
    if (shareable) this.known.set(value, node);
    if (isJsonObject(value)) this.unread.push([node, value, location]);
    else if (value === false) node.never = true;
    else if (value !== true) this.refuse({ ...location, keyword }, "A schema must be an object or a boolean.");
    return node;
  }

  private subschemas(site: Site): SchemaNode[] | undefined {
    const { value, keyword } = site;
    if (!Array.isArray(value) || value.length === 0) return this.malformed(site, "an array of one or more schemas");
    return value.map((item, index) => this.subschema(below(site, index, item), keyword));
  }

  private subschemasByName(site: Site): Map<string, SchemaNode> | undefined {
    if (!isJsonObject(site.value)) return this.malformed(site, "an object of schemas");
    const members = Object.entries(site.value);
    return new Map(members.map(([name, value]) => [name, this.subschema(below(site, name, value), site.keyword)]));
  }

  private subschemasByPattern(site: Site): Map<Pattern, SchemaNode> {
    const schemas = new Map<Pattern, SchemaNode>();
    for (const [source, node] of this.subschemasByName(site) ?? []) {
      // Such a pattern is never skipped: it decides which schema a member must fit.
      const member = { ...below(site, source, null), keyword: site.keyword };
      const pattern = this.pattern(source, member, (issue) => this.errors.push(issue));
      if (pattern) schemas.set(pattern, node);
    }
    return schemas;
  }

  private pattern(source: string, site: Site, report: (issue: SchemaIssue) => void): Pattern | undefined {
    try {
      let pattern = this.patterns.get(source)?.pattern;
      if (!pattern) {
        pattern = compilePattern(source, STORED_LIMITS.schema_nodes - this.size);
        this.patterns.set(source, { pattern, site });
        this.size += pattern.size;
      }
      return pattern;
    } catch (error) {
      if (!(error instanceof UnsupportedPattern)) throw error;
      report({ path: site.path, keyword: site.keyword, message: error.message, limit: error.limit });
      return undefined;
    }
  }

  private reference(site: Site, siblings: JsonObject): SchemaNode | undefined {
    if (typeof site.value !== "string") return this.malformed(site, "a string");
    if (site.embedded) return this.refuse(site, 'A reference under a nested "$id" is not supported.');
    if (this.dialect === "draft-07") {
      // Validators disagree on this, so there is no telling what the author relies on.
      const ignored = Object.keys(siblings).find((key) => key !== "$ref" && ENFORCED.has(key));
      if (ignored) this.refuse(site, `Draft-07 ignores "${ignored}" beside "$ref". Put both in an "allOf".`);
    }
    const target = resolve(this.top, site.value);
    if (target) return this.subschema(target, site.keyword);
    return this.refuse(site, 'A reference must point to a place in this schema, as "#/$defs/name" does.');
  }

  private typeNames(site: Site): TypeName[] | undefined {
    const listed: readonly Json[] = Array.isArray(site.value) ? site.value : [site.value];
    if (listed.length > 0 && listed.every(isTypeName)) return [...new Set(listed)];
    return this.malformed(site, `one or more of ${TYPE_NAMES.join(", ")}`);
  }

  private malformed(site: Site, expected: string): undefined {
    return this.refuse(site, `"${site.keyword}" must be ${expected}.`);
  }

  private refuse({ path, keyword }: Site, message: string): undefined {
    this.errors.push({ path, keyword, message });
  }
}

function isCount(value: Json): boolean {
  return isNumeric(value) && value >= 0 && Number.isInteger(Number(value));
}

function isStrings(value: Json): value is readonly string[] {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

function isTypeName(value: Json): value is TypeName {
  return TYPE_NAMES.some((name) => name === value);
}
