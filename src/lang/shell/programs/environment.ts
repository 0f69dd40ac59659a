/** Variables and wrappers that change how long or how loudly a program runs, and not what it does. */
import { isAssignment } from "../syntax.ts";
import type { ShellWord } from "../words.ts";
import { lists, splits } from "./program.ts";

const HARMLESS_VARIABLES =
  "CI NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE TERM COLUMNS LINES TZ DEBUG VERBOSE NODE_ENV NODE_NO_WARNINGS " +
  "PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING PYTHONUTF8 PYTHONFAULTHANDLER MPLBACKEND " +
  "RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR CGO_ENABLED GOOS GOARCH OMP_NUM_THREADS";

export function isHarmlessAssignment({ glob }: ShellWord): boolean {
  const [, name = "", value = ""] = /^(\w+)=([\w.,:*-]*)$/.exec(glob) ?? [];
  // In some encodings a backslash can be half of a character, which would change how a script is read.
  if (/^(LANG|LANGUAGE|LC_[A-Z]+)$/.test(name)) return /^(C|POSIX|\w+\.utf-?8)$/i.test(value);
  // Python imports the module of a dotted category.
  if (name === "PYTHONWARNINGS") return !value.includes(".");
  if (name === "PAGER" || name === "GIT_PAGER") return value === "cat" || value === "";
  return name !== "" && lists(HARMLESS_VARIABLES, name);
}

const DECIDES_PROGRAMS = /^(PATH|path|IFS|ENV|HOME|POSIXLY_CORRECT|(BASH|LD|DYLD|GIT|GREP|RIPGREP|XDG)_\w+)\+?=/;

/** Whether, after this command, a known program may be another or take other options. */
export function changesPrograms(words: readonly ShellWord[]): boolean {
  const program = words.find(({ glob }) => !isAssignment(glob))?.glob;
  if (program === "hash") return true;
  const assigns = program === undefined || lists("export declare typeset local readonly", program);
  return assigns && words.some((word) => DECIDES_PROGRAMS.test(word.glob) && !isHarmlessAssignment(word));
}

const DURATION = String.raw`[\d.]+[smhd]?`;

/** Each matches a wrapper's own words, with a space after each. */
const WRAPPERS = [
  String.raw`timeout ((--foreground|--preserve-status|-v|-k ${DURATION}|--kill-after=${DURATION}|-s \w+|--signal=\w+) )*${DURATION} `,
  String.raw`nice (-n -?\d+ |-n?\d+ )?`,
  String.raw`stdbuf (-[ioe] ?(L|\d+) )+`,
  "time (-p )?",
  "nohup ",
  "env ",
  "command ",
].map((words) => new RegExp(`^(/usr/bin/|/bin/)?${words}(?!-)`));

const MOST_WRAPPER_WORDS = 8;
const MOST_WRAPPERS = 32;

/** The command inside harmless wrappers and variables, and without git's `-C`, which is a `cd` by another name. */
export function pastHarmless(written: readonly ShellWord[]): { words: readonly ShellWord[]; within: ShellWord[] } {
  let words = written;
  let takesVariables = true;
  for (let passed = 0; passed < MOST_WRAPPERS; passed++) {
    const [first] = words;
    const isVariable: boolean = takesVariables && first !== undefined && isHarmlessAssignment(first);
    const leading = words.slice(0, MOST_WRAPPER_WORDS).map(({ glob }) => `${glob.includes(" ") ? "?" : glob} `);
    const own = WRAPPERS.map((wrapper) => wrapper.exec(leading.join(""))?.[0]).find(Boolean);
    const length: number = isVariable ? 1 : (own ?? "").split(" ").length - 1;
    const next = words[length];
    takesVariables = isVariable || (own ?? "").endsWith("env ");
    if (length === 0 || !next || (isAssignment(next.glob) && !takesVariables)) break;
    if (words.slice(length).every(({ glob }) => isAssignment(glob))) break;
    words = words.slice(length);
  }

  const within: ShellWord[] = [];
  while (words[0]?.glob === "git" && within.length < MOST_WRAPPERS) {
    const [git, option, directory] = words;
    if (option?.glob === "--no-pager" && directory?.glob !== "--no-pager") words = [git, ...words.slice(2)];
    else if (option?.glob === "-C" && directory && !splits(directory)) {
      within.push(directory);
      words = [git, ...words.slice(3)];
    } else break;
  }
  return { words, within };
}
