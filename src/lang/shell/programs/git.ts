/** Git. What it reads of the repository it reads as the directory, so a tracked secret is not kept from it. */
import { literal, type ShellWord } from "../words.ts";
import { derived, each, type Program, type Programs, spelled, spelling, type Usage } from "./program.ts";

function readsRepository(usage: Usage): void {
  usage.use(literal("."), "read");
}

/** An operand may be a revision, a path, or both, as in `HEAD:.env`. */
function readsObjects(usage: Usage, operands: readonly ShellWord[]): void {
  readsRepository(usage);
  for (const { file } of [...operands, ...usage.given("-L").flatMap(({ value }) => value ?? [])]) {
    if (file?.includes(":")) usage.use(derived(file.slice(file.lastIndexOf(":") + 1)), "read");
  }
}

/** Git reads a line in several passes, so one of them can take a value, or a word after `--`, for `--output`. */
function inRepository(usage: Usage): void {
  readsObjects(usage, usage.operands);
  const values = usage.options.flatMap(({ word, value }) => (value && !word.glob.endsWith(value.glob) ? [value] : []));
  for (const word of [...usage.operands, ...values]) if (/^--./.test(spelling(word))) usage.unknown(word);
}

const READER = { access: "read", operands: ["read"], permutes: true, check: inRepository } as const satisfies Program;
const NAMER = { ...READER, operands: ["text"], check: readsRepository } as const satisfies Program;

const DIFF_FLAGS =
  "-a -b -p -R -s -u -w -W -z --abbrev --binary --cached --check --color --color-moved --color-words --compact-summary --diff-filter " +
  "--dirstat --exit-code --find-copies --find-renames --full-index --function-context --histogram --ignore-all-space " +
  "--ignore-blank-lines --ignore-space-at-eol --ignore-space-change --merge-base --minimal --name-only --name-status --no-color " +
  "--no-ext-diff --no-patch --no-prefix --no-renames --no-textconv --numstat --patch --patience --quiet --raw --relative --shortstat " +
  "--staged --stat --summary --text --unified --word-diff";

const HISTORY: Program = {
  ...READER,
  flags:
    `${DIFF_FLAGS} -# -E -F -g -i -m --abbrev-commit --all --all-match --ancestry-path --branches --cherry-pick --count --date-order ` +
    "--decorate --first-parent --follow --format --full-history --graph --invert-grep --left-right --merges --no-decorate --no-merges " +
    "--no-walk --not --oneline --parents --pretty --regexp-ignore-case --remotes --reverse --simplify-by-decoration --source --tags --topo-order",
  attached: "-C -M -U",
  text: "-G -L -n -S --after --author --before --committer --date --grep --max-count --since --skip --until",
  writes: "--output",
  hazards: "--ext-diff --output --show-signature --textconv",
  check(usage) {
    inRepository(usage);
    // These placeholders run gpg.
    for (const { word } of usage.given("--format --pretty")) if (/%[-+ ]?G|\0/.test(word.glob)) usage.hazards.add(word);
  },
};

/** If either lies outside a repository, `git diff a b` compares two folders file by file, the ignored ones too. */
function checkDiff(usage: Usage): void {
  inRepository(usage);
  const names = usage.operands.map(spelling);
  if (names.length !== 2 || usage.given("--")[0]?.value === usage.operands[1]) return;
  const mayBeOutside = names.some((name) => /^([/\0]|[./]+$)|(^|\/)\.\.(\/|$)/.test(name));
  const isNoFolder = (name: string) => /\w\.\w+$|^(\/dev\/null|HEAD([~^]\d*)?)$/.test(name);
  usage.recursive ||= mayBeOutside && !names.every(isNoFolder);
}

/** With a name and no option that lists, these make a branch or a tag. */
function listsOnly(usage: Usage): void {
  readsRepository(usage);
  if (usage.operands.length > 0 && !usage.has("-l --list --contains --merged --no-merged --points-at"))
    usage.access = undefined;
  // `%(signature)` runs gpg.
  for (const { value } of usage.given("--format --sort")) {
    if (value && /signature|\0/.test(value.glob)) usage.hazards.add(value);
  }
}

/** Settings that hold no token. */
const PUBLIC_SETTING = /^(user\.(name|email)|init\.defaultbranch|core\.\w+|pull\.rebase|branch\.\S+\.(remote|merge))$/i;

/** Another remote than the usual ones, or a refspec that forces, deletes or overwrites. */
const checkRemote = spelled((text, at) => (at === 0 ? !/^(origin|upstream)$/.test(text) : /^\+|[:\0]/.test(text)));

const SUBCOMMANDS: Programs = {
  status: {
    ...READER,
    flags: "-b -s -v -z --branch --ignored --long --porcelain --short --show-stash --untracked-files --verbose",
    attached: "-u",
  },
  diff: {
    ...HISTORY,
    flags: DIFF_FLAGS,
    text: "-G -S",
    hazards: "--ext-diff --no-index --output --textconv",
    recursive: "--no-index",
    check: checkDiff,
  },
  "diff-tree": { ...READER, flags: `${DIFF_FLAGS} -r --no-commit-id --root` },
  ...each("log show rev-list whatchanged", HISTORY),
  shortlog: { ...READER, flags: "-e -n -s --all --email --no-merges --numbered --summary", text: "--since --until" },
  blame: {
    ...READER,
    flags: "-b -e -f -l -n -p -s -t -w --line-porcelain --porcelain",
    attached: "-C -M",
    text: "-L --date",
  },
  grep: {
    ...READER,
    operands: ["text", "read"],
    flags:
      "-# -c -E -F -h -H -i -I -l -L -n -o -p -P -q -v -w -W --and --break --cached --color --count --extended-regexp " +
      "--files-with-matches --fixed-strings --heading --ignore-case --line-number --name-only --not --or --word-regexp",
    text: "-A -B -C -e -m --max-depth",
    hazards: "--no-exclude-standard --no-index --untracked",
    recursive: "--no-exclude-standard --no-index",
    here: true,
    check(usage) {
      if (usage.has("-e")) usage.roles = ["read"];
      readsObjects(usage, usage.operands.slice(usage.roles.length - 1));
    },
  },
  "ls-files": {
    ...NAMER,
    flags:
      "-c -d -i -m -o -s -u -z --cached --deleted --error-unmatch --exclude-standard --full-name --ignored --modified --others --stage",
  },
  "ls-tree": { ...NAMER, flags: "-d -l -r -t -z --full-tree --long --name-only" },
  "cat-file": { ...READER, flags: "-e -p -s -t" },
  "check-ignore": { ...NAMER, flags: "-n -q -v --verbose" },
  "rev-parse": {
    ...NAMER,
    flags:
      "-q --abbrev-ref --absolute-git-dir --git-common-dir --git-dir --is-inside-work-tree --quiet --short --show-prefix --show-toplevel --symbolic-full-name --verify",
  },
  "merge-base": { ...NAMER, flags: "-a --all --fork-point --is-ancestor" },
  describe: { ...NAMER, flags: "--abbrev --all --always --dirty --exact-match --long --tags", text: "--match" },
  "name-rev": { ...NAMER, flags: "--name-only --tags" },
  "count-objects": { ...NAMER, flags: "-v -H" },
  "for-each-ref": {
    ...NAMER,
    flags: "--contains --merged --no-merged",
    text: "--count --format --sort",
    check(usage) {
      usage.operands = [];
      listsOnly(usage);
    },
  },
  config: {
    ...NAMER,
    offer: "never",
    flags: "--get --global --local",
    check(usage) {
      readsRepository(usage);
      if (usage.operands.length !== 1 || !PUBLIC_SETTING.test(usage.operands[0]?.glob ?? "")) {
        usage.access = undefined;
        spelled()(usage);
      }
    },
  },
  "show-ref": { ...NAMER, flags: "--head --heads --tags --verify" },
  branch: {
    ...NAMER,
    flags:
      "-a -l -r -v --all --color --contains --list --merged --no-color --no-merged --points-at --remotes --show-current --verbose",
    text: "--format --sort",
    hazards: "-c -C -d -D -f -m -M --copy --delete --force --move",
    check: listsOnly,
  },
  tag: {
    ...NAMER,
    flags: "-l --contains --list --merged --no-merged --points-at",
    attached: "-n",
    text: "-m --message --sort",
    hazards: "-a -d -f -m --annotate --delete --force --message",
    check: listsOnly,
  },
  // A remote's URL can hold a token, but so can any tracked file, and `.git/config` is no secret by name either.
  remote: {
    ...NAMER,
    flags: "-v --verbose",
    standsAlone: true,
    subcommands: { "get-url": NAMER },
    otherwise: { check: spelled() },
    check: undefined,
    here: true,
  },
  reflog: { ...HISTORY, standsAlone: true, subcommands: { show: HISTORY } },
  worktree: {
    subcommands: { list: { ...NAMER, flags: "-v --porcelain" }, add: { text: "-b", flags: "-q --detach" } },
    otherwise: { check: spelled() },
  },
  stash: {
    flags: "-k -q -u --include-untracked --keep-index",
    text: "-m --message",
    standsAlone: true,
    subcommands: {
      list: HISTORY,
      // A stash can hold untracked files, which `-u` would show.
      show: { ...READER, flags: "-p --name-only --name-status --patch --stat" },
      push: { flags: "-k -q -u --include-untracked --keep-index", text: "-m --message" },
    },
  },

  add: {
    access: "write",
    operands: ["read"],
    permutes: true,
    flags: "-A -n -N -u -v --all --dry-run --intent-to-add --update --verbose",
    hazards: "-f --force",
    recursive: "-f --force",
    here: true,
    check: (usage) => usage.use(literal("."), "write"),
  },
  commit: {
    flags: "-a -q -s -v --all --allow-empty --no-edit --no-gpg-sign --quiet --signoff --verbose",
    text: "-m --author --date --fixup --message --trailer",
    reads: "-F --file",
    hazards: "-n --amend --no-verify",
  },
  merge: {
    operands: ["text"],
    flags: "-q --ff --ff-only --no-commit --no-edit --no-ff --no-stat --quiet --squash --stat",
    text: "-m",
  },
  ...each("cherry-pick revert", { operands: ["text"], flags: "-n -x --continue --no-commit --no-edit" }),
  // Only git knows whether the operand is a branch, or a file whose changes it would discard.
  checkout: {
    flags: "-q -t --quiet --track",
    text: "-b",
    check: spelled((_, at, usage) => at > 0 || !usage.has("-b")),
  },
  switch: { operands: ["text"], flags: "-q -t --detach --quiet --track", text: "-c --create" },
  restore: { flags: "-q -S --staged", check: spelled((_, __, usage) => !usage.has("-S --staged")) },
  reset: { flags: "-q", check: spelled((text) => text !== "HEAD") },
  rebase: { flags: "-q --continue", runs: "-x --exec", check: spelled() },
  rm: {
    operands: ["delete"],
    flags: "-q",
    recursive: "-r",
    hazards: "-f -r --cached --force",
    check(usage) {
      if (usage.has("--cached") && !usage.uncertain) usage.roles = ["list"];
      // Git matches a quoted wildcard itself, at any depth.
      spelled((text) => /^:|[*?[]/.test(text))(usage);
    },
  },
  mv: { operands: ["delete"], flags: "-v" },
  push: {
    flags: "-n -q -u -v --dry-run --quiet --set-upstream --verbose",
    runs: "--exec --receive-pack",
    check: checkRemote,
  },
  fetch: {
    flags: "-q -t -v --all --quiet --tags --unshallow",
    text: "--depth",
    runs: "--upload-pack",
    check: checkRemote,
  },
  pull: { flags: "-q -v --ff-only --no-edit --no-rebase --quiet", runs: "--upload-pack", check: checkRemote },
  init: { flags: "-q", text: "-b --initial-branch" },
  // A patch writes files that the line does not name.
  apply: {
    ...READER,
    offer: "never",
    flags: "-v --check --numstat --stat",
    check(usage) {
      inRepository(usage);
      if (!usage.has("--check --numstat --stat")) usage.access = undefined;
    },
  },
  ...each("am bisect clean clone filter-branch submodule", { offer: "never", check: spelled() }),
};

export const GIT: Programs = {
  git: {
    subcommands: SUBCOMMANDS,
    otherwise: { check: spelled() },
    flags: "-P --no-optional-locks --no-pager",
    runs: "-c --config-env",
  },
};
