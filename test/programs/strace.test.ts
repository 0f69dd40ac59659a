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
  open: /^\/(usr|lib\w*|sys)\/|^\/proc\/(?!.*environ)|^\/dev\/(null|u?random)$|^\/(var\/)?run\/utmp$|^\/etc\/(ld\.so\.cache|passwd|group|nsswitch\.conf|locale\.alias|magic|gitconfig|wgetrc|(ssl|gnutls|python[\d.]*|java[\w-]*|php)\/.*)$/,
  write: /^\/dev\/(null|tty)$/,
  socket: /^AF_UNIX$/,
  connect: /^\/var\/run\/nscd\/socket$/,
};

/** What these may do besides, with paths from the scratch repository. */
const OWN = {
  // Git refreshes its index's record of file times.
  git: {
    start: /^git$/,
    open: /^\.git(\/|$)|^\.gitignore$/,
    write: /^\.git\/index\.lock$/,
    rename: /\.git\/index\.lock$/,
    unlink: /\.git\/index\.lock$/,
  },
  fdfind: { open: /^\.gitignore$|^\.git\/info\/exclude$/ },
  rg: { open: /^\.gitignore$|^\.git\/info\/exclude$/ },
  tree: { open: /^\.gitignore$|^\.git\/info\/exclude$/ },
  egrep: { start: /^grep$/ },
  fgrep: { start: /^grep$/ },
  zcat: { start: /^gzip$/ },
  tar: { start: /^(gzip|bzip2|xz)$/ },
  yq: { start: /^jq$/ },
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
      if (SYSTEM[effect]?.test(object) || OWN[program]?.[effect.replace(/at2?$/, "")]?.test(name)) return true;
      if (effect === "start") return /^\/(usr\/)?(bin|lib)\//.test(object) && line.split(" ").includes(name);
      return effect === "open" && isDerived(object);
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

  test.concurrent.for(installed)("%s does only what was derived", async (program, { expect }) => {
    const results = [];
    for (const form of reads.filter(({ words }) => words[0] === program)) results.push(await surprises(form));
    const succeeded = results.filter((result) => result.succeeded).length;
    counts.forms += results.length;
    counts.succeeded += succeeded;
    expect(results.flatMap(({ found }) => found)).toEqual([]);
    if (program !== "false") expect(succeeded).toBeGreaterThan(0);
  });
});
