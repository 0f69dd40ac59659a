/** Programs that list, make, copy and delete files. */
import { literal, type ShellWord } from "../words.ts";
import {
  derived,
  each,
  lists,
  mayBeOption,
  type Program,
  type Programs,
  spelling,
  splits,
  type Usage,
} from "./program.ts";

const LISTER = { access: "read", operands: ["list"] } as const satisfies Program;

/** The parts of an expression that only test or print, by what follows each. */
export const FIND = {
  flags:
    "( ) ! , -a -and -o -or -not -true -false -print -print0 -ls -prune -quit -depth -empty -executable -readable -writable " +
    "-xdev -mount -daystart -nouser -nogroup",
  text:
    "-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -type -xtype -maxdepth -mindepth -size " +
    "-mtime -mmin -atime -amin -ctime -cmin -newermt -perm -user -group -links -inum -printf",
  files: "-newer -anewer -cnewer -samefile",
};

function parseFind(words: readonly ShellWord[], usage: Usage): void {
  let at = 0;
  while (lists("-H -L -P -E", words[at]?.glob ?? "?")) at++;
  const first = at;
  while (at < words.length && !/^[-(!]/.test(spelling(words[at] as ShellWord))) at++;
  const starts = at > first ? words.slice(first, at) : [literal(".")];
  for (const word of starts) {
    if (mayBeOption(word)) usage.unknown(word);
    usage.use(word, "list");
  }

  while (at < words.length) {
    const word = words[at++] as ShellWord;
    const isText = lists(FIND.text, word.glob);
    if (isText || lists(FIND.files, word.glob)) {
      const value = words[at++];
      if (!value || splits(value)) usage.unknown(value ?? word);
      else usage.use(value, isText ? "text" : "list");
    } else if (word.glob === "-delete") {
      usage.hazards.add(word);
      for (const { file } of starts) usage.use(derived(file && `${file}/\0\0`), "delete");
    } else if (!lists(FIND.flags, word.glob)) {
      // What follows may be a command, so each word of it must be spelled.
      for (const other of words.slice(at - 1)) usage.hazards.add(other);
      for (const other of words.slice(at)) usage.use(other, "operand");
      usage.offered = false;
      return;
    }
  }
}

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
    "ln link chown chgrp chattr dd shred truncate install mkfifo mknod mount umount trash tar zip unzip gzip gunzip patch",
    {
      open: true,
      offer: "never",
    },
  ),
};
