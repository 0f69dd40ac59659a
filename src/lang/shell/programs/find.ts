/** `find`, whose words are an expression, and the files that it hands to `-exec` or down a pipe to `xargs`. */
import { isLiteral, MANY } from "../../glob.ts";
import { literal, type ShellWord } from "../words.ts";
import { derived, lists, mayBeOption, spelling, splits, type Usage } from "./program.ts";
import { sourceFiles } from "./sources.ts";

/** The parts of an expression that only test or print, by what follows each. */
export const FLAGS =
  "( ) ! , -a -and -o -or -not -true -false -print -print0 -ls -prune -quit -depth -empty -executable -readable " +
  "-writable -xdev -mount -daystart -nouser -nogroup";
export const TESTS =
  "-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -type -xtype -maxdepth " +
  "-mindepth -size -mtime -mmin -atime -amin -ctime -cmin -newermt -perm -user -group -links -inum";
export const FILE_TESTS = "-newer -anewer -cnewer -samefile";

function startsAndExpression(words: readonly ShellWord[]) {
  const found = words.findIndex((word) => /^[-(!]/.test(spelling(word)));
  const end = found < 0 ? words.length : found;
  return { starts: end > 0 ? words.slice(0, end) : [literal(".")], expression: words.slice(end) };
}

/** Where the command of an `-exec` ends. */
function actionEnd(words: readonly ShellWord[]): number {
  return words.findIndex(({ glob }, at) => glob === ";" || (glob === "+" && words[at - 1]?.glob === "{}"));
}

export function parseFind(words: readonly ShellWord[], usage: Usage): void {
  const { starts, expression } = startsAndExpression(words.slice(lists("-H -L -P -E", words[0]?.glob ?? "?") ? 1 : 0));
  for (const word of starts) {
    if (mayBeOption(word)) usage.unknown(word);
    usage.use(word, "list");
  }

  for (let at = 0; at < expression.length; ) {
    const word = expression[at++] as ShellWord;
    const isText = lists(`${TESTS} -printf`, word.glob);
    if (isText || lists(FILE_TESTS, word.glob)) {
      const value = expression[at++];
      if (!value || splits(value)) usage.unknown(value ?? word);
      else usage.use(value, isText ? "text" : "list");
    } else if (word.glob === "-delete") {
      usage.hazards.add(word);
      for (const { file } of starts) usage.use(derived(file && `${file}/${MANY}`), "delete");
    } else if (!lists(FLAGS, word.glob)) {
      // What follows may be a command, so each word of it must be spelled.
      const rest = expression.slice(at);
      const end = word.glob === "-exec" ? actionEnd(rest) : -1;
      if (end > 0) usage.inner = rest.slice(0, end);
      for (const other of [word, ...rest]) usage.hazards.add(other);
      for (const other of rest.slice(end + 1)) usage.use(other, "operand");
      usage.offered = false;
      return;
    }
  }
}

/**
 * The files that pass all of `find`'s tests, if those keep to source code. A wider name would not do: unlike the
 * shell's, `find`'s wildcards match hidden files.
 */
function foundFiles(words: readonly ShellWord[]): ShellWord[] | undefined {
  const { starts, expression } = startsAndExpression(words);
  const texts = expression.map(({ glob }) => glob);
  if (![...starts, ...expression].every(({ glob }) => isLiteral(glob))) return undefined;

  let names: string[] = [];
  for (let at = 0; at < texts.length; ) {
    const [first = "", second = ""] = texts.slice(at, at + 2);
    if (first === "(") {
      const group = texts.slice(at + 1, texts.indexOf(")", at));
      const isNames = group.every((text, index) => index % 3 === 1 || text === (index % 3 === 0 ? "-name" : "-o"));
      if (!isNames || group.length % 3 !== 2) return undefined;
      names = group.filter((_, index) => index % 3 === 1);
      at += group.length + 2;
    } else if (lists("! -not", first) && lists(TESTS, second)) at += 3;
    else if (lists(TESTS, first)) {
      if (first === "-name") names = [second];
      at += 2;
    } else return undefined;
  }
  return sourceFiles(starts, names);
}

/** A command with the files that `find` gives it written in. */
export interface Handed {
  /** The folders that are searched, unless `find` is a command of its own. */
  readonly listed: readonly ShellWord[];
  readonly words: readonly ShellWord[];
  /** Where that command starts, if `xargs` may split a name at its spaces and so read any file. */
  readonly splitsAt?: number;
}

/** Passes some of its lines on as they are. No word has a space or a wildcard. */
const FILTER = /^(sort|(head|tail)( -\d+| -n \d+)?|grep( -[viEF]+)* [^- ]\S*)$/;
const XARGS_FLAGS = "-0 -r --null --no-run-if-empty";

/** Reads `find … -exec COMMAND {} +`, or `find … | xargs COMMAND` with the commands before it in `pipe`. */
export function handedFiles(words: readonly ShellWord[], pipe: readonly (readonly ShellWord[])[]): Handed | undefined {
  const [program, ...rest] = words;
  if (program?.glob === "find") {
    const at = rest.findIndex(({ glob }) => glob === "-exec");
    const action = rest.slice(at + 1, -1);
    const files =
      at >= 0 && at + 1 + actionEnd(rest.slice(at + 1)) === rest.length - 1 && foundFiles(rest.slice(0, at));
    const [place, ...others] = action.filter(({ glob }) => !isLiteral(glob) || glob.includes("{}"));
    if (!files || place?.glob !== "{}" || others.length > 0) return undefined;
    const listed = startsAndExpression(rest).starts;
    return { listed, words: action.flatMap((word) => (word === place ? files : [word])) };
  }

  const [[finder, ...terms] = [], ...filters] = pipe;
  if (program?.glob !== "xargs" || finder?.glob !== "find") return undefined;
  const asText = (filter: readonly ShellWord[]) => filter.map(({ glob }) => glob.replace(/\s/g, "_")).join(" ");
  if (!filters.map(asText).every((text) => isLiteral(text) && FILTER.test(text))) return undefined;
  const print = /^-print0?$/.exec(terms.at(-1)?.glob ?? "")?.[0];
  const files = foundFiles(print ? terms.slice(0, -1) : terms);
  const start = rest.findIndex(({ glob }) => !lists(XARGS_FLAGS, glob));
  if (!files || start < 0) return undefined;
  const takesNull = rest.slice(0, start).some(({ glob }) => lists("-0 --null", glob));
  const isExact = print === "-print0" && takesNull && filters.length === 0;
  return { listed: [], words: [...rest.slice(start), ...files], ...(!isExact && { splitsAt: start + 1 }) };
}
