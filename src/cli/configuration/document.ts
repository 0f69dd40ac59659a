/** Reads and writes one file of YAML or JSON, and says where each value and fault is written. */

import { chmodSync, readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import * as yaml from "yaml";
import { fromPointer, type Json, toPointer } from "../../../schemas/json.ts";
import { LIMITS, pastLimit } from "../../../schemas/limits.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { fits64Bits } from "../../lang/json/write.ts";
import { Failure, failedWith, reasonOf, WrongUse } from "../command.ts";

/** A finding, with its place in the file. Lines and columns count from 1. */
export interface LocatedFinding extends Finding {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** What to tell the user about one kind of file. `code` is that of the failure if it is not UTF-8. */
const CONFIGURATION = {
  code: "invalid_configuration",
  ifAbsent: "`countersign init` writes one.",
  ifFolder: "Name the configuration file in it.",
};

/**
 * A file of YAML or JSON, as JSON. If it has faults, its value means nothing.
 *
 * @throws Failure if the file cannot be read as text.
 */
export function readDocument(file: string) {
  const written = withLineFeeds(readText(file, CONFIGURATION));
  const isJson = isJsonFile(file);
  const text = isJson ? blankComments(written) : written;
  const lineCounter = new yaml.LineCounter();
  const document = yaml.parseDocument(text, { ...YAML_DIALECT, lineCounter, prettyErrors: false });
  const at = <F extends Finding>(offset: number, finding: F) => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col, ...finding };
  };
  /** Adds the place where the value at a finding's path is written. */
  const locate = <F extends Finding>(finding: F) => at(offsetOf(document, finding.path), finding);

  const unreadable = syntaxFaults(document).map(({ offset, code, message }) => at(offset, { code, path: "", message }));
  if (unreadable.some(({ code }) => code === "syntax") && !isJson) {
    for (const [pattern, message] of UNSEEN_CAUSES) {
      const offset = text.search(pattern);
      if (offset >= 0) unreadable.unshift(at(offset, { code: "syntax", path: "", message }));
    }
  }
  if (unreadable.length > 0) return { value: null, faults: unreadable, locate };

  const faults: Finding[] = [];
  const value = toJson(expand(document, file), [], faults);
  return { value, faults: faults.map(locate), locate };
}

/** A finding in the form that editors and terminals turn into a link. */
export function findingLine(finding: LocatedFinding, severity: "error" | "warning"): string {
  return `${placeText(finding)}: ${severity}: ${finding.message}`;
}

export function placeText({ file, line, column }: LocatedFinding): string {
  return `${file}:${line}:${column}`;
}

/** JSON is read as the YAML that it is, but YAML would take an editor's comment for part of the next key. */
function blankComments(json: string): string {
  return json.replace(/"(?:[^"\\\n]|\\.)*"|(\/\/.*|\/\*[\s\S]*?\*\/)/g, (match, comment) =>
    comment ? match.replace(/./g, " ") : match,
  );
}

/** Causes of a syntax error that an editor does not show, and of which the parser reports only the effects. */
const UNSEEN_CAUSES = [
  [/^ *\t[ \t]*[^\s#]/m, "This line is indented with a tab. Use spaces."],
  [/(?<=[\n :-])\u00a0/, "This is a no-break space, as pasted text often has. Use a plain one."],
] as const;

const STRAY_ALIAS = "This starts with * and so is an alias, but no anchor above has its name. Put a pattern in quotes.";
const STRAY_TAG = "This starts with ! and so is a YAML tag. Put an expression in quotes.";

/** In place of the parser's messages that speak to programmers. */
const WORDING: Partial<Record<yaml.ErrorCode, string>> = {
  DUPLICATE_KEY: "This key is given twice. Keep one.",
  MULTIPLE_DOCS: "A second document starts here. A file must hold only one.",
  NON_STRING_KEY: "A key must be a string.",
  TAG_RESOLVE_FAILED: STRAY_TAG,
};

/** What the parser refuses, and what it would quietly drop: `expr: ! facts.paid` must not lose its negation. */
function syntaxFaults(document: yaml.Document): { offset: number; code: string; message: string }[] {
  const faults = [...document.errors, ...document.warnings]
    .filter(({ code }) => code !== "BAD_ALIAS")
    .map(({ pos: [offset], code, message }) => ({
      offset,
      code: code === "DUPLICATE_KEY" ? "duplicate_key" : "syntax",
      message: WORDING[code] ?? `${message}.`,
    }));

  const anchors = new Set<string | undefined>();
  yaml.visit(document, {
    Node(_, node) {
      const fault = (message: string) => faults.push({ offset: node.range?.[0] ?? 0, code: "syntax", message });
      if (!yaml.isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source)) fault(STRAY_ALIAS);
      if (node.tag === "!") fault(STRAY_TAG);
    },
  });
  return faults;
}

/** Follows aliases and merge keys. Every tool may share an anchor, but aliases of aliases must not fill the memory. */
function expand(document: yaml.Document, file: string): unknown {
  try {
    return document.toJS({ maxAliasCount: 10 * LIMITS.tools });
  } catch (error) {
    throw new Failure("invalid_configuration", `${file}: ${reasonOf(error)}`);
  }
}

/** Narrows YAML's values to JSON's. An integer stays a `bigint` only where a number would lose digits. */
function toJson(value: unknown, keys: (string | number)[], faults: Finding[]): Json {
  const refuse = (message: string) => {
    faults.push({ code: "invalid_value", path: toPointer(keys), message });
    return 0;
  };
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") return value.isWellFormed() ? value : refuse("The text holds a lone surrogate.");
  if (typeof value === "number") return Number.isFinite(value) ? value : refuse("A number must be finite.");
  if (typeof value === "bigint") {
    if (Number.isSafeInteger(Number(value))) return Number(value);
    return fits64Bits(value) ? value : refuse("An integer must fit in 64 bits.");
  }
  // An alias inside its own anchor has no end, so the first fault stops the descent.
  if (faults.length > 0) return 0;
  if (keys.length >= LIMITS.json_depth) return refuse(`The nesting ${pastLimit("json_depth")}.`);
  if (Array.isArray(value)) return value.map((item, index) => toJson(item, [...keys, index], faults));
  if (typeof value !== "object" || Object.getPrototypeOf(value) !== Object.prototype) {
    return refuse("JSON has no such value. Write it as a string, in quotes.");
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toJson(item, [...keys, key], faults)]));
}

/** Where a JSON Pointer's value is written, or the nearest thing around it that is. */
function offsetOf(document: yaml.Document, pointer: string): number {
  const resolve = (node: unknown) => (yaml.isAlias(node) ? node.resolve(document) : node);
  const startOf = (node: unknown) => (yaml.isNode(node) ? node.range?.[0] : undefined);

  /** A map's own key comes before those that it merges in. */
  const findPair = (node: unknown, key: string): yaml.Pair | undefined => {
    if (yaml.isSeq(node)) return node.items.map((item) => findPair(resolve(item), key)).find(Boolean);
    if (!yaml.isMap(node)) return undefined;
    const named = (name: string) => node.items.find((pair) => yaml.isScalar(pair.key) && pair.key.source === name);
    return named(key) ?? findPair(resolve(named("<<")?.value), key);
  };

  let node: unknown = document.contents;
  let offset = startOf(node) ?? 0;
  for (const key of fromPointer(pointer)) {
    const pair = yaml.isSeq(node) ? undefined : findPair(node, key);
    const child = yaml.isSeq(node) ? node.items[Number(key)] : pair?.value;
    offset = startOf(pair?.key ?? child) ?? offset;
    node = resolve(child);
  }
  return offset;
}

/** @throws Failure if the file cannot be read as UTF-8. A byte order mark is dropped. */
export function readText(file: string, { code, ifAbsent, ifFolder }: typeof CONFIGURATION): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (failedWith(error, "ENOENT")) throw new WrongUse(`There is no file ${file}. ${ifAbsent}`);
    if (failedWith(error, "EISDIR")) throw new WrongUse(`${file} is a folder. ${ifFolder}`);
    if (!failedWith(error, "ERR_ENCODING_INVALID_ENCODED_DATA")) throw error;
    throw new Failure(code, `${file} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** A crash leaves the old file or the new one. A symbolic link stays one, and the mode is kept. */
export function replaceFile(file: string, text: string): void {
  const target = realpathSync(file);
  const temporary = `${target}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, text, { flag: "wx", mode: 0o600, flush: true });
    chmodSync(temporary, statSync(target).mode);
    renameSync(temporary, target);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** Editors show a lone CR as a line break. The YAML parser does not, so it would hide a rule inside a comment. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

export const DOCUMENT_FILE = /\.(ya?ml|jsonc?)$/i;
export const TEST_FILE = /\.test\.(ya?ml|jsonc?)$/i;

export function isJsonFile(file: string): boolean {
  return /\.jsonc?$/i.test(file);
}

/** Checking and editing must read a file alike. */
export const YAML_DIALECT = { merge: true, intAsBigInt: true, stringKeys: true } as const;
