/** Writes a merge into a configuration that may have several files. */
import { readFileSync } from "node:fs";
import { type Document, isMap, isNode, isSeq, type Node, visit } from "yaml";
import type { ConfigurationPart } from "../../../schemas/configuration.ts";
import { isJsonFile, withLineFeeds } from "../configuration/document.ts";
import type { ConfigurationFile } from "../configuration/file.ts";
import type { Part } from "../configuration/include.ts";
import { OWN_FIELDS } from "../configuration/join.ts";
import { jsonText, openDocument, toNode, yamlText } from "./document.ts";
import { editedText, type Merge, type PartMerge, same } from "./merge.ts";

export interface EditedFile {
  readonly path: string;
  readonly text: string;
}

/**
 * The new text of each file that changes. A tool or rule changes in the file that holds it. A new rule goes into the
 * first file, and a new tool beside the last one with its prefix, such as `github.`, or else there too.
 */
export function editedParts({ parts }: ConfigurationFile, merged: Merge): EditedFile[] {
  const homes = new Map(parts.flatMap((part) => written(part).tools?.map(({ name }) => [prefixOf(name), part]) ?? []));
  homes.delete("");
  return parts.flatMap((part) => {
    const newTools = merged.newTools.filter(({ value }) => (homes.get(prefixOf(value.name)) ?? parts[0]) === part);
    const own = within(written(part), { ...merged, newTools, newRules: part === parts[0] ? merged.newRules : [] });
    if (same(own.configuration, part.value)) return [];
    return { path: part.file, text: editedText(part.file, readFileSync(part.file, "utf8"), own) };
  });
}

/** The text of one file that holds the whole result, with the comments of all the files. */
export function editedWhole({ path, parts, joined }: ConfigurationFile, merged: Merge): string {
  if (parts.length === 1) return editedText(path, readFileSync(path, "utf8"), within(written(parts[0]), merged));
  const { $schema } = written(parts[0]);
  const whole = { ...($schema && { $schema }), ...(joined as ConfigurationPart) };
  return editedText(path, isJsonFile(path) ? jsonText(whole) : joinedText(parts), within(whole, merged));
}

function written({ value }: Part): ConfigurationPart {
  return value as ConfigurationPart;
}

function prefixOf(name: string): string {
  return /^.*?(\.|__)/.exec(name)?.[0] ?? "";
}

/** A merge as it bears on one file: what its tools and rules have become, and then the new ones. */
function within(part: ConfigurationPart, { configuration: result, newTools, newRules }: Merge): PartMerge {
  const toolsByName = new Map(result.tools.map((tool) => [tool.name, tool]));
  const rulesById = new Map(result.policy.rules.map((rule) => [rule.id, rule]));
  const tools = [...(part.tools ?? []), ...newTools.map(({ value }) => value)];
  const rules = [...(part.policy?.rules ?? []), ...newRules.map(({ value }) => value)];
  const configuration = { ...part };
  if (tools.length > 0) configuration.tools = tools.flatMap(({ name }) => toolsByName.get(name) ?? []);
  if (rules.length > 0)
    configuration.policy = { ...part.policy, rules: rules.flatMap(({ id }) => rulesById.get(id) ?? []) };
  return { configuration, newTools, newRules };
}

/** Joins the files' YAML as `joinParts` has joined their values, which `editedText` then verifies. */
function joinedText([root, ...included]: ConfigurationFile["parts"]): string {
  const whole = standalone(root);
  for (const part of included) {
    const document = standalone(part);
    const [first] = isMap(document.contents) ? document.contents.items.map(({ key }) => key) : [];
    prepend(first, document.commentBefore);
    whole.comment = [whole.comment, document.comment].filter(Boolean).join("\n") || null;
    absorb(whole.contents, document.contents, OWN_FIELDS);
  }
  const [include] = isMap(whole.contents) ? whole.contents.items.filter(({ key }) => String(key) === "include") : [];
  if (isNode(include?.key)) prepend(whole, include.key.commentBefore);
  whole.delete("include");
  for (const keys of [["tools"], ["policy", "rules"]]) if (!whole.hasIn(keys)) whole.setIn(keys, toNode([]));
  return yamlText(whole);
}

/** Two files may use one anchor's name, so each alias is written out. */
function standalone({ file, value }: Part): Document {
  const document = openDocument(
    isJsonFile(file) ? "" : withLineFeeds(readFileSync(file, "utf8").replace(/^\uFEFF/, "")),
  );
  if (isJsonFile(file)) document.contents = toNode(value);
  const anchored = new Map<string, Node>();
  visit(document, {
    Alias: (_, { source, comment, commentBefore }) =>
      Object.assign(anchored.get(source)?.clone() as Node, { comment, commentBefore }),
    Value(_, node) {
      if (node.anchor) anchored.set(node.anchor, node);
      node.anchor = undefined;
    },
  });
  return document;
}

/** Moves the items or fields of `added` to the end of `node`, and the comments above them too. */
function absorb(node: unknown, added: unknown, skipped: readonly string[] = []): void {
  if (isSeq(node) && isSeq(added)) {
    prepend(added.items[0], added.commentBefore);
    node.items.push(...added.items);
    node.flow &&= added.flow;
  } else if (isMap(node) && isMap(added)) {
    prepend(added.items[0]?.key, added.commentBefore);
    for (const pair of added.items.filter(({ key }) => !skipped.includes(String(key)))) {
      const known = node.items.find(({ key }) => String(key) === String(pair.key));
      if (known && isNode(pair.key)) prepend(pair.value, pair.key.commentBefore);
      if (known) absorb(known.value, pair.value);
      else node.items.push(pair);
    }
    node.flow = false;
  } else return;
  node.comment = [node.comment, added.comment].filter(Boolean).join("\n") || null;
}

function prepend(target: unknown, comment: string | null | undefined): void {
  const holder = target as Pick<Node, "commentBefore"> | undefined;
  if (holder && comment) holder.commentBefore = [comment, holder.commentBefore].filter(Boolean).join("\n");
}
