/** Shell lines. This module brings in the shell's parser, so the hook loads it only for a call that has a command. */
import { LIMITS } from "../../../../schemas/limits.ts";
import type { Workspace } from "../../../../schemas/resources.ts";
import { compare, fits, isLiteral, MANY, toGlob } from "../../../lang/glob.ts";
import { some } from "../../../lang/kleene.ts";
import { analyzeLine } from "../../../lang/shell/analysis.ts";
import { type Directories, ShellLine, type SimpleCommand } from "../../../lang/shell/line.ts";
import type { Use } from "../../../lang/shell/programs/program.ts";
import { baseName, isAssignment, quote } from "../../../lang/shell/syntax.ts";
import { declaredResource, type ResourceKind } from "../kind.ts";
import type { DerivedResource } from "../resource.ts";
import { ignoresCase, joinPath, resolvePath, type Style, segmentsOf } from "./path.ts";
import { readUrl } from "./url.ts";

/** What a redirection can name without touching a file. */
const NO_FILE: readonly (string | undefined)[] = ["", "/dev/null", "/dev/stdout", "/dev/stderr"];

/** Every relative operand repeats the directory, so a `cd` to a longer one is not followed. */
const MOST_DIRECTORY_LENGTH = 512;

/**
 * The commands of a shell line, then what they touch. With `analyze`, the table of programs says what that is, and
 * without it every word is an operand. It is lazy, so that a limit can end it early.
 */
export function* shellResources(
  text: string | undefined,
  cwd: string | undefined,
  style: Style,
  { analyze = false }: { analyze?: boolean | undefined } = {},
): Generator<DerivedResource> {
  const enter = (target: string | undefined, directory: string | undefined) => {
    const path = target === undefined ? undefined : resolveFile(target, directory, style);
    return path !== undefined && path.length <= MOST_DIRECTORY_LENGTH ? path : undefined;
  };
  const line = new ShellLine(text, cwd, enter, analyze);
  const reading = { style, altered: line.altered, analyze };
  // With no resource at all, every scope and grant would cover the line.
  if (line.commands.length === 0) yield { kind: "command", ...(analyze && { analysis: {} }) };

  const analyzed = (analyze ? analyzeLine(line) : []).map((analysis) => {
    const { command, within } = analysis;
    const directories = command.directories.map((start) => within.reduce((from, { file }) => enter(file, from), start));
    return { ...analysis, directories };
  });
  if (!analyze) yield* line.commands.map(commandResource);
  for (const { command, words, access, similar, runsAnyCode, hazards, targets: named, directories } of analyzed) {
    const targets = named.flatMap((use) => [...usedResources(use, directories, reading)]);
    const written = command.words?.map(({ glob }) => glob);
    yield {
      ...commandResource(command),
      ...(written &&
        words !== command.words && { words: words.map(({ glob }) => glob), runs: [written, ...command.runs] }),
      ...(access && { access }),
      analysis: {
        ...(similar !== undefined && { similar }),
        ...(similar !== undefined && runsAnyCode && { runsAnyCode }),
        ...(hazards.length > 0 && { hazards }),
        ...(targets.length > 0 && { targets }),
      },
    };
  }

  for (const { uses, directories } of analyzed) for (const use of uses) yield* usedResources(use, directories, reading);
  const suppliers = new Set(analyzed.filter(({ namesSupplied }) => namesSupplied).map(({ command }) => command));
  for (const { word, access, directories, owner, supplier } of line.files) {
    const isAnalyzed = analyze && (owner !== undefined || (supplier !== undefined && suppliers.has(supplier)));
    if (!isAnalyzed) yield* usedResources({ word, role: access ?? "operand" }, directories, reading);
  }
}

/** What one word stands for, under each directory that the shell may be in. */
function* usedResources(
  { word: { file, tail }, role }: Use,
  directories: Directories,
  { style, altered, analyze }: { style: Style; altered: boolean; analyze: boolean },
): Generator<DerivedResource> {
  if (role === "text") return;
  if (role === "url") {
    const value = file && isLiteral(file) ? readUrl(file.includes("://") ? file : `http://${file}`) : undefined;
    yield { kind: "url", ...(value !== undefined && { value }) };
    return;
  }
  if (role === "delete" ? file === "" : NO_FILE.includes(file)) return;

  const access = role === "write" || role === "delete" ? "write" : "read";
  const mention: DerivedResource = role === "operand" ? { kind: "operand" } : { kind: "path", access };
  const at = (name: string, directory: string | undefined): DerivedResource => {
    const path = resolveFile(name, directory, style);
    const value = path !== undefined && role === "list" ? listedPart(path, directory, style) : path;
    // A long operand is more likely a message than a path, and no reason to refuse the call.
    const isTooLong = role === "operand" && (value ?? "").length > LIMITS.resource_length;
    return value === undefined || isTooLong ? mention : { ...mention, value };
  };
  // A stand-in under any directory, so that a rule on a name is true of a file whose place is not known.
  const anywhere = joinPath([style === "posix" ? "" : "C:", MANY], style);
  const standIn = (name: string | undefined) => (analyze && name && role !== "list" ? [at(`./${name}`, anywhere)] : []);

  if (file === undefined || (altered && !isLiteral(file))) {
    yield* [mention, ...standIn(tail)];
    return;
  }
  for (const name of role === "operand" ? namesIn(file) : [file]) {
    for (const directory of altered ? [undefined] : directories) {
      const resource = at(name, directory);
      yield resource;
      if (resource === mention) yield* standIn(name);
    }
  }
}

/**
 * The directory whose names are seen: a path up to its first wildcard. To see that `.env` is there is not to read it, so
 * below the working directory a name with a dot stands for its folder.
 */
function listedPart(path: string, directory: string | undefined, style: Style): string {
  const segments = segmentsOf(path, style);
  const end = segments.findIndex((name) => !isLiteral(name));
  if (end >= 0) return joinPath(segments.slice(0, end), style);
  const start = directory === undefined ? segments : segmentsOf(directory, style);
  const isBelow = segments.length > start.length && start.every((name, at) => name === segments[at]);
  return isBelow && segments.at(-1)?.includes(".") ? joinPath(segments.slice(0, -1), style) : path;
}

function commandResource({ words, runs }: SimpleCommand): DerivedResource {
  if (!words) return { kind: "command" };
  return {
    kind: "command",
    value: words.map(({ shown }) => shown).join(" "),
    words: words.map(({ glob }) => glob),
    ...(runs.length > 0 && { runs }),
  };
}

/** An argument, and the names that programs find inside one: `--file=x`, `-fx`, `@x`, `HEAD:x`, `file:///x`. */
function namesIn(argument: string): Set<string> {
  const value = argument.slice(argument.indexOf("=") + 1);
  const names = new Set([argument, value, value.slice(value.lastIndexOf("=") + 1)]);
  if (/^-[A-Za-z]/.test(argument)) names.add(argument.slice(2)).add(argument.replace(/^-[A-Za-z]+/, ""));
  for (const name of [...names]) {
    names.add(name.replace(/^(@|file:\/\/)/, ""));
    if (!/:[/\\]{2}|^[A-Za-z]:[/\\]|\s/.test(name)) names.add(name.slice(name.lastIndexOf(":") + 1));
  }
  names.delete("");
  return names;
}

function resolveFile(name: string, directory: string | undefined, style: Style): string | undefined {
  // Some shells expand `.*` to `..`, and those on Windows mount `/c` and `/tmp` where they please.
  const mayClimb =
    !isLiteral(name) && name.split("/").some((part) => part.startsWith(".") && !isLiteral(part) && fits(part, ".."));
  return mayClimb || (style === "windows" && name.startsWith("/")) ? undefined : resolvePath(name, directory, style);
}

const QUOTED = /('[^']*'|"[^"]*")/;
const WORD = /(?:'[^']*'|"[^"]*"|[^\s'"])+/g;

/** As a pattern's last word, `$` says that no other follows. */
const END = /(?<=\S)\s+\$$/;

/** The words of a pattern, in which quotes keep spaces and stars. It names leading words, unless it has an end. */
function parsePattern(pattern: string): string[] {
  const unquote = (piece: string, at: number) => (at % 2 === 1 ? piece.slice(1, -1) : toGlob(piece));
  const words = (pattern.replace(END, "").match(WORD) ?? []).map((word) => word.split(QUOTED).map(unquote).join(""));
  return END.test(pattern) ? words : [...words, MANY];
}

function spellings(words: readonly string[], workspace: Workspace | undefined): (readonly string[])[] {
  const [program = "", ...rest] = words;
  const name = baseName(program);
  const others = new Set([name, ignoresCase(workspace) ? name.toLowerCase() : name]);
  others.delete(program);
  return [words, ...Array.from(others, (other) => [other, ...rest])];
}

/** Simple commands. A pattern gives whole leading words, with `*` for one word and `**` for any number. */
export const commands: ResourceKind = {
  *read({ declaration, text, cwd, style }) {
    for (const resource of shellResources(text, cwd, style, declaration)) {
      // An analyzed command has the access that the table gives it, whatever is declared.
      yield resource.kind === "command" && !declaration.analyze
        ? { ...declaredResource(declaration), ...resource }
        : resource;
    }
  },
  alsoYields: ({ analyze }) => ["path", "operand", ...(analyze ? ["url"] : [])],
  totalLength: "command_length",
  redact: ({ words = [] }) => words.find((word) => !isAssignment(word)) ?? "",
  syntaxFault(pattern) {
    const unquoted = pattern
      .replace(END, "")
      .split(QUOTED)
      .filter((_, at) => at % 2 === 0);
    if (pattern.trim() === "") return "must name a program";
    if (unquoted.some((piece) => /['"]/.test(piece))) return "must close its quotes";
    if (unquoted.some((piece) => /[|&;<>()`$]/.test(piece))) {
      return "must be the words of one command, with no operator, redirection or expansion";
    }
    return undefined;
  },
  compile(patterns, manner) {
    const compiled = patterns.map(parsePattern);
    return (workspace) =>
      ({ words = [], runs = [] }) => {
        const tried = manner === "strict" ? [words] : [words, ...runs].flatMap((run) => spellings(run, workspace));
        return some(tried, (command) => some(compiled, (pattern) => compare(pattern, command)));
      };
  },
  partsOfPattern: (pattern) => parsePattern(pattern).filter(isLiteral),
  partsOf: ({ words = [], runs = [] }) =>
    [words, ...runs].flatMap((run) => [...run, baseName(run[0] ?? ""), baseName(run[0] ?? "").toLowerCase()]),
  extent: (pattern) => ({ value: pattern, words: parsePattern(pattern) }),
  exactPattern: ({ words }) => (words?.every(isLiteral) ? words.map(quote).join(" ") : undefined),
  similarPattern: ({ analysis }) => analysis?.similar,
};
