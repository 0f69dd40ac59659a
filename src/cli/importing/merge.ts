/** Merges a draft into a configuration, and into the user's own text, so that its comments, anchors and order stay. */

import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isSeq,
  type Node,
  Pair,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import type { Configuration, ConfigurationPart, ToolDeclaration } from "../../../schemas/configuration.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { difference } from "../../core/release/difference.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { Failure } from "../command.ts";
import { isJsonFile, withLineFeeds } from "../configuration/document.ts";
import { draftNode, jsonText, openDocument, toNode, yamlText } from "./document.ts";
import { type Draft, type DraftedTools, draftRules, rulesAllowing } from "./draft.ts";

/** What importing does to an existing configuration. */
export interface Merge {
  /** The result: the existing tools and rules in their places, and then the new ones. */
  readonly configuration: Configuration;
  readonly newTools: readonly Draft<ToolDeclaration>[];
  readonly newRules: readonly Draft<PolicyRule>[];
}

/** The same for one file, which may hold only part of a configuration. */
export type PartMerge = Omit<Merge, "configuration"> & { readonly configuration: ConfigurationPart };

/** Takes titles, descriptions and schemas from upstream. All else that is already there is the user's, and stays. */
export function merge(existing: Configuration, { tools, skipped }: DraftedTools, prefix = "") {
  const { policy } = existing;
  const upstream = new Map(tools.map(({ value }) => [value.name, value]));
  const known = new Set(existing.tools.map(({ name }) => name));
  const listed = new Set([...upstream.keys(), ...skipped.map(({ name }) => name)]);

  const newTools = tools.filter(({ value }) => !known.has(value.name));
  const added = newTools.map(({ value }) => value);
  const newRules = draftRules(added, prefix, policy.rules);
  const configuration: Configuration = {
    ...existing,
    tools: [...existing.tools.map((tool) => updated(tool, upstream.get(tool.name))), ...added],
    policy: { ...policy, rules: [...policy.rules, ...newRules.map(({ value }) => value)] },
  };
  return {
    configuration,
    newTools,
    newRules,
    changes: changesBetween(existing, configuration),
    /** Tools within the prefix that the server no longer lists. They are kept. */
    gone: existing.tools
      .filter(({ name, lifecycle }) => name.startsWith(prefix) && !listed.has(name) && lifecycle !== "retired")
      .map(({ name }) => name),
    /** New tools that a rule which was written before them may already allow. */
    covered: added
      .map(({ name }) => ({ tool: name, rules: rulesAllowing(name, policy.rules).map(({ id }) => id) }))
      .filter(({ rules }) => rules.length > 0),
  };
}

/** Puts these rules in place of the configuration's own. */
export function mergeRules(existing: Configuration, rules: readonly PolicyRule[]): Merge {
  const known = new Set(existing.policy.rules.map(({ id }) => id));
  return {
    configuration: { ...existing, policy: { ...existing.policy, rules: [...rules] } },
    newTools: [],
    newRules: rules.filter(({ id }) => !known.has(id)).map((value) => ({ value, reasons: {} })),
  };
}

function updated(tool: ToolDeclaration, upstream: ToolDeclaration | undefined): ToolDeclaration {
  if (!upstream) return tool;
  const { title, description, inputSchema } = upstream;
  const result = { ...tool, title, description, inputSchema };
  if (title === undefined) delete result.title;
  if (description === undefined) delete result.description;
  return result;
}

/** A result that fails the checks has no release to compare, so both sides are compared as they are written. */
export function changesBetween(before: Configuration, after: Configuration) {
  const comparable = ({ tools, policy }: Configuration): ReleaseDraft => ({
    capabilities: [],
    tools: tools as ReleaseDraft["tools"],
    policy,
  });
  return difference(comparable(before), comparable(after));
}

/** The configuration's reader has already bounded the aliases. */
const EXPANDED = { maxAliasCount: -1 };

/**
 * The new text of a configuration file, with the byte order mark and line endings that it had.
 *
 * @throws Failure if that would lose, or change, something that the user wrote.
 */
export function editedText(file: string, written: string, merged: PartMerge): string {
  return rewritten(file, written, merged.configuration, (document) => editConfiguration(document, merged));
}

/** The same for any file of YAML or JSON. `edit` brings its document to `value`. */
export function rewritten(file: string, written: string, value: object, edit: (document: Document) => void): string {
  const mark = written.startsWith("\uFEFF") ? "\uFEFF" : "";
  const text = withLineFeeds(written.slice(mark.length));
  const json = isJsonFile(file);
  if (json && !parseJson(text).ok) throw uneditable(file, "Its comments or trailing commas would be lost.");

  const edited = json ? `${jsonText(value)}\n` : editYaml(text, edit);
  if (!same(openDocument(edited).toJS(EXPANDED), value)) {
    throw uneditable(file, "What changed is shared through an anchor. Write it out in the tool that changed.");
  }
  return mark + (written.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited);
}

function uneditable(file: string, why: string): Failure {
  return new Failure("uneditable_configuration", `${file} was left as it is. ${why}`);
}

function editYaml(text: string, edit: (document: Document) => void): string {
  const document = openDocument(text);
  // The library would join the lines of a long list in brackets into one.
  visit(document, {
    Collection(_, node) {
      if (node.range && text.slice(node.range[0], node.range[1]).includes("\n")) node.flow = false;
    },
  });
  const unedited = yamlText(document);
  const [items, spacing] = [originalItems(text, unedited), originalSpacing(text, unedited)];
  edit(document);
  const edited = yamlText(document);
  const restored = itemsOf(edited).reduceRight(
    (rest, { start, source }) =>
      rest.slice(0, start) + (items.get(source) ?? source) + rest.slice(start + source.length),
    edited,
  );
  return restored.replace(/[^\n]+/g, (line) => spacing.get(line) ?? line);
}

/** The whole lines of each item of the outermost lists: of each tool, rule and test. */
function itemsOf(text: string): { start: number; source: string }[] {
  const items: { start: number; source: string }[] = [];
  visit(openDocument(text), {
    Seq(_, { flow, items: nodes }) {
      for (const { range } of flow ? [] : nodes.filter(isMap)) {
        const [from, to] = range ?? [0, 0];
        // An anchor or a comment can stand between the dash and the first key.
        let start = text.lastIndexOf("\n", from) + 1;
        while (start > 1 && !/^ *-\s/.test(text.slice(start, from + 1))) start = text.lastIndexOf("\n", start - 2) + 1;
        const end = text.indexOf("\n", text.slice(0, to).trimEnd().length);
        items.push({ start, source: text.slice(start, end < 0 ? undefined : end) });
      }
      return visit.SKIP;
    },
  });
  return items;
}

/** The user's own layout of each item, by the library's, for the items that an edit leaves as they were. */
function originalItems(original: string, rewritten: string): Map<string, string> {
  const originals = itemsOf(original);
  const opening = (source: string) => /^ *(- +)?(&\S+)?/.exec(source)?.[0];
  const pairs = itemsOf(rewritten).map(({ source }, at) => [source, originals[at]?.source ?? source] as const);
  return new Map(pairs.filter(([theirs, own]) => opening(theirs) === opening(own) && sameComments(theirs, own)));
}

/** The library may move a comment to or from the end of an item. */
function sameComments(a: string, b: string): boolean {
  return a.split("#").length === b.split("#").length;
}

function editConfiguration(document: Document, { configuration, newTools, newRules }: PartMerge): void {
  const tools = document.get("tools");
  // In order, and changed or not: a tool that merges in an earlier one has to keep what it had from it.
  for (const [index, node] of isSeq(tools) ? tools.items.entries() : []) {
    if (isMap(node)) patch(document, node, node.toJS(document, EXPANDED), configuration.tools?.[index] ?? {});
  }
  const rules = document.getIn(["policy", "rules"]);
  if (isSeq(rules)) patchRules(document, rules, configuration.policy?.rules ?? []);
  append(document, ["tools"], newTools);
  append(document, ["policy", "rules"], newRules);
}

/** The user's own spelling of each line that the library respaces, such as `{ a: 1 }`, to keep it out of their diff. */
function originalSpacing(original: string, rewritten: string): Map<string, string | undefined> {
  const squeezed = (line: string) => line.replace(/(?<=\S) +/g, "");
  const originals = new Map(original.split("\n").map((line) => [squeezed(line), line]));
  const untouched = new Set(original.split("\n"));
  const respaced = rewritten.split("\n").filter((line) => !untouched.has(line));
  return new Map(respaced.map((line) => [line, originals.get(squeezed(line))]));
}

/** Brings each written rule to what it has become, and removes one that is no more. */
function patchRules(document: Document, written: YAMLSeq, rules: readonly PolicyRule[]): void {
  const byId = new Map(rules.map((rule) => [rule.id, rule]));
  for (const node of written.items.filter(isMap)) {
    const before = node.toJS(document, EXPANDED);
    const after = byId.get(before.id);
    if (after) patch(document, node, before, after);
    else {
      handOverAnchors(document, node);
      written.items = written.items.filter((item) => item !== node);
    }
  }
}

function append(document: Document, keys: readonly string[], drafts: readonly Draft<object>[]): void {
  if (drafts.length === 0) return;
  // A file that includes others need not have the list yet.
  if (!document.hasIn(keys) && !isAlias(document.get(keys[0]))) document.setIn(keys, toNode([]));
  const list = document.getIn(keys);
  if (!isSeq(list)) return;
  if (list.items.length === 0) list.flow = false;
  list.items.push(...drafts.map(draftNode));
}

/** Changes only the values that differ, so that a comment inside a schema outlives a change beside it. */
function patch(document: Document, map: YAMLMap, before: object, after: object): void {
  const [old, next] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  for (const key of new Set([...old.keys(), ...next.keys()])) {
    const [was, is] = [old.get(key), next.get(key)];
    if (same(was, is)) continue;
    const pair = map.items.find((item) => String(item.key) === key);
    const node = pair?.value;
    if (patchedInPlace(document, node, was, is)) continue;
    if (isNode(node)) handOverAnchors(document, node);
    if (is === undefined) map.items = map.items.filter((item) => item !== pair);
    else if (pair) pair.value = inPlaceOf(node, toNode(is));
    else map.items.push(new Pair(toNode(key), toNode(is)));
  }
  if (map.items.some(({ value }) => isCollection(value) && !value.flow)) map.flow = false;
}

/** Edits a map, the maps in a list, or a list that only grows, unless something else shares it. */
function patchedInPlace(document: Document, node: unknown, was: unknown, is: unknown): boolean {
  const isOwnMap = (each: unknown): each is YAMLMap => isMap(each) && !each.anchor && !each.has("<<");
  if (isOwnMap(node) && isJsonObject(was) && isJsonObject(is)) {
    patch(document, node, was, is);
    return true;
  }
  if (!isSeq(node) || node.anchor || !Array.isArray(was) || !Array.isArray(is) || is.length < was.length) return false;
  const changed = [...was.keys()].filter((at) => !same(was[at], is[at]));
  if (!changed.every((at) => isOwnMap(node.items[at]) && isJsonObject(is[at]))) return false;
  for (const at of changed) patchedInPlace(document, node.items[at], was[at], is[at]);
  node.items.push(...is.slice(was.length).map(toNode));
  node.flow &&= (toNode(is) as YAMLSeq).flow === true;
  return true;
}

function inPlaceOf(old: unknown, node: Node): Node {
  return isNode(old) ? Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore }) : node;
}

/** Before a value goes, each anchor in it moves to its first alias elsewhere, so that those keep their meaning. */
function handOverAnchors(document: Document, leaving: Node): void {
  const anchored = new Set<Node>();
  visit(leaving, {
    Value(_, node) {
      if (node.anchor) anchored.add(node);
    },
  });
  if (anchored.size === 0) return;
  visit(document, {
    Node(_, node) {
      if (node === leaving) return visit.SKIP;
      const target = isAlias(node) ? node.resolve(document) : undefined;
      return target && anchored.delete(target) ? inPlaceOf(node, target.clone() as Node) : undefined;
    },
  });
}

export function same(a: unknown, b: unknown): boolean {
  return canonicalJson({ value: a }) === canonicalJson({ value: b });
}
