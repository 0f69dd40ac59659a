import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** Vitest's global setup: many tests run what is shipped, and the Worker imports the console's built assets. */
export default function build(): void {
  if (globalThis.isBuilt) return;
  globalThis.isBuilt = true;
  const script = fileURLToPath(new URL("../scripts/build.mjs", import.meta.url));
  execFileSync(process.execPath, [script, "--no-types"], { stdio: "inherit" });
}
