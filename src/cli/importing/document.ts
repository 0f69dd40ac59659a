/** Writes drafts as YAML that reads back as exactly the same values. */
import * as yaml from "yaml";
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject } from "../../../schemas/json.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { visible } from "../../core/visible.ts";
import { writeJson } from "../../lang/json/write.ts";
import { YAML_DIALECT } from "../configuration/document.ts";
import type { Draft } from "./draft.ts";

/**
 * A scalar to be spelled as in JSON, on one line and with nothing unseen. Left to itself, the library would write
 * invisible characters raw, `<<` as a merge key, and 1e20 as an integer.
 */
class Spelled {
  readonly #value: unknown;

  constructor(value: unknown) {
    this.#value = value;
  }

  toJSON(): unknown {
    return this.#value;
  }

  toString(): string {
    return visible(writeJson(this.#value));
  }
}

const SPELLED: yaml.ScalarTag = {
  tag: "!spelled",
  default: true,
  identify: (value) => value instanceof Spelled,
  resolve: (text) => text,
  stringify: ({ value }) => String(value),
};

const OPTIONS = { ...YAML_DIALECT, customTags: [SPELLED] };

/** Parses a configuration so that it can take the nodes made here. */
export function openDocument(text: string): yaml.Document {
  return yaml.parseDocument(text, OPTIONS);
}

export function yamlText(document: yaml.Document): string {
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

/** Indented JSON, which `JSON.stringify` cannot write for a 64-bit integer. */
export function jsonText(value: unknown, indent = ""): string {
  if (typeof value !== "object" || value === null || Object.keys(value).length === 0) return visible(writeJson(value));
  const inner = `${indent}  `;
  const label = (key: string) => (Array.isArray(value) ? "" : `${jsonText(key)}: `);
  const items = Object.entries(value).map(([key, item]) => inner + label(key) + jsonText(item, inner));
  const body = `\n${items.join(",\n")}\n${indent}`;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

const HEADER = ` Drafted from a server's own account of its tools, which may be wrong.
 Check each line under a "review" comment, and then delete the comment.`;

/** A whole new configuration. The rules come first, since the schemas are long. */
export function draftText(tools: readonly Draft<ToolDeclaration>[], rules: readonly Draft<PolicyRule>[]): string {
  const document = new yaml.Document({ policy: { rules: [] }, tools: [] }, OPTIONS);
  document.commentBefore = HEADER;
  for (const rule of rules) document.addIn(["policy", "rules"], draftNode(rule));
  for (const tool of tools) document.addIn(["tools"], draftNode(tool));
  return yamlText(document);
}

/** A draft, with a comment above each guess. */
export function draftNode({ value, reasons }: Draft<object>): yaml.Node {
  const node = toNode(value);
  for (const [pointer, reason] of Object.entries(reasons)) {
    const guess = commentable(node, fromPointer(pointer));
    if (guess) guess.commentBefore = ` review: ${visible(reason)}`;
  }
  return node;
}

/** A comment goes above a field's key, or above an item of a list. */
function commentable(node: yaml.Node, keys: readonly string[]): yaml.Node | undefined {
  if (!yaml.isMap(node) || keys.length === 0) return node;
  const field = node.items.find(({ key }) => String(key) === keys[0])?.key;
  const found = keys.length === 1 ? field : node.getIn(keys, true);
  return yaml.isNode(found) ? found : undefined;
}

const MAX_FLOW_LENGTH = 90;

/** A short collection of scalars takes one line. */
export function toNode(value: unknown): yaml.Node {
  if (typeof value !== "object" || value === null) {
    const plain = typeof value === "string" && /^[\w$/][ -~]*$/.test(value);
    return new yaml.Scalar(plain ? value : new Spelled(value));
  }
  const node = isJsonObject(value) ? new yaml.YAMLMap() : new yaml.YAMLSeq();
  node.items = Object.entries(value).map(([key, item]) =>
    yaml.isMap(node) ? new yaml.Pair(toNode(key), toNode(item)) : toNode(item),
  );
  const flat = Object.values(value).every((item) => typeof item !== "object");
  node.flow = flat && writeJson(value).length <= MAX_FLOW_LENGTH;
  return node;
}
