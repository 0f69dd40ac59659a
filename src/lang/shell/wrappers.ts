/**
 * Programs that run other programs. Their options are not known one by one, so the word after an option is tried both
 * as that option's value and as the program. This can only find too much, and only generous matching uses it.
 */
import { fits, isLiteral, MANY, WILD } from "../glob.ts";
import { baseName, isAssignment } from "./syntax.ts";

const setOf = (names: string): ReadonlySet<string> => new Set(names.split(" "));

const PREFIXES = setOf(
  "builtin busybox caffeinate chrt command doas env exec ionice ltrace nice nocorrect noglob nohup pkexec setsid stdbuf strace sudo time timeout unbuffer unshare watch xargs",
);
/** These take one word of their own before the command. */
const PREFIXES_WITH_OPERAND = setOf("chroot flock runuser taskset");
const SHELLS = setOf("ash bash dash fish ksh mksh sh su zsh");
const TAKE_SCRIPT_OPTION = setOf("flock runuser script su");

/** What a command hands on: other commands, as words, and shell lines. A line with a wildcard cannot be read. */
interface HandedOn {
  readonly commands: Iterable<readonly string[]>;
  readonly lines: readonly string[];
  /** It supplies arguments of its own finding. */
  readonly addsOperands: boolean;
  /** They may run in another directory. */
  readonly elsewhere: boolean;
}

export function programOf(words: readonly string[]): string {
  return baseName(words[0] ?? "").toLowerCase();
}

export function isWrapper(program: string): boolean {
  return [PREFIXES, PREFIXES_WITH_OPERAND, SHELLS, TAKE_SCRIPT_OPTION].some((names) => names.has(program));
}

/** Looks through one wrapper. `words` start at the program. */
export function handedOn(words: readonly string[]): HandedOn {
  const program = programOf(words);
  const rest = words.slice(1);
  const commands = commandsOf(program, rest);
  const executes = program === "find" && rest.some(isFindAction);
  return {
    commands,
    lines: linesOf(program, rest),
    addsOperands: program === "xargs" || executes,
    elsewhere:
      program === "chroot" ||
      program === "su" ||
      (executes && rest.some((word) => word === "-execdir" || word === "-okdir")) ||
      (program === "env" && rest.some((word) => /^(-[a-z]*C|--ch)/.test(word))) ||
      (program === "sudo" && rest.some((word) => /^(-[A-Za-z]*[DRi]|--ch|--login)/.test(word))),
  };
}

function commandsOf(program: string, rest: readonly string[]): Iterable<readonly string[]> {
  if (program === "find") return findActions(rest);
  if (program === "xargs") return afterOptions([...withReplacements(rest), MANY], 0);
  if (program === "command" && /^-[vV]$/.test(rest[0] ?? "")) return [];
  if (PREFIXES_WITH_OPERAND.has(program)) return afterOptions(rest, 1);
  return PREFIXES.has(program) ? afterOptions(rest, 0) : [];
}

function* afterOptions(words: readonly string[], operands: number): Generator<readonly string[]> {
  let certain = 0;
  for (const [at, word] of words.entries()) {
    if (word.startsWith("-") || isAssignment(word) || /^[\d.]+[smhd]?$/.test(word)) continue;
    yield words.slice(at);
    const mayBeValue = /^-(?!-$)[^=]*$/.test(words[at - 1] ?? "");
    if (!mayBeValue && ++certain > operands) return;
  }
}

/** `xargs -I NAME` puts its input wherever that name is written. */
function withReplacements(words: readonly string[]): string[] {
  const option = /^(-[0oprtx]*[IJi]|--replace=?)/;
  const at = words.findIndex((word) => option.test(word));
  const written = words[at];
  if (written === undefined) return [...words];
  const attached = written.replace(option, "");
  const end = attached === "" && /[IJ]$/.test(written) ? at + 1 : at;
  const name = (end > at ? words[end] : attached) || "{}";
  return [...words.slice(0, at), ...words.slice(end + 1).map((word) => (word.includes(name) ? WILD : word))];
}

function isFindAction(word: string): boolean {
  return /^-(exec|ok)(dir)?$/.test(word);
}

function* findActions(words: readonly string[]): Generator<readonly string[]> {
  let action: string[] | undefined;
  for (const word of words) {
    if (!action) {
      if (isFindAction(word)) action = [];
      else if (fits(word, "-exec")) yield [MANY];
    } else if (word === ";" || (word === "+" && action.at(-1) === MANY)) {
      yield action;
      action = undefined;
    } else {
      action.push(word.includes("{}") ? MANY : word);
    }
  }
  if (action) yield action;
}

function linesOf(program: string, rest: readonly string[]): string[] {
  const operands = rest.filter((word) => !/^[-+]/.test(word));
  if (program === "eval") return [rest.slice(rest[0] === "--" ? 1 : 0).join(" ")];
  if (program === "trap") return operands.slice(0, 1);
  if (program === "alias") return operands.map((word) => word.slice(word.indexOf("=") + 1));
  if (program === "watch") return [rest.slice(rest.findIndex((word) => !/^[-\d]/.test(word))).join(" ")];
  // `env -S` splits a string by rules of its own.
  if (program === "env") return rest.some((word) => /^(-[a-z]*S|--s)/.test(word)) ? [WILD] : [];
  if (!SHELLS.has(program) && !TAKE_SCRIPT_OPTION.has(program)) return [];

  if (rest.some((word) => word.startsWith("--command="))) return [WILD];
  const option = rest.findIndex((word) => (/^-[A-Za-z]+$/.test(word) && word.includes("c")) || word === "--command");
  if (option >= 0) {
    const after = rest.slice(option + 1);
    // Where more options follow, it is not certain which word is the script.
    const isPlain = !/[oO]/.test(rest[option] ?? "") && !/^[-+]/.test(after[0] ?? "");
    return isPlain || rest[option] === "--command" ? after.slice(0, 1) : after.filter((word) => !/^[-+]/.test(word));
  }
  if (!SHELLS.has(program) || rest[0] === "--version") return [];
  // A script file is beyond what rules can see. Anything else may be a shell that reads commands from its input.
  const [script = ""] = rest.filter((word) => !/^-[eunvx]+$/.test(word));
  return program !== "su" && isLiteral(script) && /^(?!\/dev\/|\/proc\/)[^-+]/.test(script) ? [] : [WILD];
}
