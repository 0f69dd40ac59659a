/** The tables of docs/architecture.md, against the files. */
import { readdirSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY, shipped } from "../repository.ts";

const [, FOLDERS, IMPORTS] = shipped("docs/architecture.md").split(/^\| (?:Folder \| Holds|Part \| Imports) \|$/m);

/** The folders that each row names, by cell. */
function rowsOf(table) {
  const rows = table.split("\n").filter((line) => line.startsWith("| `"));
  const foldersIn = (cell) => Array.from(cell.matchAll(/`([\w/-]+\/)`/g), ([, folder]) => folder);
  return rows.map((row) => row.split(" | ").map(foldersIn));
}

function pathsIn(folder, recursive) {
  const names = readdirSync(join(REPOSITORY, folder), { recursive });
  return names.map((name) => posix.join(folder, name.replaceAll("\\", "/")));
}

const SOURCES = ["schemas", "durable-objects", "src"].flatMap((folder) => pathsIn(folder, true));

test("the table of folders has each folder of the source and each suite, and none that is gone", () => {
  const isFolder = (path) => statSync(join(REPOSITORY, path), { throwIfNoEntry: false })?.isDirectory();
  const listed = rowsOf(FOLDERS).flatMap(([[folder], inner]) => [folder, ...inner.map((name) => folder + name)]);
  const unlisted = [...SOURCES, ...pathsIn("test", false)].filter(
    (path) => isFolder(path) && !listed.includes(`${path}/`),
  );
  expect(unlisted).toEqual([]);
  expect(listed.filter((folder) => !isFolder(folder))).toEqual([]);
});

test("each part imports only those that the table of imports gives it", () => {
  // Each of these may import those before it, and every other part may import them all.
  const pure = ["schemas/", "src/lang/", "src/core/"];
  const allowed = new Map([
    ...pure.map((part, index) => [part, pure.slice(0, index + 1)]),
    ...rowsOf(IMPORTS).flatMap(([parts, others]) => parts.map((part) => [part, [part, ...others, ...pure]])),
  ]);
  const parts = [...allowed.keys()].sort((a, b) => b.length - a.length);
  const partOf = (path) => parts.find((part) => path.startsWith(part));

  const wrong = SOURCES.filter((path) => /\.tsx?$/.test(path)).flatMap((file) => {
    const part = partOf(file);
    const isAllowed = (specifier) =>
      specifier.startsWith(".")
        ? allowed.get(part)?.includes(partOf(posix.join(file, "..", specifier)))
        : !(pure.includes(part) && /^(node|cloudflare):/.test(specifier));
    return Array.from(shipped(file).matchAll(/(?:\bfrom |\bimport\(?\s*)"([^"]+)"/g), ([, specifier]) => specifier)
      .filter((specifier) => !isAllowed(specifier))
      .map((specifier) => `${file}: ${specifier}`);
  });
  // The app mounts the console.
  expect(wrong).toEqual(["src/worker/app.ts: ./console/console.tsx"]);
});

/** The files that one imports, types too. */
const importsOf = (file) =>
  Array.from(shipped(file).matchAll(/(?:\bfrom |\bimport\()"(\.[^"]+)"/g), ([, path]) => posix.join(file, "..", path));
const FILES = SOURCES.filter((path) => /\.tsx?$/.test(path));

test("the Worker knows the objects only by their contract, which knows none of them", () => {
  const isContract = (path) => path.startsWith("durable-objects/contract");
  const reaching = FILES.filter((file) => file.startsWith("src/") || isContract(file)).filter((file) =>
    importsOf(file).some((path) => path.startsWith("durable-objects/") && !isContract(path)),
  );
  // The entry exports their classes.
  expect(reaching).toEqual(["src/worker/index.ts"]);
});

test("no file of the objects imports itself by way of others", () => {
  const left = new Map(
    FILES.filter((file) => file.startsWith("durable-objects/")).map((file) => [file, importsOf(file)]),
  );
  const isOutsideCircles = ([file, imports]) =>
    !imports.some((path) => left.has(path)) || ![...left.values()].some((others) => others.includes(file));
  for (let size; size !== left.size; ) {
    size = left.size;
    for (const [file] of [...left].filter(isOutsideCircles)) left.delete(file);
  }
  expect([...left.keys()]).toEqual([]);
});
