// Runs the seeded simulation: see docs/faults.md. Node 20 cannot import TypeScript, so it is bundled first.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const outfile = "node_modules/.cache/countersign/simulate.mjs";
await build({
  entryPoints: ["test/simulation/command.ts"],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
  // `test/repository.ts` finds the repository from its own place, which the bundle does not share.
  define: { "import.meta.url": JSON.stringify(new URL("../test/repository.ts", import.meta.url).href) },
});
await import(`../${outfile}`);
