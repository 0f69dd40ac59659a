/** Finds the parts that made a call ask, among its resources and in its command line, for every screen to mark. */
import { type CommandArgument, forEachChild, parse, type SyntaxNode } from "unbash";
import type { Challenge } from "../../../schemas/challenges.ts";
import { fromPointer } from "../../../schemas/json.ts";
import type { Resource } from "../../../schemas/resources.ts";
import { expand } from "../../lang/shell/words.ts";
import { withoutIncidental } from "../registry/pointers.ts";
import { resolvePath } from "../resources/kinds/path.ts";
import { MARK_LENGTH } from "./offers.ts";

/** From one index of a text up to another. */
export type Span = readonly [start: number, end: number];

/** A longer text is not parsed again just to be shown. Its resources are still marked. */
const MOST_LINE_LENGTH = 16 * 1024;
const MOST_DEPTH = 128;

/** Whether `part`, which may have been cut short, is this value. */
function isValue({ value: part }: Resource, value: string | undefined): boolean {
  return part === value?.slice(0, MARK_LENGTH).toWellFormed();
}

/** A challenge's resources, and then the files that ask although they are only a command's operands. */
export function markedResources({ resources, asking = [] }: Challenge): (Resource & { asks: boolean })[] {
  const isSame = (part: Resource, { kind, access, value }: Resource) =>
    part.kind === kind && part.access === access && isValue(part, value);
  const operands = asking.filter((part) => !resources.some((resource) => isSame(part, resource)));
  return [
    ...resources.map((resource) => ({ ...resource, asks: asking.some((part) => isSame(part, resource)) })),
    ...operands.map((part) => ({ ...part, asks: true })),
  ];
}

/** One of a call's arguments, with the parts of it that ask. Those are in order, and do not overlap. */
export interface MarkedArgument {
  readonly name: string;
  readonly value: unknown;
  readonly spans: readonly Span[];
}

/**
 * A challenge's arguments, with the incidental ones apart so that a model's description cannot pass for the call.
 * `nested` has the pointers of incidental values that lie inside the others.
 */
export function markedArguments(challenge: Challenge) {
  const { arguments: args = {}, incidental: pointers = [], asking = [], resources, cwd } = challenge;
  const significant = withoutIncidental(args, pointers);
  const hasLine = asking.length > 0 && resources.some(({ kind }) => kind === "command");
  const all = Object.entries(args).map(([name, value]): MarkedArgument => {
    const mayBeLine = hasLine && typeof value === "string" && Object.hasOwn(significant, name);
    return { name, value, spans: mayBeLine ? spansIn(value, asking, cwd) : [] };
  });
  const isGiven = ([name, ...within]: readonly string[]) =>
    within.length > 0 && name !== undefined && (name === "*" || Object.hasOwn(significant, name));
  return {
    significant: all.filter(({ name }) => Object.hasOwn(significant, name)),
    incidental: all.filter(({ name }) => !Object.hasOwn(significant, name)),
    nested: pointers.filter((pointer) => isGiven(fromPointer(pointer))),
  };
}

/** A text in pieces. Every second one asks. */
export function splitAt(text: string, spans: readonly Span[]): string[] {
  const cuts = [0, ...spans.flat()];
  return cuts.map((from, at) => text.slice(from, cuts[at + 1]));
}

/** A simple command in the form of a resource's value, or a word as the file that it names. */
interface Written {
  readonly text: string;
  readonly span: Span;
}

function spansIn(line: string, asking: readonly Resource[], cwd: string | undefined): Span[] {
  if (line.length > MOST_LINE_LENGTH) return [];
  const { commands, words } = readLine(line);
  const style = cwd === undefined || cwd.startsWith("/") ? "posix" : "windows";
  const paths = words.map(({ text, span }) => ({ text: resolvePath(text, cwd, style) ?? text, span }));
  const among = (written: readonly Written[], test: (text: string) => boolean) => {
    const matches = written.filter(({ text }) => test(text));
    return matches.length > 0 ? matches : undefined;
  };

  function find(part: Resource): Written[] | undefined {
    const { kind, value } = part;
    const isExact = (text: string) => isValue(part, text);
    if (value === undefined) return undefined;
    // A command may stand behind a wrapper, and a path may come after a `cd`.
    if (kind === "command") return among(commands, isExact) ?? among(commands, (text) => text.endsWith(` ${value}`));
    if (kind === "path")
      return among(paths, isExact) ?? among(words, (text) => value.endsWith(`/${text.replace(/^(\.\.?\/)+/, "")}`));
    return among(words, (text) => isExact(text) || isExact(`${text}/`));
  }

  const found = asking.flatMap((part) => find(part) ?? []);
  const merged: [number, number][] = [];
  for (const [start, end] of found.map(({ span }) => span).sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

function readLine(line: string) {
  const [commands, words]: [Written[], Written[]] = [[], []];
  // Inside backticks that hold an escape, the parser counts from their start and not from the line's.
  const isInPlace = ({ pos, end, text }: CommandArgument) => line.slice(pos, end) === text;
  const addWord = (word: CommandArgument) => {
    // Braces can make many files of each word, so only a word that names one is looked for.
    const [only, ...others] = isInPlace(word) ? expand(word) : [];
    if (only?.file && others.length === 0) words.push({ text: only.file, span: [word.pos, word.end] });
  };

  function visit(node: SyntaxNode, depth: number): void {
    if (node.type === "Redirect" && node.target) addWord(node.target);
    if (node.type === "Command" && node.name) {
      const written = [...node.prefix.filter((item) => item.type === "Assignment"), node.name, ...node.args];
      const text = written.flatMap((word) => expand(word).map(({ shown }) => shown)).join(" ");
      if (written.every(isInPlace)) commands.push({ text, span: [written[0]?.pos ?? 0, written.at(-1)?.end ?? 0] });
      for (const word of node.args) addWord(word);
    }
    if (depth < MOST_DEPTH) forEachChild(node, (child) => visit(child, depth + 1));
  }
  visit(parse(line), 0);
  return { commands, words };
}
