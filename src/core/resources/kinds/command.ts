/** Shell lines. This module brings in the shell's parser, so the hook loads it only for a call that has a command. */
import { LIMITS } from "../../../../schemas/limits.ts";
import type { Workspace } from "../../../../schemas/resources.ts";
import { compare, fits, isLiteral, MANY, toGlob } from "../../../lang/glob.ts";
import { some } from "../../../lang/kleene.ts";
import { ShellLine, type SimpleCommand } from "../../../lang/shell/line.ts";
import { baseName, isAssignment, quote } from "../../../lang/shell/syntax.ts";
import { declaredResource, type ResourceKind } from "../kind.ts";
import type { DerivedResource } from "../resource.ts";
import { ignoresCase, resolvePath, type Style } from "./path.ts";

/** What a redirection can name without touching a file. */
const NO_FILE: readonly (string | undefined)[] = ["", "/dev/null", "/dev/stdout", "/dev/stderr"];

/** Every relative operand repeats the directory, so a `cd` to a longer one is not followed. */
const MOST_DIRECTORY_LENGTH = 512;

/** The commands of a shell line, then its redirections and operands. It is lazy, so that a limit can end it early. */
export function* shellResources(
  text: string | undefined,
  cwd: string | undefined,
  style: Style,
): Generator<DerivedResource> {
  const line = new ShellLine(text, cwd, (target, directory) => {
    const path = resolveFile(target, directory, style);
    return path !== undefined && path.length <= MOST_DIRECTORY_LENGTH ? path : undefined;
  });
  // With no resource at all, every scope and grant would cover the line.
  if (line.commands.length === 0) yield { kind: "command" };
  yield* line.commands.map(commandResource);

  for (const { word, access, directory } of line.files) {
    const { file } = word;
    if (NO_FILE.includes(file)) continue;
    const mention = access ? { kind: "path", access } : { kind: "operand" };
    if (file === undefined || (line.altered && !isLiteral(file))) {
      yield mention;
      continue;
    }
    for (const name of access ? [file] : namesIn(file)) {
      const value = resolveFile(name, line.altered ? undefined : directory, style);
      // A long operand is more likely a message than a path, and no reason to refuse the call.
      yield value === undefined || (!access && value.length > LIMITS.resource_length) ? mention : { ...mention, value };
    }
  }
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

/** The words of a pattern, in which quotes keep spaces and stars. It names leading words, so any may follow. */
function parsePattern(pattern: string): string[] {
  const unquote = (piece: string, at: number) => (at % 2 === 1 ? piece.slice(1, -1) : toGlob(piece));
  const words = (pattern.match(WORD) ?? []).map((word) => word.split(QUOTED).map(unquote).join(""));
  return [...words, MANY];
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
    for (const resource of shellResources(text, cwd, style)) {
      yield resource.kind === "command" ? { ...declaredResource(declaration), ...resource } : resource;
    }
  },
  alsoYields: ["path", "operand"],
  totalLength: "command_length",
  redact: ({ words = [] }) => words.find((word) => !isAssignment(word)) ?? "",
  syntaxFault(pattern) {
    const unquoted = pattern.split(QUOTED).filter((_, at) => at % 2 === 0);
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
  extent: (pattern) => ({ value: pattern, words: parsePattern(pattern) }),
  exactPattern: ({ words }) => (words?.every(isLiteral) ? words.map(quote).join(" ") : undefined),
  similarPattern: ({ analysis }) => analysis?.similar,
};
