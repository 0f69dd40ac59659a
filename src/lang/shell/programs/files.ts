/** Programs that list, make, copy and delete files. */
import { literal, type ShellWord, UNKNOWN } from "../words.ts";
import { parseFind } from "./find.ts";
import { derived, each, type Program, type Programs, readOptions, spelling, splits, type Usage } from "./program.ts";

const LISTER = { access: "read", operands: ["list"] } as const satisfies Program;

const TAR: Program = {
  access: "read",
  offer: "never",
  flags: "-j -J -t -v -z --bzip2 --gzip --list --verbose --xz",
  reads: "-f --file",
  parse(words: readonly ShellWord[], usage: Usage) {
    const [first, ...rest] = words;
    readOptions(TAR, first && /^[jJtvz]+f$/.test(first.glob) ? [literal(`-${first.glob}`), ...rest] : words, usage);
    // An archive with a colon is on another host, and an operand in first place is a bundle of options.
    const isRemote = usage.given("-f --file").some(({ value = UNKNOWN }) => /[:\0]/.test(spelling(value)));
    if (isRemote || usage.operands.length > 0 || !usage.has("-t --list")) usage.access = undefined;
  },
};

/** The last operand is written, and if it is a directory then so is each source's name in it. */
function transfer(source: "read" | "delete", destination: "write" | "delete"): Program["check"] {
  return (usage) => {
    usage.roles = [source];
    const target = usage.operands.pop();
    if (!target) return;
    if (splits(target)) usage.unknown(target);
    usage.use(target, destination);
    const suffix = (name: string | undefined) => /[^/]\.(\w+)$/.exec(name ?? "")?.[1];
    for (const { file, tail } of usage.operands) {
      if (suffix(file) !== undefined && suffix(file) === suffix(target.file)) continue;
      const name = (file ?? tail)?.split("/").findLast(Boolean);
      usage.use(derived(target.file && name && `${target.file}/${name}`), "write");
    }
  };
}

export const FILE_PROGRAMS: Programs = {
  ls: {
    ...LISTER,
    here: true,
    wildcards: "safe",
    flags:
      "-1 -a -A -b -B -c -C -d -f -F -g -G -h -H -i -k -l -L -m -n -o -p -q -Q -r -R -s -S -t -u -U -v -x -X --all --almost-all " +
      "--classify --color --directory --full-time --group-directories-first --human-readable --inode --recursive --reverse --size",
    text: "--format --hide --ignore --sort --time --time-style",
  },
  tree: {
    ...LISTER,
    here: true,
    permutes: true,
    flags: "-a -C -d -D -f -F -h -i -J -n -p -r -s -t --dirsfirst --du --gitignore --noreport --prune",
    text: "-I -L -P --charset --filelimit",
    // Unlike `getopt`, tree takes the next word for a value even where more letters follow.
    check(usage) {
      for (const { word } of usage.given("-I -L -P"))
        if (!/^-[A-Za-z]*[ILP]$/.test(word.glob) || /[ILPoRHT]./.test(word.glob)) usage.unknown(word);
    },
  },
  find: { access: "read", parse: parseFind },
  ...each("fd fdfind", {
    ...LISTER,
    operands: ["text", "list"],
    here: true,
    permutes: true,
    flags:
      "-0 -1 -a -F -g -H -i -I -p -s -u --absolute-path --case-sensitive --fixed-strings --full-path --glob --hidden " +
      "--ignore-case --no-ignore --print0",
    text: "-d -e -E -S -t --changed-before --changed-within --color --exclude --extension --max-depth --max-results --size --type",
    runs: "-x -X --exec --exec-batch",
    check(usage) {
      if (!usage.has("-x -X --exec --exec-batch")) return;
      usage.unknown(UNKNOWN);
      usage.use(UNKNOWN, "operand");
    },
  }),
  // It supplies words of its own, which no grant can spell.
  xargs: {
    runner: true,
    flags: "-0 -r -t --no-run-if-empty --null",
    text: "-d -I -L -n -P",
    check: (usage) => usage.hazards.add(UNKNOWN),
  },
  tar: TAR,
  unzip: {
    access: "read",
    operands: ["read", "operand"],
    offer: "never",
    stops: true,
    flags: "-l",
    check(usage) {
      if (!usage.has("-l") || usage.operands.length > 1) usage.access = undefined;
    },
  },
  stat: { ...LISTER, wildcards: "safe", flags: "-f -L -t -x --dereference --terse", text: "-c --format --printf" },
  du: {
    ...LISTER,
    here: true,
    wildcards: "mild",
    flags: "-a -b -c -h -k -m -s -x --all --apparent-size --human-readable --summarize --total",
    text: "-d --exclude --max-depth",
  },
  df: { ...LISTER, wildcards: "safe", flags: "-h -H -i -k -m -P --human-readable" },
  file: { access: "read", operands: ["read"], flags: "-b -h -i -I -L --brief --mime --mime-encoding --mime-type" },
  realpath: { ...LISTER, wildcards: "safe", flags: "-e -m -q -s" },
  readlink: { ...LISTER, wildcards: "safe", flags: "-e -f -m -n" },

  mkdir: {
    access: "write",
    operands: ["write"],
    flags: "-p -v --parents --verbose",
    text: "-m --mode",
    hazards: "-m --mode",
  },
  touch: { access: "write", operands: ["write"], flags: "-a -c -m --no-create" },
  tee: { access: "write", operands: ["write"], flags: "-a -i --append" },
  cp: {
    access: "write",
    flags: "-f -i -n -p -u -v --force --no-clobber --update --verbose",
    hazards: "-a -r -R -l -s --archive --recursive --link --symbolic-link",
    check: transfer("read", "write"),
  },

  mv: { flags: "-f -i -n -u -v --force --no-clobber --verbose", check: transfer("delete", "delete") },
  rm: {
    operands: ["delete"],
    wildcards: "mild",
    flags: "-f -i -I -v --force --verbose",
    recursive: "-r -R --recursive",
    hazards: "-d -r -R --dir --recursive",
  },
  ...each("rmdir unlink", { operands: ["delete"], wildcards: "mild", flags: "-v" }),
  chmod: {
    operands: ["text", "write"],
    flags: "-v",
    hazards: "-R --recursive",
    check(usage) {
      const [mode] = usage.operands;
      if (mode && !/^([ua]?\+x|755|644)$/.test(mode.glob)) usage.hazards.add(mode);
    },
  },
  ...each(
    "ln link chown chgrp chattr dd shred truncate install mkfifo mknod mount umount trash zip gzip gunzip patch",
    {
      open: true,
      offer: "never",
    },
  ),
};
