/** Recognises patterns in another tool's syntax, which here match little or nothing, and spells them in ours. */
import { patternFault } from "../resources/patterns.ts";

/** Why a pattern does not mean what it seems to, and what to write. */
export interface Misspelling {
  /** False if the pattern also has a sensible meaning as it stands. */
  readonly certain: boolean;
  readonly advice: string;
}

/** What a pattern seems to mean. With no `instead`, our syntax has no spelling for that. */
interface Diagnosis {
  readonly why: string;
  readonly instead?: readonly string[] | undefined;
  readonly doubtful?: boolean;
}

/**
 * @param forbids - A call that the pattern misses gets through, so a pattern that is merely narrow is worth a word.
 * @param beside - The patterns in the same list, which may make up for this one.
 */
export function misspelling(
  kind: string,
  pattern: string,
  forbids: boolean,
  beside: readonly string[] = [],
): Misspelling | undefined {
  const diagnosis = read(kind, pattern, forbids);
  if (!diagnosis) return undefined;
  const spelled = [...new Set(diagnosis.instead?.flatMap((each) => respelled(kind, each, forbids, 3)))];
  const usable = spelled.length > 0 && spelled.every((each) => !patternFault(kind, each));
  if (usable && spelled.every((each) => beside.includes(each))) return undefined;
  const write = usable ? ` Write ${spelled.map((each) => `"${each}"`).join(" and ")}.` : "";
  return { certain: !diagnosis.doubtful, advice: diagnosis.why + write };
}

/** One pattern can hold several foreign forms, as `Read(~/*.{pem,key})` does. */
function respelled(kind: string, pattern: string, forbids: boolean, rounds: number): readonly string[] {
  const instead = rounds > 0 ? read(kind, pattern, forbids)?.instead : undefined;
  return instead?.flatMap((each) => respelled(kind, each, forbids, rounds - 1)) ?? [pattern];
}

const PERMISSION =
  /^(?:Bash|PowerShell|Shell|Read|Edit|MultiEdit|Write|Glob|Grep|WebFetch|run_shell_command)\((.+)\)$/s;

/** A command without its quoted parts, whose characters are meant as they are. */
export function unquoted(command: string): string {
  return command.replace(/'[^']*'|"[^"]*"/g, "_");
}

function read(kind: string, pattern: string, forbids: boolean): Diagnosis | undefined {
  const inner = PERMISSION.exec(pattern)?.[1];
  if (inner) return { why: "A pattern has no tool's name around it.", instead: [inner.replace(/^\/\//, "/")] };
  const bare = kind === "command" ? unquoted(pattern) : pattern;
  const general = readRegularExpression(kind, pattern, bare) ?? readGlob(kind, pattern, bare);
  if (general) return general;
  if (kind === "command") return readCommand(pattern, bare, forbids);
  if (kind === "path" || kind === "operand") return readPath(pattern, forbids);
  return kind === "url" || kind === "email" ? readDomain(kind, pattern) : undefined;
}

const REGULAR_EXPRESSION =
  /^\^|^(re|regexp?):|[\w*)/]\$$(?<!^[\\/]{2}.*)|\([^()|]*\|[^()]*\)|\.[*+]\\\.|\\[sdw][+*](?!\*)(?![./\\])|(^|[\s/])\.\+/;

/** With `**` it is a glob for hidden files, as `.*.swp` may be too. */
const PATH_DOT_STAR = /^(?!.*\*\*)\.\*[/\\]/;

/** `.env.*` and `rm .*` are sound globs, so `.*` counts only where a glob would hardly have it. */
const DOT_STAR: Readonly<Record<string, RegExp>> = {
  command: /\.\*-| \.\* |^\.\*|\\[sb]\b/,
  path: PATH_DOT_STAR,
  operand: PATH_DOT_STAR,
  url: /\/\.\*|\\\./,
};

function readRegularExpression(kind: string, pattern: string, bare: string): Diagnosis | undefined {
  const dotStar = Object.hasOwn(DOT_STAR, kind) ? DOT_STAR[kind] : /^\.\*|[/_-]\.\*|\\\./;
  if (!REGULAR_EXPRESSION.test(bare) && !dotStar?.test(bare)) return undefined;
  const text = pattern
    .replace(/^(re|regexp?):|\^|\$$|\\b/g, "")
    .replace(/\((?:\?:)?([^()]*\|[^()]*)\)/g, (_, choices: string) => `{${choices.replaceAll("|", ",")}}`)
    .replace(/\\s[+*]?/g, " ")
    .replace(/(?<!\\)\.[*+]|\\[dw][+*]?/g, "*")
    .replace(/\\([./-])/g, "$1")
    .replace(/^https\?/, "*");
  const why = "A pattern is no regular expression: * is its only wildcard. An `expr` with `matches` takes one.";
  if (/[\\()+?|[]/.test(text)) return { why };
  if (kind === "command") return { why, instead: wordPatterns(text, pattern.endsWith("$")) };
  if (kind === "url") return { why, instead: [text.replace(/\/\*$/, "/**")] };
  const isPath = kind === "path" || kind === "operand";
  return { why, instead: [isPath ? text.replace(/^\*\/|^(?=\*)/, "**/").replace(/\/\*$/, "/**") : text] };
}

const BRACES = /\{([^{},]*,[^{}]*)\}/;
/** A range, or one letter in both cases. Other brackets are common in real names, such as `app/[id]`. */
const CLASS = /\[[!^]?(\w-\w)+\]|\[([a-z])\2\]/gi;
const MOST_SPELLINGS = 16;

/** The patterns that `{a,b}` stands for, unless they are very many. */
export function withoutBraces(pattern: string): string[] | undefined {
  let patterns = [pattern];
  while (patterns.some((each) => BRACES.test(each))) {
    patterns = patterns.flatMap((each) =>
      (BRACES.exec(each)?.[1] ?? "").split(",").map((choice) => each.replace(BRACES, () => choice)),
    );
    if (patterns.length > MOST_SPELLINGS) return undefined;
  }
  return patterns;
}

function readGlob(kind: string, pattern: string, bare: string): Diagnosis | undefined {
  if (BRACES.test(bare)) return { why: "Braces are ordinary characters.", instead: withoutBraces(pattern) };
  // A question mark also starts a URL's query, and a long path on Windows.
  const marks = kind !== "url" && !/:\/\/|\?\w+=|^[\\/]{2}\?/.test(bare) && bare.includes("?");
  if (!marks && bare.search(CLASS) < 0) return undefined;
  const instead = [pattern.replace(CLASS, "?").replace(/\*?\?[?*]*/g, "*")];
  return { why: "? and brackets are ordinary characters, and the only wildcard is *, for any text.", instead };
}

/** Scripts and tasks are often named with a colon, as in `npm run test:unit`. So are images, and files on a host. */
export const MAY_END_IN_COLON =
  /^((npm|pnpm|bun|deno|composer) (run|run-script|task)|yarn( run)?|pnpm|rake|rails|task|nx run|mise run|\S*gradlew?|mvn|php artisan|docker (pull|push|run)|scp|rsync) \S+$/;

function readCommand(pattern: string, bare: string, forbids: boolean): Diagnosis | undefined {
  if (bare.endsWith(":*")) {
    const start = pattern.slice(0, -2).trim();
    const why = "Here :* is a colon and then any text. Further words may follow any pattern.";
    return { why, instead: [start], doubtful: MAY_END_IN_COLON.test(start) };
  }
  // Whoever writes ** knows that * is one word.
  const words = bare.trim().split(/\s+/);
  if (words.includes("**")) return undefined;
  const isValue = (at: number) => words[at - 1]?.startsWith("-") === true;
  const why = "A * stays within one word, and ** stands for any number of words.";
  if (words.some((word) => /\*--|^\*-/.test(word))) return { why, instead: wordPatterns(pattern) };

  const mayBeMany = (word: string, at: number) =>
    !isValue(at) &&
    (word === "*" ? at > 0 && (at === 1 || /^-|^$/.test(words[at + 1] ?? "")) : /^\*[^/]+\*$/.test(word));
  return forbids && words.some(mayBeMany) ? { why, instead: wordPatterns(pattern), doubtful: true } : undefined;
}

/**
 * Command patterns for a text in which `*` crosses spaces. They match every command whose words fit that text, and
 * unless it is `whole` those with further words. Undefined if they are very many.
 */
export function wordPatterns(text: string, whole = false): string[] | undefined {
  let spellings = [text.trim().replace(/\s+/g, " ").replace(/\*+/g, "*")];
  // Inside a word a star may end that word or not. At a word's edge, one spelling covers both.
  const inside = /(?<=[^\s*])\*(?=[^\s*])/;
  while (spellings.some((each) => inside.test(each))) {
    spellings = spellings.flatMap((each) => [each.replace(inside, "\0"), each.replace(inside, "* *")]);
    if (spellings.length > MOST_SPELLINGS) return undefined;
  }
  const spread = (word: string) => (word === "*" ? "**" : word.replace(/^\*/, "** *").replace(/\*$/, "* **"));
  return spellings.map((each) =>
    each
      .split(" ")
      .map(spread)
      .join(" ")
      .replace(/\*\*( \*\*)+(?= |$)/g, "**")
      .replace(/ \*\*$/, "")
      .replaceAll("\0", "*")
      .concat(whole && !each.endsWith("*") ? " $" : ""),
  );
}

function readPath(pattern: string, forbids: boolean): Diagnosis | undefined {
  const home = /^(~|\$HOME|\$\{HOME\}|%USERPROFILE%)(?=[/\\]|$)/i;
  if (home.test(pattern)) {
    // Any folder of that name is right for forbidding, and far too much for permitting.
    const instead = [pattern.replace(home, forbids ? "**" : "/home/NAME")];
    return { why: "The service knows no home folder.", instead };
  }
  if (/^(\$\{\w+\}|\$[A-Z_]+|%\w+%)[/\\]/.test(pattern)) {
    return { why: "Variables are not expanded. Write the folder in full, or from the workspace." };
  }
  if (pattern.startsWith("!")) return { why: "A ! negates nothing. Put the pattern under `except`, without it." };
  if (!forbids || !/[^*/]\/$/.test(pattern)) return undefined;
  return { why: "A final / names only the folder, not what is in it.", instead: [`${pattern}**`], doubtful: true };
}

function readDomain(kind: "url" | "email", pattern: string): Diagnosis | undefined {
  const [, host, path = ""] = /^(?:domain:\s*|@|(?=[\w*-]+\.))([\w.*-]+)(\/.*)?$/.exec(pattern) ?? [];
  if (host === undefined) return undefined;
  if (kind === "email") return { why: "A pattern is a whole address.", instead: [`*@${host}`] };
  return { why: "A pattern is a whole URL.", instead: [`*://${host}:*${path}`] };
}
