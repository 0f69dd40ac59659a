import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { limit, pastLimit, STORED_LIMITS } from "../../../schemas/limits.ts";
import { nearest } from "../nearest.ts";
import { isPresent, type SchemaIssue, type SchemaNode, TYPE_NAMES, type TypeName } from "./node.ts";
import { compilePattern, type Pattern, UnsupportedPattern } from "./pattern.ts";
import { References, type SchemaLocation, type SchemaResource } from "./references.ts";
import { isNumeric } from "./values.ts";

type Dialect = "draft-04" | "draft-06" | "draft-07" | "2019-09" | "2020-12" | "any";

const DIALECTS: ReadonlyMap<string, Dialect> = new Map([
  ["json-schema.org/schema", "any"],
  ["json-schema.org/draft-04/schema", "draft-04"],
  ["json-schema.org/draft-06/schema", "draft-06"],
  ["json-schema.org/draft-07/schema", "draft-07"],
  ["json-schema.org/draft/2019-09/schema", "2019-09"],
  ["json-schema.org/draft/2020-12/schema", "2020-12"],
]);

/** The keywords that are enforced. */
export const ENFORCED: ReadonlySet<string> = new Set([
  ...["type", "enum", "const"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minLength", "maxLength", "pattern"],
  ...["items", "prefixItems", "minItems", "maxItems", "uniqueItems"],
  ...["additionalItems", "unevaluatedItems", "contains", "minContains", "maxContains"],
  ...["properties", "patternProperties", "additionalProperties", "propertyNames"],
  ...["required", "minProperties", "maxProperties"],
  ...["dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"],
  ...["$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
]);

const ANNOTATIONS: ReadonlySet<string> = new Set([
  ...["title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly"],
  ...["contentEncoding", "contentMediaType", "contentSchema", "definitions"],
]);

/** The dialect that a value of `$schema` names. */
function dialectOf(uri: Json | undefined): Dialect | undefined {
  return typeof uri === "string" ? DIALECTS.get(uri.replace(/^https?:\/\/|#$/g, "")) : undefined;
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
  readonly scope: Scope;
}

/**
 * The way by which validation comes to a subschema, as far as that changes what its references mean. A subschema gets
 * a node for each, so a dynamic reference is resolved once, here, and is a plain one when a value is checked.
 */
interface Scope {
  readonly resource: SchemaResource;
  /** The resources with dynamic anchors that lie on the way, outermost first, but for the document itself. */
  readonly passed: readonly SchemaResource[];
  readonly nodes: Map<JsonObject, SchemaNode>;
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

  private readonly references: References;
  private readonly dialect: Dialect;
  private readonly scopes = new Map<string, Scope>();
  /** A queue in place of recursion, since a chain of references can be longer than the call stack. */
  private readonly unread: [SchemaNode, JsonObject, SchemaLocation, Scope][] = [];

  constructor(schema: Json) {
    this.dialect = (isJsonObject(schema) && dialectOf(schema.$schema)) || "any";
    this.references = new References(schema, this.dialect === "draft-04" ? "id" : "$id");
    const { top } = this.references;
    this.root = this.subschema({ ...top, keyword: "", scope: this.scope(top.resource, []) });
    for (const [node, object, location, scope] of this.unread) {
      for (const [keyword, value] of Object.entries(object)) {
        if (value === undefined || this.size > STORED_LIMITS.schema_nodes) continue;
        this.readKeyword(node, object, { ...this.references.below(location, keyword, value), keyword, scope });
      }
    }
    if (this.size > STORED_LIMITS.schema_nodes) this.errors.push(tooLarge());
  }

  private readKeyword(node: SchemaNode, siblings: JsonObject, site: Site): void {
    const { keyword, value } = site;
    switch (keyword) {
      case "$schema":
        if (!dialectOf(value)) this.malformed(site, "the URI of draft-04, draft-06, draft-07, 2019-09 or 2020-12");
        break;
      case "$ref":
        node.ref = this.reference(site, siblings);
        break;
      case "$dynamicRef":
      case "$recursiveRef":
        node.allOf = [...(node.allOf ?? []), this.reference(site, siblings)].filter(isPresent);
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
        node[keyword] = isNumeric(value) ? value : this.malformed(site, "a number");
        break;
      case "exclusiveMinimum":
      case "exclusiveMaximum":
        node[keyword] = this.exclusiveBound(site, siblings[keyword === "exclusiveMinimum" ? "minimum" : "maximum"]);
        break;
      case "multipleOf":
        node.multipleOf = isNumeric(value) && value > 0 ? value : this.malformed(site, "a number above zero");
        break;
      case "minLength":
      case "maxLength":
      case "minItems":
      case "maxItems":
      case "minContains":
      case "maxContains":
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
        if (!Array.isArray(value)) node.items = this.subschema(site);
        else if (this.dialect !== "2020-12" && !siblings.prefixItems) node.prefixItems = this.subschemas(site);
        else this.malformed(site, 'one schema in 2020-12, where "prefixItems" describes a tuple');
        break;
      case "prefixItems":
        if (this.dialect === "any" || this.dialect === "2020-12") node.prefixItems = this.subschemas(site);
        else this.refuse(site, `${this.draft} has no "prefixItems"; there, an array under "items" describes a tuple.`);
        break;
      case "additionalItems": {
        // It is about the items after a tuple, and means nothing without one.
        const rest = this.subschema(site);
        if (Array.isArray(siblings.items ?? siblings.prefixItems)) node.items = rest;
        break;
      }
      case "contains":
        node.contains = this.subschema(site);
        node.containsEvaluates = this.dialect !== "2019-09";
        break;
      case "dependencies":
      case "dependentRequired":
      case "dependentSchemas":
        node.dependents = [...(node.dependents ?? []), ...this.dependents(site)];
        break;
      case "allOf":
        node.allOf = [...(node.allOf ?? []), ...(this.subschemas(site) ?? [])];
        break;
      case "anyOf":
      case "oneOf":
        node[keyword] = this.subschemas(site);
        break;
      case "additionalProperties":
      case "unevaluatedProperties":
      case "unevaluatedItems":
      case "propertyNames":
      case "not":
      case "if":
        node[keyword] = this.subschema(site);
        break;
      case "then":
      case "else":
        node[keyword === "then" ? "whenTrue" : "whenFalse"] = this.subschema(site);
        break;
      default:
        this.otherKeyword(site);
    }
  }

  private otherKeyword(site: Site): void {
    const { path, keyword } = site;
    const meant = misspelt(keyword);
    if (meant) this.warnings.push({ path, keyword, message: `This key is not enforced. Did you mean "${meant}"?` });
  }

  /** The dialect's name, to start a sentence. */
  private get draft(): string {
    return this.dialect.startsWith("draft") ? this.dialect.replace("d", "D") : `Draft ${this.dialect}`;
  }

  /** In draft-04 and OpenAPI 3.0 it is a boolean, which says whether the `bound` beside it is exclusive. */
  private exclusiveBound(site: Site, bound: Json | undefined): number | bigint | undefined {
    const { value } = site;
    if (isNumeric(value)) return value;
    const isFlag = typeof value === "boolean" && (this.dialect === "draft-04" || this.dialect === "any");
    if (!isFlag || (value && !isNumeric(bound))) return this.malformed(site, "a number");
    return value && isNumeric(bound) ? bound : undefined;
  }

  /** Each name with the schema that an object must fit if it has that property. A list of names is their `required`. */
  private dependents(site: Site): [string, SchemaNode][] {
    if (!isJsonObject(site.value)) return this.malformed(site, "an object") ?? [];
    return Object.entries(site.value).flatMap(([name, value]): [string, SchemaNode][] => {
      const member = this.member(site, name, value);
      const isList = site.keyword === "dependentRequired" || (site.keyword === "dependencies" && Array.isArray(value));
      if (isList && !isStrings(value)) return this.refuse(member, "This must be an array of strings.") ?? [];
      return [[name, this.subschema(isList ? { ...member, value: { required: value } } : member)]];
    });
  }

  private member(site: Site, step: string | number, value: Json): Site {
    return { ...site, ...this.references.below(site, step, value) };
  }

  private scope(resource: SchemaResource, before: readonly SchemaResource[]): Scope {
    const isNew = resource.path !== "" && !before.some(({ path }) => path === resource.path);
    // One past the limit is enough for `reference` to tell that it was passed.
    const isKept = isNew && before.length <= STORED_LIMITS.json_depth && this.references.isDynamic(resource);
    const passed = isKept ? [...before, resource] : before;
    const key = JSON.stringify([resource, ...passed].map(({ path }) => path));
    const scope = this.scopes.get(key) ?? { resource, passed, nodes: new Map() };
    this.scopes.set(key, scope);
    return scope;
  }

  /** The node for a site's value. Its keywords are read later. */
  private subschema(site: Site): SchemaNode {
    const { value, path, resource } = site;
    const scope = resource.path === site.scope.resource.path ? site.scope : this.scope(resource, site.scope.passed);
    const known = isJsonObject(value) ? scope.nodes.get(value) : undefined;
    if (known) return known;

    const node: SchemaNode = { path, checks: [], screens: [] };
    if (++this.size > STORED_LIMITS.schema_nodes) return node;
    this.nodes.push(node);
    if (isJsonObject(value)) {
      scope.nodes.set(value, node);
      this.unread.push([node, value, site, scope]);
    } else if (value === false) node.never = true;
    else if (value !== true) this.refuse(site, "A schema must be an object or a boolean.");
    return node;
  }

  private subschemas(site: Site): SchemaNode[] | undefined {
    const { value } = site;
    if (!Array.isArray(value) || value.length === 0) return this.malformed(site, "an array of one or more schemas");
    return value.map((item, index) => this.subschema(this.member(site, index, item)));
  }

  private subschemasByName(site: Site): Map<string, SchemaNode> | undefined {
    if (!isJsonObject(site.value)) return this.malformed(site, "an object of schemas");
    const members = Object.entries(site.value);
    return new Map(members.map(([name, value]) => [name, this.subschema(this.member(site, name, value))]));
  }

  private subschemasByPattern(site: Site): Map<Pattern, SchemaNode> {
    const schemas = new Map<Pattern, SchemaNode>();
    for (const [source, node] of this.subschemasByName(site) ?? []) {
      // Such a pattern is never skipped: it decides which schema a member must fit.
      const member = this.member(site, source, null);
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
    if (site.keyword === "$ref" && this.dialect.startsWith("draft")) {
      // Validators disagree on this, so there is no telling what the author relies on.
      const id = site.resource.path !== "" && this.references.idOf(siblings) ? "$id" : undefined;
      const ignored = Object.keys(siblings).find((key) => key !== "$ref" && ENFORCED.has(key)) ?? id;
      if (ignored) this.refuse(site, `${this.draft} ignores "${ignored}" beside "$ref". Put both in an "allOf".`);
    }
    const { references } = this;
    const target = references.resolve(site, site.value);
    if (!target) return this.refuse(site, 'A reference must point to a place in this schema, as "#/$defs/name" does.');
    if (site.keyword === "$ref") return this.subschema({ ...site, ...target });

    const { passed } = site.scope;
    if (passed.length > STORED_LIMITS.json_depth) {
      return this.refuse(site, `More than ${STORED_LIMITS.json_depth} schemas with dynamic anchors lead here.`);
    }
    return this.subschema({ ...site, ...references.rebind(target, site.value, [references.top.resource, ...passed]) });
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
