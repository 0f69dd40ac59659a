import { fromPointer, isJsonObject, type Json, toPointer } from "../../../schemas/json.ts";
import { STORED_LIMITS } from "../../../schemas/limits.ts";
import { canonicalJson } from "../json/write.ts";
import { orNothing } from "../or-nothing.ts";
import { inPlace, type SchemaIssue, type SchemaNode } from "./node.ts";

/** A value in the schema document, and where it lies. */
export interface SchemaLocation {
  readonly value: Json;
  readonly path: string;
  /** The nearest schema at or above it that has an `$id`, or else the document. This is what `#` means there. */
  readonly resource: SchemaResource;
}

export interface SchemaResource {
  readonly value: Json;
  readonly path: string;
  /** Absent if its `$id` is no URI. */
  readonly uri: string | undefined;
}

/** What relative `$id`s start from in a document that has none. It is never fetched. */
const NO_ID = "https://schema.invalid/document";

const HOLD_SCHEMAS = [
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
];
const HOLD_NAMED_SCHEMAS = [
  "$defs",
  "definitions",
  "properties",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
];

/** Where each name leads. `null` is for a name that two different schemas claim. */
interface Names {
  readonly resources: Map<string, SchemaLocation | null>;
  /** By the resource's path, `#`, and the anchor. */
  readonly anchors: Map<string, SchemaLocation | null>;
  /** The paths of the resources that have a dynamic anchor. */
  readonly dynamic: Set<string>;
}

/** The places of one document, and what its references mean. */
export class References {
  readonly top: SchemaLocation;
  readonly #idKeyword: "$id" | "id";
  #names: Names | undefined;

  constructor(value: Json, idKeyword: "$id" | "id") {
    this.#idKeyword = idKeyword;
    this.top = { value, path: "", resource: { value, path: "", uri: absolute(this.idOf(value) ?? "", NO_ID) } };
  }

  /** The location one step below `parent`, which holds `value` there. */
  below(parent: SchemaLocation, step: string | number, value: Json): SchemaLocation {
    const path = parent.path + toPointer([step]);
    const id = this.idOf(value);
    return { value, path, resource: id ? { value, path, uri: absolute(id, parent.resource.uri) } : parent.resource };
  }

  /** A schema's `$id` without its fragment. Drafts before 2019-09 write an anchor there, which leaves the base as it is. */
  idOf(value: Json): string | undefined {
    const id = isJsonObject(value) ? value[this.#idKeyword] : undefined;
    return (typeof id === "string" && id.split("#")[0]) || undefined;
  }

  /** Follows a reference to a pointer or an anchor, in the resource that holds it or in another of this document. */
  resolve({ resource }: SchemaLocation, reference: string): SchemaLocation | undefined {
    const [base = "", encoded = "", excess] = reference.split("#", 3);
    const isOwn = base === "" || base === this.idOf(resource.value);
    const start = isOwn ? rootOf(resource) : this.#index().resources.get(absolute(base, resource.uri) ?? "");
    const fragment = percentDecode(encoded);
    if (!start || excess !== undefined || fragment === undefined) return undefined;
    if (fragment !== "" && !fragment.startsWith("/")) return this.#anchor(start.resource, fragment);

    let location = start;
    for (const step of fromPointer(fragment)) {
      const value = child(location.value, step);
      if (value === undefined) return undefined;
      location = this.below(location, step, value);
    }
    return location;
  }

  /** Whether a dynamic reference can be led to this resource, once validation has passed through it. */
  isDynamic({ path }: SchemaResource): boolean {
    return this.#index().dynamic.has(path);
  }

  /**
   * Where a dynamic reference leads, given its plain `target`. If that is a dynamic anchor, the outermost of the
   * resources that were `passed` and has the same one takes its place.
   */
  rebind(target: SchemaLocation, reference: string, passed: readonly SchemaResource[]): SchemaLocation {
    const name = percentDecode(reference.split("#")[1] ?? "");
    const isAnchor = (location: SchemaLocation | undefined) =>
      isJsonObject(location?.value) &&
      (name ? location.value.$dynamicAnchor === name : location.value.$recursiveAnchor === true);
    if (!isAnchor(target)) return target;
    return passed.map((each) => (name ? this.#anchor(each, name) : rootOf(each))).find(isAnchor) ?? target;
  }

  #anchor({ path }: SchemaResource, name: string): SchemaLocation | undefined {
    return this.#index().anchors.get(`${path}#${name}`) ?? undefined;
  }

  /** Made on first use, since most schemas refer by pointer alone. */
  #index(): Names {
    if (this.#names) return this.#names;
    const names: Names = { resources: new Map(), anchors: new Map(), dynamic: new Set() };
    const unread = [this.top];
    for (const location of unread) {
      const { value, path, resource } = location;
      if (!isJsonObject(value)) continue;
      if (resource.path === path && resource.uri) claim(names.resources, resource.uri, location);
      const id = value[this.#idKeyword];
      for (const anchor of [value.$anchor, value.$dynamicAnchor, typeof id === "string" && id.split("#")[1]]) {
        if (typeof anchor === "string") claim(names.anchors, `${resource.path}#${anchor}`, location);
      }
      if (value.$dynamicAnchor || value.$recursiveAnchor) names.dynamic.add(resource.path);

      for (const [keyword, held] of Object.entries(value)) {
        const isMany = HOLD_NAMED_SCHEMAS.includes(keyword) || Array.isArray(held);
        if (
          !held ||
          typeof held !== "object" ||
          !(HOLD_SCHEMAS.includes(keyword) || HOLD_NAMED_SCHEMAS.includes(keyword))
        )
          continue;
        const site = this.below(location, keyword, held);
        if (!isMany) unread.push(site);
        else for (const [step, each] of Object.entries(held)) unread.push(this.below(site, step, each));
      }
    }
    this.#names = names;
    return names;
  }
}

function rootOf(resource: SchemaResource): SchemaLocation {
  return { value: resource.value, path: resource.path, resource };
}

/** Some generators write one schema out twice, with its `$id`. Only copies that differ leave a name unclear. */
function claim(names: Map<string, SchemaLocation | null>, name: string, location: SchemaLocation): void {
  const first = names.get(name);
  if (first === undefined) names.set(name, location);
  else if (first && canonicalJson(first.value) !== canonicalJson(location.value)) names.set(name, null);
}

function absolute(reference: string, base: string | undefined): string | undefined {
  return URL.parse(reference, base)?.href;
}

function percentDecode(text: string): string | undefined {
  return orNothing(() => decodeURIComponent(text));
}

function child(value: Json, step: string): Json | undefined {
  if (Array.isArray(value)) return /^(0|[1-9]\d*)$/.test(step) ? value[Number(step)] : undefined;
  return isJsonObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

/** Finds references that lead back to themselves, or on for too long, without moving to a part of the value. */
export function findLoop(nodes: readonly SchemaNode[]): SchemaIssue | undefined {
  const heights = new Map<SchemaNode, number>();
  const trail: SchemaNode[] = [];

  /** The length of the longest chain from `node`. If one is too long, it is infinite and `trail` holds its start. */
  function height(node: SchemaNode): number {
    let tallest = heights.get(node);
    if (trail.length + (tallest ?? 1) > STORED_LIMITS.json_depth) return Number.POSITIVE_INFINITY;
    if (tallest !== undefined) return tallest;
    trail.push(node);
    tallest = 1;
    for (const next of inPlace(node)) {
      tallest = Math.max(tallest, 1 + height(next));
      if (!Number.isFinite(tallest)) return tallest;
    }
    trail.pop();
    heights.set(node, tallest);
    return tallest;
  }

  const start = nodes.find((node) => !Number.isFinite(height(node)));
  if (!start) return undefined;
  const culprit = trail.findLast((node, index) => node.ref && node.ref === (trail[index + 1] ?? node.ref));
  const message =
    new Set(trail).size < trail.length
      ? "This reference leads back to itself without moving to an item or a property."
      : `More than ${STORED_LIMITS.json_depth} subschemas are chained over one value.`;
  return { path: culprit ? `${culprit.path}/$ref` : start.path, keyword: "$ref", message };
}
