/** The released commits, built, for the tests that hold today's code to what users already have. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { REPOSITORY, shipped } from "./repository.ts";

/** Oldest first. Add each release here, and every test that takes this list covers it. */
export const RELEASED_COMMITS = ["4c58e25"] as const;

const CACHE = join(REPOSITORY, "node_modules/.cache/released");

const run = (cwd: string, command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd, encoding: "utf8", maxBuffer: Number.POSITIVE_INFINITY });

/**
 * A folder with a commit's files and its `dist/`, built once with the dependencies of that commit's lock file.
 * The folder is under `node_modules`, where esbuild reads no `tsconfig.json`: name one to bundle its sources.
 */
export function releasedCheckout(commit: string): string {
  if (spawnSync("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd: REPOSITORY }).status !== 0) {
    throw new Error(
      `The released commit ${commit} is not in this clone. If it is shallow, run \`git fetch --unshallow\`.`,
    );
  }
  const sameLock = run(REPOSITORY, "git", "show", `${commit}:package-lock.json`) === shipped("package-lock.json");
  const folder = join(CACHE, sameLock ? commit : `${commit}-installed`);
  if (existsSync(folder)) return folder;

  // The build needs its `tsconfig.json`, so it runs outside `node_modules`.
  const building = mkdtempSync(join(tmpdir(), "countersign-released-"));
  const arriving = `${folder}.${process.pid}`;
  try {
    run(REPOSITORY, "git", "archive", "--output", join(building, "source.tar"), commit);
    run(building, "tar", "-xf", "source.tar");
    rmSync(join(building, "source.tar"));

    if (sameLock) symlinkSync(join(REPOSITORY, "node_modules"), join(building, "node_modules"));
    else run(building, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund");
    run(building, process.execPath, "scripts/build.mjs");
    // From the cache, Node finds today's packages in a parent folder.
    if (sameLock) rmSync(join(building, "node_modules"));

    // `mv` may have to copy across file systems. The rename then shows other processes all of it or nothing.
    mkdirSync(CACHE, { recursive: true });
    run(CACHE, "mv", building, arriving);
    try {
      renameSync(arriving, folder);
    } catch (error) {
      if (!existsSync(folder)) throw error;
    }
    return folder;
  } finally {
    for (const each of [building, arriving]) rmSync(each, { recursive: true, force: true });
  }
}
