import type { PolicyDocument, RegistryDocument } from "../../../schemas/configuration.ts";
import { isJsonObject, toPointer } from "../../../schemas/json.ts";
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
interface FieldChange {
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
  const same = canonicalJson({ value: before }) === canonicalJson({ value: after });
  return same ? [] : [{ path: toPointer(keys), before, after }];
}
