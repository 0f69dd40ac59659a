/** The shell's own commands, and small programs that report on the system. */
import { isLiteral, MANY } from "../../glob.ts";
import { activatedScript } from "../line.ts";
import { literal, type ShellWord, UNKNOWN } from "../words.ts";
import { isHarmlessAssignment } from "./environment.ts";
import { each, lists, type Program, type Programs, spelled, splits, type Usage } from "./program.ts";

const REPORTER = { access: "read", operands: ["text"] } as const satisfies Program;

/** A wildcard among them lists a directory. */
function printWords(words: readonly ShellWord[], usage: Usage): void {
  for (const word of words) if (word.glob === MANY && word.file) usage.use(word, "list");
}

function parsePrintf([format, ...values]: readonly ShellWord[], usage: Usage): void {
  if (!format) return;
  // `-v` and `%n` assign, and zsh evaluates the value of a numeric conversion, which can run a command.
  const others = format.glob.replace(/%(%|-?\d*(\.\d+)?[sbq])/g, "");
  const isNumeric =
    !others.replace(/%[-+0]?\d*(\.\d+)?[dfx]/g, "").includes("%") &&
    values.every(({ glob }) => /^[\w .-]*$/.test(glob));
  const isOption = /^-(?!--)/.test(format.glob) || format.glob === "--";
  if (!isLiteral(format.glob) || isOption || (others.includes("%") && !isNumeric)) {
    for (const word of [format, ...values]) usage.unknown(word);
  }
  printWords(values, usage);
}

/** One test of a file or of text. `-v` evaluates a subscript, which can run a command. */
function parseTest(written: readonly ShellWord[], usage: Usage): void {
  const words = written.slice(written[0]?.glob === "!" ? 1 : 0, written.at(-1)?.glob === "]" ? -1 : undefined);
  const [first = "", second = ""] = words.map(({ glob }) => glob);
  const isFile = words.length === 2 && lists("-e -f -d -r -w -x -s -L -h", first);
  const isText = words.length === 2 ? lists("-n -z", first) : words.length === 3 && lists("= == !=", second);
  const isNumber =
    words.length === 3 &&
    lists("-eq -ne -lt -le -gt -ge", second) &&
    words.every(({ glob, shown }) => /^[\w-]+$/.test(glob) || shown === "$?");
  if (!(isFile || isText || isNumber) || words.some(splits)) for (const word of words) usage.unknown(word);
  else if (isFile) usage.use(words[1] as ShellWord, "list");
}

/** Understood only if every word passes. With no word, each of these prints the environment. */
function only(isHarmless: (word: ShellWord) => boolean): Program {
  return {
    access: "read",
    parse(words, usage) {
      if (words.length === 0) [usage.access, usage.offered] = [undefined, false];
      for (const word of words) if (!isHarmless(word)) usage.unknown(word);
    },
  };
}

export const BUILTINS: Programs = {
  echo: { access: "read", parse: printWords },
  printf: { access: "read", parse: parsePrintf },
  ...each("test [", { access: "read", parse: parseTest }),
  ...each("true false :", { access: "read", parse: printWords }),
  ...each("exit break continue", {
    access: "read",
    parse(words, usage) {
      for (const word of words) if (!/^\d+$/.test(word.glob) && word.shown !== "$?") usage.unknown(word);
    },
  }),
  cd: {
    access: "read",
    operands: ["list"],
    check(usage) {
      const [target, other] = usage.operands;
      if (!target || target.glob === "-") usage.operands = [UNKNOWN];
      if (other) usage.unknown(other);
    },
  },
  pwd: { ...REPORTER, flags: "-L -P" },
  set: only(({ glob }) => /^([-+][eux]+|-[eux]*o|pipefail|errexit|nounset)$/.test(glob)),
  export: only(isHarmlessAssignment),
  ...each("which type", { ...REPORTER, flags: "-a" }),
  command: {
    ...REPORTER,
    offer: "never",
    stops: true,
    flags: "-v -V",
    check(usage) {
      if (!usage.has("-v -V")) for (const word of usage.operands) usage.unknown(word);
    },
  },
  ...each("sleep whoami nproc arch uptime", REPORTER),
  ...each("basename dirname", { ...REPORTER, wildcards: "safe", flags: "-a", text: "-s" }),
  seq: { ...REPORTER, flags: "-w", text: "-s" },
  hostname: { ...REPORTER, flags: "-s", check: spelled() },
  free: { ...REPORTER, flags: "-b -g -h -k -m" },
  // Other processes' arguments can hold secrets, and with `e` it prints their environment too.
  ps: {
    operands: ["text"],
    flags: "-A -a -e -f -x",
    text: "-o -p -u",
    check(usage) {
      spelled((text) => text.includes("e"))(usage);
      for (const { word, value } of usage.given("-o")) if (/env|\0/.test(value?.glob ?? "")) usage.hazards.add(word);
    },
  },
  uname: { ...REPORTER, flags: "-a -m -n -o -p -r -s -v" },
  id: { ...REPORTER, flags: "-g -G -n -u" },
  date: {
    ...REPORTER,
    flags: "-u -R --utc --iso-8601 --rfc-3339 --rfc-email",
    attached: "-I",
    text: "-d --date",
    // Any other operand sets the clock.
    check: spelled((text) => !text.startsWith("+")),
  },
  ...each("source .", {
    offer: 1,
    stops: true,
    check(usage) {
      usage.offered = activatedScript([literal("."), ...usage.operands]) !== undefined;
    },
  }),
  ...each(
    "alias builtin declare enable env eval exec function hash kill killall let local mapfile pkill printenv read readarray readonly shopt trap typeset unset",
    { open: true, offer: "never" },
  ),
};
