/** Programs that print, search and edit the content of files. */
import { isLiteral } from "../../glob.ts";
import { literal, type ShellWord, UNKNOWN } from "../words.ts";
import { derived, each, lists, type Program, type Programs, spelled, spelling, type Usage } from "./program.ts";
import { isPlainAwk, isPlainJq, isPlainSed } from "./scripts.ts";
import { SOURCE, sourceFiles, sourceSuffixes } from "./sources.ts";

const READER = { access: "read", operands: ["read"] } as const satisfies Program;
const PRINTER = { ...READER, wildcards: "safe" } as const satisfies Program;

/** A program whose first operand is its script, unless one of these options gives it. */
function scriptsOf(usage: Usage, options: string): ShellWord[] {
  if (!usage.has(options)) return usage.operands.slice(0, 1);
  usage.roles = usage.roles.slice(1);
  return usage.given(options).flatMap(({ value }) => value ?? []);
}

function expectPlain(usage: Usage, scripts: readonly ShellWord[], isPlain: (script: string) => boolean): void {
  const text = scripts.map(({ glob }) => glob).join("\n");
  // After an option that is not known, the script may be another word.
  if (usage.uncertain) usage.offered = false;
  if (isLiteral(text) && isPlain(text)) return;
  for (const script of scripts) usage.hazards.add(script);
  // A script that is not understood may name a file, and may be written in a word with its option.
  for (const script of scripts) usage.use(script, "operand");
  usage.offered = false;
}

/** A recursive search that keeps to source code reads only those files. */
function checkGrep(usage: Usage): void {
  scriptsOf(usage, "-e --regexp -f --file");
  // GNU takes the next word for its value, and BSD does not.
  for (const { word, value } of usage.given("--context")) if (!value) usage.unknown(word);
  if (!usage.recursive) return;
  if (usage.operands.length < usage.roles.length) usage.operands.push(literal("."));

  // After an `--exclude`, grep takes every file that no pattern matches. `-R` follows links out of the directory.
  if (usage.has("--exclude -R --dereference-recursive")) return;
  const included = usage.given("--include").map(({ value = UNKNOWN }) => spelling(value));
  const files = sourceFiles(usage.operands.slice(usage.roles.length - 1), included);
  usage.recursive = files === undefined;
  for (const file of files ?? []) usage.use(file, "read");
}

/** Ripgrep passes over hidden and ignored files, unless an option says otherwise, or a glob or a type selects them. */
function checkRipgrep(usage: Usage): void {
  scriptsOf(usage, "-e --regexp -f --file --files");
  for (const { name, value } of usage.given("-g --glob --iglob -t --type")) {
    const text = value ? spelling(value) : "";
    const isSafe = lists("-t --type", name) ? lists(SOURCE, text) : text.startsWith("!") || sourceSuffixes(text);
    if (!isSafe) usage.recursive = true;
  }
  if (usage.has("--files")) [usage.roles, usage.recursive] = [["list"], false];
}

function checkSed(usage: Usage): void {
  const [inPlace] = usage.given("-i --in-place");
  const suffix = inPlace?.value ? spelling(inPlace.value) : "";
  if (inPlace) usage.roles = ["text", "write"];
  // BSD's `-i` takes the next word for its suffix, where GNU takes that word for the script.
  const isBare = inPlace?.name === "-i" && suffix === "";
  const isBsd = isBare && usage.operands[0]?.glob === "";
  if (isBsd) usage.operands.shift();
  expectPlain(usage, scriptsOf(usage, "-e --expression"), isPlainSed);
  for (const { word } of usage.given("-f --file")) usage.unknown(word);
  if (!inPlace) return;

  const files = usage.operands.slice(usage.roles.length - 1);
  const first = files[0]?.file ?? "";
  const mayBeScript = isBare && !isBsd && /[\s;{,]|(^|[^a-z])[gpi]*[wr][./]/i.test(first);
  const isRepeated = usage.given("-i --in-place").length > 1;
  if (mayBeScript || isRepeated || (isBsd && usage.has("-n --quiet --silent")) || !/^[\w.~-]*$/.test(suffix)) {
    usage.unknown(inPlace.word);
    usage.offered = false;
  }
  if (isBare && !isBsd && first.startsWith("w")) usage.use(derived(first.slice(1)), "write");
  if (suffix) for (const { file } of files) usage.use(derived(file && file + suffix), "write");
}

/** Given a directory, `diff` opens the files in it. */
function checkDiff(usage: Usage): void {
  usage.recursive ||= usage.operands.some((word) => /(^|\/)\.{0,2}$/.test(spelling(word)));
}

export const TEXT_PROGRAMS: Programs = {
  cat: {
    ...PRINTER,
    flags:
      "-A -b -e -E -n -s -t -T -u -v --number --number-nonblank --show-all --show-ends --show-tabs --squeeze-blank",
  },
  head: { ...PRINTER, flags: "-# -q -v -z --quiet --verbose", text: "-n -c --lines --bytes" },
  tail: { ...PRINTER, flags: "-# -q -v -z -f -F -r --quiet --verbose --follow", text: "-n -c --lines --bytes" },
  nl: {
    ...PRINTER,
    flags: "-p",
    text: "-b -n -s -v -w -i --body-numbering --number-format --number-separator --number-width",
  },
  ...each("tac rev", PRINTER),
  ...each("expand unexpand", { ...PRINTER, flags: "-a -i", text: "-t --tabs" }),
  fmt: { ...PRINTER, flags: "-# -s -u", text: "-w --width" },
  join: { ...PRINTER, flags: "-i", text: "-1 -2 -a -e -j -o -t -v" },
  strings: {
    ...READER,
    flags: "-# -a",
    text: "-n -t",
    // It takes more options from `@file`.
    check: spelled((text) => text.startsWith("@")),
  },
  base64: { ...READER, flags: "-d --decode", text: "-w --wrap" },
  zcat: READER,
  wc: { ...READER, wildcards: "source", flags: "-c -l -m -w -L --bytes --chars --lines --words --max-line-length" },
  cut: {
    ...PRINTER,
    flags: "-s -n -z --complement --only-delimited",
    text: "-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter",
  },
  paste: { ...PRINTER, flags: "-s --serial", text: "-d --delimiters" },
  comm: { ...PRINTER, flags: "-1 -2 -3" },
  cmp: { ...PRINTER, flags: "-b -l -s --silent --quiet", text: "-n" },
  column: { ...PRINTER, flags: "-t -x", text: "-s -c" },
  fold: { ...PRINTER, flags: "-b -s", text: "-w --width" },
  od: { ...PRINTER, flags: "-a -b -c -d -o -x -v", text: "-A -j -N -t" },
  hexdump: { ...READER, flags: "-b -c -C -d -o -v -x", text: "-n -s" },
  xxd: {
    access: "read",
    operands: ["read", "write"],
    stops: true,
    flags: "-p",
    text: "-l -s -c -g",
    // Its options are words: `-ps` is not `-p -s`.
    check(usage) {
      for (const { word } of usage.options) if (!/^-.\d*$/.test(word.glob)) usage.unknown(word);
    },
  },
  ...each("md5sum sha1sum sha256sum sha512sum cksum md5", { ...READER, wildcards: "mild", flags: "-b -t --tag" }),
  shasum: { ...READER, wildcards: "mild", text: "-a" },
  tr: { access: "read", operands: ["text"], wildcards: "safe", flags: "-c -C -d -s -t --delete --squeeze-repeats" },
  sort: {
    ...READER,
    flags:
      "-b -c -C -d -f -g -h -i -M -m -n -R -r -s -u -V -z --human-numeric-sort --ignore-case --numeric-sort --reverse --stable --unique --version-sort",
    text: "-k -t --key --field-separator",
    writes: "-o --output",
    runs: "--compress-program",
  },
  uniq: {
    access: "read",
    operands: ["read", "write"],
    flags: "-c -d -D -i -u --count --ignore-case --repeated --unique",
    text: "-f -s -w",
  },
  diff: {
    ...READER,
    permutes: true,
    flags:
      "-a -b -B -c -i -p -q -s -t -u -w -y --brief --color --ignore-all-space --ignore-blank-lines --ignore-case --ignore-space-change --side-by-side --strip-trailing-cr --suppress-common-lines --text --unified",
    text: "-C -U -W -I -x --label --width --exclude",
    recursive: "-r -N --recursive --new-file",
    check: checkDiff,
  },
  ...each("grep egrep fgrep", {
    access: "read",
    operands: ["text", "read"],
    permutes: true,
    wildcards: "mild",
    flags:
      "-# -a -b -c -E -F -G -h -H -i -I -l -L -n -o -P -q -s -v -w -x -z --basic-regexp --byte-offset --color --colour --count " +
      "--extended-regexp --files-with-matches --files-without-match --fixed-strings --ignore-case --invert-match " +
      "--line-buffered --line-number --line-regexp --no-filename --no-messages --null --only-matching --perl-regexp --quiet " +
      "--silent --text --with-filename --word-regexp --context",
    text: "-A -B -C -e -m --after-context --before-context --binary-files --exclude --exclude-dir --include --max-count --regexp",
    reads: "-f --file",
    recursive: "-r -R --recursive --dereference-recursive",
    check: checkGrep,
  }),
  rg: {
    access: "read",
    operands: ["text", "read"],
    here: true,
    permutes: true,
    flags:
      "-0 -a -b -c -F -H -i -I -l -n -N -o -p -P -q -s -S -U -v -w -x --case-sensitive --column --count --count-matches --files " +
      "--files-with-matches --files-without-match --fixed-strings --heading --ignore-case --invert-match --json --line-number --line-regexp " +
      "--multiline --multiline-dotall --no-filename --no-heading --no-line-number --no-messages --null --only-matching --pcre2 --pretty " +
      "--quiet --smart-case --stats --text --trim --vimgrep --with-filename --word-regexp",
    text:
      "-A -B -C -d -e -g -j -m -M -r -t -T --after-context --before-context --color --context --glob --iglob --max-columns --max-count " +
      "--max-depth --max-filesize --regexp --replace --sort --sortr --type --type-not",
    reads: "-f --file",
    recursive: "-. -u --hidden --unrestricted --no-ignore --no-ignore-vcs",
    hazards: "-L -z --follow --search-zip",
    runs: "--pre --hostname-bin",
    check: checkRipgrep,
  },
  sed: {
    access: "read",
    operands: ["text", "read"],
    flags: "-E -n -r -s -u -z --in-place --null-data --quiet --regexp-extended --separate --silent --unbuffered",
    attached: "-i",
    text: "-e --expression",
    runs: "-f --file",
    check: checkSed,
  },
  ...each("awk gawk mawk", {
    access: "read",
    operands: ["text", "read"],
    stops: true,
    text: "-F -v",
    runs: "-f --file -e --source -i --include -l --load -E --exec",
    check: (usage) => expectPlain(usage, usage.operands.slice(0, 1), isPlainAwk),
  }),
  jq: {
    access: "read",
    operands: ["text", "read"],
    permutes: true,
    flags:
      "-a -c -C -e -j -M -n -r -R -s -S --compact-output --exit-status --join-output --null-input --raw-input --raw-output --slurp --sort-keys --tab",
    text: "--indent",
    pairs: "--arg --argjson",
    check: (usage) => expectPlain(usage, usage.operands.slice(0, 1), isPlainJq),
  },
  // Two programs have this name, with different languages. They agree on a path of fields.
  yq: {
    access: "read",
    operands: ["text", "read"],
    flags: "-r",
    check: (usage) => expectPlain(usage, usage.operands.slice(0, 1), (path) => /^(\.[\w-]*(\[\d*\])*)+$/.test(path)),
  },
};
