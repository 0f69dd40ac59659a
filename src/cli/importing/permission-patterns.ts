/**
 * Spells the specifiers of Claude Code's permissions as patterns. Where the two languages differ, a pattern that restricts
 * matches more than its source, and one that permits matches less.
 */
import { posix } from "node:path";
import { MAY_END_IN_COLON, unquoted, withoutBraces, wordPatterns } from "../../core/release/foreign-patterns.ts";
import { patternFault } from "../../core/resources/patterns.ts";

/** The folders that a path may start from: absolute, with forward slashes. */
export interface Places {
  readonly home: string;
  readonly project: string;
  /** Where a path with one leading slash starts, unless that is the workspace. */
  readonly anchor?: string | undefined;
}

/** A `*` is any text, spaces too. A final `:*`, or a final ` *` that is the only star, also matches the bare command. */
function readCommand(specifier: string): { text: string; isPrefix: boolean } {
  const isPrefix = /:\*$|^[^*]*\s\*$/.test(specifier);
  return { text: (isPrefix ? specifier.slice(0, -2) : specifier).trim(), isPrefix };
}

/** A line that the specifier matches, on which to try its patterns. */
export function sampleLine(specifier: string): string {
  return readCommand(specifier).text.replaceAll("*", "x");
}

function usable(kind: string, patterns: readonly string[] = []): string[] {
  return patterns.some((pattern) => patternFault(kind, pattern)) ? [] : [...new Set(patterns)];
}

/** What the shell reads by rules of its own, outside quotes. */
const SHELL_SYNTAX = /[\\?[\]{}^]/;

/** None, if the specifier is not the plain words of one command. */
export function permittedCommands(specifier: string): string[] {
  const { text, isPrefix } = readCommand(specifier);
  if (SHELL_SYNTAX.test(unquoted(text))) return [];
  const words = text.replace(
    /('[^']*'|"[^"]*")|((?<=^|\s)\*+(?=\s))|\*+/g,
    (_, quoted, word) => quoted ?? (word ? "* **" : "*"),
  );
  return usable("command", [isPrefix || text.endsWith("*") ? words : `${words} $`]);
}

/** None, if the specifier is not the plain words of one command. */
export function restrictedCommands(specifier: string): string[] {
  const { text, isPrefix } = readCommand(specifier);
  if (SHELL_SYNTAX.test(unquoted(text)) || /['"].*\*.*['"]/s.test(text)) return [];
  // Older versions took `npm run deploy:*` for any text after `deploy`, and so may its author.
  const scripts = specifier.endsWith(":*") && MAY_END_IN_COLON.test(text) ? [specifier] : [];
  const patterns = wordPatterns(text, !isPrefix);
  return usable("command", patterns && [...patterns, ...scripts]);
}

/** Words that follow a star may lie inside one quoted argument, as in `psql *DROP TABLE*`. */
export function mayLieInQuotes(specifier: string): boolean {
  return /\*.*[^\s*]\s+[^\s*]/s.test(readCommand(specifier).text);
}

/** A regular expression for a text in which `*` is any characters. */
export function wildcardExpression(text: string, any = ".*"): string {
  return text.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, any);
}

/** A regular expression that finds the specifier's text in a line, from the start of a word. */
export function lineExpression(specifier: string): string {
  const { text, isPrefix } = readCommand(specifier);
  const end = text.endsWith("*") ? "" : isPrefix ? "($|[\\s;&|)`])" : "\\s*($|[\\n;&|)`])";
  return `(^|[\\s;&|(\`])${wildcardExpression(text).replace(/\s+/g, "\\s+")}${end}`;
}

/** A regular expression that finds a path under `~/` in a line. The service knows no home, so it is opaque as a path. */
export function homeExpression(specifier: string): string {
  const rest = wildcardExpression(specifier.slice(1).replace(/(\/\*\*|\/)+$/, ""), "\\S*");
  return `(~|\\$HOME|\\$\\{HOME\\})"?${rest}($|[\\s/;&|)"'])`;
}

/** A gitignore pattern, with the folder that it starts from. That is the workspace, if there is none. */
function readPath(specifier: string, { home, project, anchor }: Places): { start?: string | undefined; rest: string } {
  if (specifier.startsWith("//")) {
    // On Windows, C:\Users is written //c/Users.
    const drive = /^[a-z]:/i.test(home) ? /^\/\/([a-z])(?=\/|$)/i.exec(specifier)?.[1] : undefined;
    return drive ? { start: `${drive}:`, rest: specifier.slice(3) } : { start: "/", rest: specifier };
  }
  if (/^~(\/|$)/.test(specifier)) return { start: home, rest: specifier.slice(1) };
  if (/^[a-z]:[/\\]/i.test(specifier)) {
    return { start: specifier.slice(0, 2), rest: specifier.slice(2).replaceAll("\\", "/") };
  }
  const start = specifier.startsWith("/") ? anchor : undefined;
  return { start: start ?? (specifier.split("/").includes("..") ? project : undefined), rest: specifier };
}

/** What to tell the author of a path that looks absolute and is not. */
export function slashNote(specifier: string): string | undefined {
  if (!/^\/(Users|home|root|etc|var|tmp|usr|opt)\//.test(specifier)) return undefined;
  return "As in Claude Code, one leading slash starts at the project or the settings' folder. An absolute path has two.";
}

const GLOB_SYNTAX = /\\(.)|\[[^\]/]+\]|\?/g;

/** In gitignore a name takes in all that lies below it, and `**` inside a name is one star. */
function spellPath(start: string | undefined, rest: string): string {
  const names = rest.split("/").map((name) => (name === "**" ? name : name.replace(/\*+/g, "*")));
  return posix.join(start ?? ".", ...names, "**").replace(/(?<=^|\/)\*\*(\/\*\*)+(?=\/|$)/g, "**");
}

const unescaped = (character: string) => (character === "*" ? "[*]" : character);

/** Undefined if it lies in the workspace, and none if it cannot be spelled. */
export function permittedPaths(specifier: string, places: Places): string[] | undefined {
  const { start, rest } = readPath(specifier, places);
  if (start === undefined) return undefined;
  if (Array.from(rest.matchAll(GLOB_SYNTAX)).some(([, escaped]) => escaped === undefined)) return [];
  const pattern = spellPath(
    start,
    rest.replace(GLOB_SYNTAX, (_, escaped: string) => unescaped(escaped)),
  );
  // Whoever writes `docs/*.md` means files, and not the contents of folders with such names.
  return usable("path", [/[^*]\*\/?$|\*[^*/]+$/.test(rest) ? pattern.replace(/\/\*\*$/, "") : pattern]);
}

/** None, if it cannot be spelled. */
export function restrictedPaths(specifier: string, places: Places): string[] {
  const patterns = withoutBraces(specifier)?.flatMap((each) => {
    const { start, rest } = readPath(each, places);
    const widened = rest.replace(GLOB_SYNTAX, (_, escaped?: string) => (escaped ? unescaped(escaped) : "*"));
    const pattern = spellPath(start, widened);
    const floats = start === undefined && /^(\.\/)?(\*\*\/|[^/]+(\/|\/\*\*)?$)/.test(rest);
    if (pattern === "**" || (!floats && !pattern.startsWith("**/"))) return [pattern];
    // Here a leading `**/` would also match above the workspace, and so deny all of one that lies in `/build`.
    const below = pattern.replace(/^\*\*\//, "");
    return [below, `*/**/${below}`];
  });
  return usable("path", patterns);
}

/** None, if the specifier is no `domain:`, or has a star that is not its first label. */
export function sitePatterns(specifier: string, schemes: readonly string[]): string[] {
  const host = /^domain\s*:\s*([^\s/:]+|\[[\da-f:]+\])$/i.exec(specifier)?.[1];
  return usable("url", host ? schemes.map((scheme) => `${scheme}://${host}:*`) : []);
}
