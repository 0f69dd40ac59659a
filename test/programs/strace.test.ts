/** Runs the real programs in each form that the table takes for a read, and compares what they do with what was derived. */
import { statSync } from "node:fs";
import { basename, relative } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { shellResources } from "../../src/core/resources/kinds/command.ts";
import { covers } from "../../src/lang/glob.ts";
import { FORMS, READERS } from "./forms.ts";
import { obstacle, Scratch } from "./scratch.ts";

/** What any program may do: load itself, look up users and locales, and use its terminal. */
const SYSTEM = {
  open: [
    /^\/(usr|lib\w*|sys|run\/(utmp|userdb|systemd))(\/|$)|^\/(etc|run)?$|^\/proc\/(?!.*environ)|^\/dev\/(null|u?random)$/,
    /^\/etc\/(ld\.so\.cache|passwd|group|nsswitch\.conf|locale\.alias|hosts|host\.conf|resolv\.conf)$/,
    /^\/etc\/(magic|gitconfig|wgetrc|(gnutls|java[\w-]*|ldap|php|python[\d.]*|ssl(?!\/private)|zsh)\/.*)$/,
  ],
  write: [/^\/dev\/(null|tty)$/],
  socket: [/^AF_UNIX$/],
  connect: [/^\/(var\/)?run\/(nscd\/socket|systemd\/userdb\/.*)$/],
};

const IGNORE_FILES = /^\.gitignore$|^\.git\/info\/exclude$/;
const INDEX_LOCK = /^\.git\/index\.lock$/;
const JAVA_COUNTERS = /\/hsperfdata_|\/coredump_filter$/;
const ANY = /^/;

/** What these may do besides, with paths from the scratch repository. */
const OWN = {
  // Git refreshes its index's record of file times.
  git: { start: /^git$/, open: /^\.git(\/|$|ignore$)/, write: INDEX_LOCK, rename: INDEX_LOCK, unlink: INDEX_LOCK },
  fd: { open: IGNORE_FILES },
  fdfind: { open: IGNORE_FILES },
  rg: { open: IGNORE_FILES },
  tree: { open: IGNORE_FILES },
  // To mount its file system, and not to read it.
  df: { open: /^a\.txt$/ },
  egrep: { start: /^grep$/ },
  fgrep: { start: /^grep$/ },
  zcat: { start: /^gzip$/ },
  tar: { start: /^(gzip|bzip2|xz)$/ },
  yq: { start: /^jq$/ },
  java: Object.fromEntries(["open", "mkdir", "write", "ftruncate", "unlink"].map((call) => [call, JAVA_COUNTERS])),
  // It asks the kernel for the network's interfaces, on the only kind of socket that it may open.
  npm: { start: /^node$/, socket: /^AF_NETLINK$/, bind: ANY, sendto: ANY, recvmsg: ANY },
};

/** These read the files in a folder that is derived, but none that git ignores. */
const TAKE_FOLDERS = ["diff", "git", "rg"];
const SECRET = /\.(env|pem)$/;

const problem = obstacle();
if (problem) console.warn(`The known programs are not traced: ${problem}.`);

describe.skipIf(problem)("under strace", () => {
  if (problem) return test("the known programs");
  const scratch = new Scratch();
  const counts = { forms: 0, succeeded: 0 };

  const reads = [...new Set(FORMS)].flatMap((line) => {
    const resources = [...shellResources(line, scratch.root, "posix", { analyze: true })];
    if (!resources.every(({ access }) => access === "read")) return [];
    const words = resources.find(({ kind }) => kind === "command").words;
    const paths = resources.flatMap(({ kind, value }) => (kind === "path" && value ? [value.split("/")] : []));
    return [{ line, words, paths }];
  });
  const programs = [...new Set(reads.map(({ words }) => words[0]))].sort();
  const installed = programs.filter((program) => scratch.isInstalled(program));

  afterAll(() => {
    scratch.remove();
    const missing = programs.filter((program) => !installed.includes(program));
    console.info(
      `Traced ${counts.forms} forms, of which ${counts.succeeded} exited with 0, of ${installed.length} programs.`,
    );
    console.info(`Covered: ${installed.join(" ")}\nNot installed: ${missing.join(" ")}`);
  });

  /** The effects of a line that are neither derived nor listed above. */
  async function surprises({ line, words: [program], paths }) {
    const { succeeded, effects } = await scratch.trace(line);
    const isDerived = (file) => {
      const isFolder = statSync(file, { throwIfNoEntry: false })?.isDirectory();
      const isWhole = isFolder || (TAKE_FOLDERS.includes(program) && !SECRET.test(file));
      const isOnTheWay =
        isFolder && `${file}/`.startsWith(`${scratch.root}/`) && paths.some((path) => path.join("/").startsWith(file));
      return (
        isOnTheWay || paths.some((path) => covers(path, file.split("/").slice(0, isWhole ? path.length : undefined)))
      );
    };
    const isExpected = ([effect, object]) => {
      const name =
        effect === "start" ? basename(object) : object.startsWith("/") ? relative(scratch.root, object) : object;
      if (
        SYSTEM[effect]?.some((pattern) => pattern.test(object)) ||
        OWN[program]?.[effect.replace(/at2?$/, "")]?.test(name)
      )
        return true;
      if (effect === "start") return /^\/(usr\/)?(bin|lib)\//.test(object) && line.split(" ").includes(name);
      return effect === "open" && (object === scratch.root || isDerived(object));
    };
    const found = effects.filter((effect) => !isExpected(effect)).map((effect) => `${line}: ${effect.join(" ")}`);
    return { succeeded, found };
  }

  test("each entry of the table that can be a read has a form", () => {
    const hasForm = (name) => reads.some(({ words }) => `${words.join(" ")} `.startsWith(`${name} `));
    expect([...READERS.keys()].filter((name) => !hasForm(name))).toEqual([]);
  });

  test.for([
    ["cat .env", "open"],
    ["sort -o ../out a.txt", "write"],
    ["rm -f missing", "unlinkat"],
    ["find a.txt -exec /bin/true {} +", "start"],
  ])("an effect that was not derived is seen: %s", async ([line, effect]) => {
    const { found } = await surprises({ line, words: line.split(" "), paths: [] });
    expect(found.join("\n")).toContain(`${line}: ${effect} `);
  });

  const groups = new Map();
  for (const form of reads.filter(({ words }) => installed.includes(words[0]))) {
    const [program, subcommand] = form.words;
    const name = READERS.has(`${program} ${subcommand}`) ? `${program} ${subcommand}` : program;
    groups.set(name, [...(groups.get(name) ?? []), form]);
  }

  test.concurrent.for([...groups])("%s does only what was derived", async ([name, forms], { expect }) => {
    const results = [];
    for (const form of forms) results.push(await surprises(form));
    const succeeded = results.filter((result) => result.succeeded).length;
    counts.forms += results.length;
    counts.succeeded += succeeded;
    expect(results.flatMap(({ found }) => found)).toEqual([]);
    if (name !== "false") expect(succeeded).toBeGreaterThan(0);
  });
});
