/** Lines that use each option of each program that the table can take for a read. They name the files of scratch.ts. */
import { FILE_TESTS, FLAGS, TESTS } from "../../src/lang/shell/programs/find.ts";
import { PROGRAMS, VERSION_QUERIES } from "../../src/lang/shell/programs/table.ts";

const split = (names) => names?.split(" ") ?? [];
const byName = (table) =>
  new Map(Object.entries(table).flatMap(([names, value]) => names.split(", ").map((name) => [name, value])));

/** What follows the options, where one file will not do. */
const OPERANDS = byName({
  "comm, join, cmp, diff": "a.py src/a.py",
  "grep, egrep, fgrep, git grep": "one a.txt",
  "rg, fd, fdfind": "one",
  "ls, tree, du, cd": "src",
  "awk, gawk, mawk": "'{ print $1 }' a.txt",
  "jq, yq": ".a a.json",
  "which, type, command": "ls",
  "seq, sleep, exit": "0",
  "git cat-file": "HEAD:a.txt",
  "git ls-tree, git rev-list, git rev-parse, git name-rev, git diff-tree, git shortlog": "HEAD",
  "git merge-base": "HEAD HEAD~",
  "git config": "user.name",
  "git remote get-url": "origin",
  "git apply": "--check a.patch",
  "git check-ignore": ".env",
  "pwd, whoami, nproc, arch, uptime, hostname, free, uname, id, date, break, continue": "",
  sed: "s/one/two/ a.txt",
  tr: "a b",
  tar: "-t -f a.tar",
  unzip: "-l a.zip",
  zcat: "a.gz",
  cut: "-f1 a.txt",
});

/** A value is `1` unless the option would refuse that. A file has that name, so it shows if the program opens it. */
const VALUES = byName({
  "--sort": ["name", "refname", "path"],
  "--sortr": ["path"],
  "--color": ["never"],
  "--format": ["long"],
  "--time": ["ctime"],
  "--time-style, --date": ["iso"],
  "--binary-files": ["text"],
  "--type, --type-not, -T, -t": ["py", "f", "x"],
  "-g, --glob, --iglob, --include": ["'*.py'"],
  "-e, --expression": ["p"],
  "-v": ["a=1"],
  "-A, -b": ["n"],
  "-L": ["1,1:a.txt"],
  "-type, -xtype": ["f"],
  "-regextype": ["egrep"],
  "-newermt": ["2020-01-01"],
});

/** What no list of options says: other grammars, scripts, and options that work together. */
const WRITTEN = String.raw`
  echo a src/*.py
  printf '%s %d\n' a 1
  test -f a.txt
  [ a = a ]
  set -euo pipefail
  export CI=1
  command -v ls
  date +%s
  cat < a.txt
  cat src/*.py
  wc -l *.py
  timeout 5 nice -n 5 env LC_ALL=C stdbuf -oL nohup cat a.txt
  tar tzf a.tgz
  tar -tvf a.tgz
  unzip -l -- a.zip
  diff src copy
  sed -n -e '/one/,$ { s|o|0|gp; y/a/b/ }' -e '1a w out' a.txt
  sed ':a;N;$!ba;s/\n/ w out/' a.txt
  awk -F, 'NR > 1 { n += $2 } END { printf "%d\n", n }' a.txt
  jq --arg a .env '.env // $a' a.json
  grep -r --include='*.py' one
  grep -rn --include='*.py' --exclude-dir=copy one . src
  rg -g '!*.txt' one .
  rg --files --hidden --no-ignore
  find . -name '*.py' -printf '%p\n'
  find . \( -name '*.py' -o -name '*.ts' \) -type f -exec grep -n one {} +
  find src -name '*.py' -print0 | xargs -0 cat
  git -C src --no-pager log -p
  git diff HEAD~ -- .
  git diff src copy
  git show HEAD:a.txt
  git grep one
  git blame a.txt
  git branch --list 'm*'
  git tag --contains HEAD`;

function* optionsOf({ flags, attached, text, pairs, reads }) {
  yield* split(flags).map((flag) => flag.replace("#", "1"));
  yield* split(attached).flatMap((name) => [name, `${name}1`]);
  yield* split(pairs).map((name) => `${name} a 1`);
  yield* split(reads).map((name) => `${name} b.txt`);
  const [letter] = split(flags).filter((flag) => /^-[a-z]$/.test(flag));
  for (const name of split(text)) {
    const isLong = name.startsWith("--");
    yield* ["1", ...(VALUES.get(name) ?? [])].map((value) => `${name} ${value}`);
    yield isLong ? `${name}=1` : `${name}1`;
    // The program may read these otherwise than `getopt` does.
    yield `${name} --output=out`;
    if (letter && !isLong) yield* [`${letter}${name[1]} 1`, `${letter}${name[1]} --output=out`];
  }
}

function* entries(programs, before = []) {
  for (const [name, program] of Object.entries(programs ?? {})) {
    if (program.access === "read") yield [[...before, name].join(" "), program];
    yield* entries(program.subcommands, [...before, name]);
  }
}

/** Each entry that can be a read, as the words that name it. */
export const READERS = new Map(entries(PROGRAMS));

function generated([name, program]) {
  const operands = OPERANDS.get(name) ?? (name.startsWith("git ") && name !== "git blame" ? "" : "a.txt");
  const start = name === "tail" ? "timeout 1 tail" : name;
  const options = ["", "--", ...optionsOf(program)].map((option) => `${start} ${option} ${operands}`);
  return [...options, `${name} -- --output=out`];
}

const tests = split(`${TESTS} ${FILE_TESTS}`).map((name) => `${name} ${VALUES.get(name) ?? 1}`);

/** Not all are reads: the caller asks the analysis. */
export const FORMS = [
  ...[...READERS].flatMap(generated),
  ...[...split(FLAGS).map((flag) => `-true '${flag}' -true`), ...tests].map((terms) => `find src ${terms}`),
  ...VERSION_QUERIES,
  ...WRITTEN.trim().split("\n"),
].map((line) => line.replace(/ +/g, " ").trim());
