// Builds dist/: the Worker, the command line, and the client with its type declarations.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning", metafile: true };

const results = await Promise.all([
  build({
    ...common,
    entryPoints: ["src/worker/index.ts"],
    outfile: "dist/worker.js",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*"],
  }),
  // Split, so that a command loads only what it uses. What is not among the dependencies is bundled.
  build({
    ...common,
    entryPoints: ["src/cli/main.ts"],
    outdir: "dist/cli",
    platform: "node",
    splitting: true,
    external: Object.keys(dependencies),
  }),
  build({ ...common, entryPoints: ["src/client/index.ts"], outfile: "dist/client.js", platform: "neutral" }),
]);

// Chunks are named by their hashes. Old ones go last, so that a command that runs meanwhile still finds its own.
const built = new Set(results.flatMap(({ metafile }) => Object.keys(metafile.outputs)));
for (const name of readdirSync("dist/cli")) if (!built.has(`dist/cli/${name}`)) rmSync(`dist/cli/${name}`);

rmSync("dist/types", { recursive: true, force: true });
const tsc = fileURLToPath(new URL("bin/tsc", import.meta.resolve("typescript/package.json")));
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });
