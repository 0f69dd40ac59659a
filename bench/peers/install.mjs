// The peers stay out of the main install.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";

/** A `require` for the packages of this folder, which are installed if they are not yet. */
export function installedPeers() {
  if (!existsSync(new URL("node_modules/.package-lock.json", import.meta.url))) {
    console.error("Installing Cedar and Cerbos into bench/peers");
    // Not `npm ci`: the lock has Cerbos for one platform only. The output goes to standard error, to spare --json.
    const options = { cwd: new URL(".", import.meta.url), stdio: [0, 2, 2] };
    execSync("npm install --no-save --ignore-scripts --no-audit --no-fund", options);
  }
  return createRequire(import.meta.url);
}
