// The peers stay out of the main install.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";

/** A `require` for the packages of this folder, which are installed if they are not yet. */
export function installedPeers() {
  const require = createRequire(import.meta.url);
  const isInstalled = (name) => existsSync(new URL(`node_modules/${name}/package.json`, import.meta.url));
  if (!Object.keys(require("./package.json").dependencies).every(isInstalled)) {
    console.error("Installing Cedar, Cerbos and the loader of OPA's WebAssembly into bench/peers");
    // Not `npm ci`: the lock has Cerbos for one platform only. The output goes to standard error, to spare --json.
    const options = { cwd: new URL(".", import.meta.url), stdio: [0, 2, 2] };
    execSync("npm install --no-save --ignore-scripts --no-audit --no-fund", options);
  }
  return require;
}
