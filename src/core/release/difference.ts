import { diffWordsWithSpace } from "diff";
import type { PolicyDocument, RegistryDocument } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject, toPointer } from "../../../schemas/json.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import type { ReleaseDraft } from "./release.ts";

/** How one tool, rule, capability or setting of the policy differs between two releases. */
export interface Change {
  readonly kind: "capability" | "tool" | "counter" | "rule" | "setting";
  readonly name: string;
  readonly change: "added" | "removed" | "changed";
  readonly fields: FieldChange[];
}

/** One value within it, by JSON Pointer. A side is absent where the value is. */
export interface FieldChange {
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

export const NO_RELEASE: ReleaseDraft = { capabilities: [], tools: [], policy: { rules: [] } };

/** A published release as it was drafted, without the numbers that the service gave it. */
export function draftOf({ capabilities, tools }: RegistryDocument, document: PolicyDocument): ReleaseDraft {
  const { v: _v, version: _version, ...policy } = document;
  return { capabilities, tools: tools.map(({ version: _, ...tool }) => tool), policy };
}

/** Everything that publishing `after` over `before` changes. Order and layout in the file are no change. */
export function difference(before: ReleaseDraft, after: ReleaseDraft): Change[] {
  const [old, next] = [partsOf(before), partsOf(after)];
  return (["capability", "tool", "counter", "rule", "setting"] as const).flatMap((kind) =>
    [...new Set([...old[kind].keys(), ...next[kind].keys()])].sort().flatMap((name): Change[] => {
      const [was, is] = [old[kind].get(name), next[kind].get(name)];
      if (is === undefined) return [{ kind, name, change: "removed", fields: [] }];
      if (was === undefined)
        return [{ kind, name, change: "added", fields: compare(isJsonObject(is) ? {} : was, is, []) }];
      const fields = compare(was, is, []);
      return fields.length > 0 ? [{ kind, name, change: "changed", fields }] : [];
    }),
  );
}

function partsOf({ capabilities, tools, policy: { rules, counters = [], ...settings } }: ReleaseDraft) {
  return {
    capability: new Map<string, unknown>(capabilities.map((name) => [name, {}])),
    tool: new Map<string, unknown>(tools.map(({ name, digest: _, ...tool }) => [name, tool])),
    counter: new Map<string, unknown>(counters.map(({ id, ...counter }) => [id, counter])),
    rule: new Map<string, unknown>(rules.map(({ id, ...rule }) => [id, rule])),
    setting: new Map<string, unknown>(Object.entries(settings)),
  };
}

function compare(before: unknown, after: unknown, keys: string[]): FieldChange[] {
  if (isJsonObject(before) && isJsonObject(after)) {
    const [old, next] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    const names = new Set([...next.keys(), ...old.keys()]);
    return [...names].flatMap((name) => compare(old.get(name), next.get(name), [...keys, name]));
  }
  return identity(before) === identity(after) ? [] : [{ path: toPointer(keys), before, after }];
}

function identity(value: unknown): string {
  return canonicalJson({ value });
}

/** Up to this many characters, a reader can compare two values at a glance. */
const SHORT = 80;

/**
 * A change for a reader: a long list's is told item by item, each under its own index. The whole list comes too only if
 * the items that stayed are in another order.
 */
export function itemized(field: FieldChange): FieldChange[] {
  const { path, before, after } = field;
  if (!Array.isArray(before) || !Array.isArray(after)) return [field];
  if (identity(before).length <= SHORT && identity(after).length <= SHORT) return [field];

  const [old, next] = [matchItems(before, after), matchItems(after, before)];
  const edited = new Set(
    [...next.alone].filter((at) => old.alone.has(at) && [before[at], after[at]].every(isJsonObject)),
  );
  const unedited = (indexes: Set<number>) => [...indexes].filter((at) => !edited.has(at));
  return [
    ...unedited(old.alone).map((at) => ({ path: `${path}/${at}`, before: before[at] })),
    ...unedited(next.alone).map((at) => ({ path: `${path}/${at}`, after: after[at] })),
    ...[...edited].flatMap((at) => compare(before[at], after[at], [...fromPointer(path), `${at}`]).flatMap(itemized)),
    ...(old.shared.join() === next.shared.join() ? [] : [field]),
  ];
}

/** The items that `others` has too, and the indexes of the rest. Each of `others` matches one item at most. */
function matchItems(items: readonly unknown[], others: readonly unknown[]) {
  const left = new Map<string, number>();
  for (const other of others.map(identity)) left.set(other, (left.get(other) ?? 0) + 1);
  const [shared, alone] = [[] as string[], new Set<number>()];
  for (const [at, item] of items.map(identity).entries()) {
    const count = left.get(item) ?? 0;
    left.set(item, count - 1);
    if (count > 0) shared.push(item);
    else alone.add(at);
  }
  return { shared, alone };
}

/** A run of words that a change kept, removed or added. */
export interface Words {
  readonly text: string;
  readonly change?: "removed" | "added";
}

const CONTEXT = 24;
/** A text with more edits than this has been rewritten, and is read whole. */
const MOST_EDITS = 100;

/** Where a long text changed, such as an expression that holds a list. What was kept is cut down to its ends. */
export function changedWords({ before, after }: FieldChange): Words[] | undefined {
  if (typeof before !== "string" || typeof after !== "string" || before.length <= SHORT) return undefined;
  return diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS })?.map(
    ({ value, removed, added }, at, runs) => {
      if (removed || added) return { text: value, change: removed ? "removed" : "added" };
      const [start, end] = [at > 0 ? value.slice(0, CONTEXT) : "", at < runs.length - 1 ? value.slice(-CONTEXT) : ""];
      return { text: value.length > start.length + end.length ? `${start}…${end}`.toWellFormed() : value };
    },
  );
}
