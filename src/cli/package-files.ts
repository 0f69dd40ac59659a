/** Files that ship with the package. This module lies two folders below its root, in `src/cli/` and in `dist/cli/`. */

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const inPackage = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const MANIFEST_FILE = inPackage("package.json");
export const MAIN_FILE = inPackage("dist/cli/main.js");
export const HOOK_FILE = inPackage("dist/cli/hook.cjs");
export const WORKER_FILE = inPackage("dist/worker.js");
export const STARTER_FILE = inPackage("examples/starter/countersign.yaml");
export const CLAUDE_CODE_FILE = inPackage("examples/claude-code/countersign.yaml");

export function packageVersion(): string {
  return JSON.parse(readFileSync(MANIFEST_FILE, "utf8")).version;
}
