import { fromPointer, isJsonObject, type Json, toPointer } from "../../../schemas/json.ts";
import { STORED_LIMITS } from "../../../schemas/limits.ts";
import { inPlace, type SchemaIssue, type SchemaNode } from "./node.ts";

/** A value in the schema document, and where it lies. */
export interface SchemaLocation {
  readonly value: Json;
  readonly path: string;
  /** Whether it is at or under a nested `$id`, where `#` no longer means the document. */
  readonly embedded: boolean;
}

/** The location one step below `parent`, which holds `value` there. */
export function below(parent: SchemaLocation, step: string | number, value: Json): SchemaLocation {
  // Draft-07 also uses `$id` for anchors, which start with `#` and leave the base as it is.
  const rebased = isJsonObject(value) && typeof value.$id === "string" && !value.$id.startsWith("#");
  return { value, path: parent.path + toPointer([step]), embedded: parent.embedded || rebased };
}

/** Follows a reference that is a JSON Pointer into the document: `#/$defs/a`, alone or after the document's `$id`. */
export function resolve(root: SchemaLocation, reference: string): SchemaLocation | undefined {
  const [base = "", fragment = "", excess] = reference.split("#", 3);
  const id = isJsonObject(root.value) ? root.value.$id : undefined;
  if (excess !== undefined || (base !== "" && base !== id && `${base}#` !== id)) return undefined;
  const pointer = percentDecode(fragment);
  if (pointer === undefined || (pointer !== "" && !pointer.startsWith("/"))) return undefined;

  let location = root;
  for (const step of fromPointer(pointer)) {
    const value = child(location.value, step);
    if (value === undefined) return undefined;
    location = below(location, step, value);
  }
  return location;
}

function percentDecode(text: string): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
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
