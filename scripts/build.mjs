// Builds dist/: the Worker, the command line, the libraries with their type declarations, and JSON Schemas for editors.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildConsoleAssets } from "./console-assets.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { dependencies, optionalDependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning", metafile: true };

/** Leaves the client's errors in the client, so that `instanceof` holds whichever entry threw. */
const clientErrors = {
  name: "client-errors",
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/errors\.ts$/ }, ({ resolveDir, path }) =>
      resolve(resolveDir, path) === resolve("src/client/errors.ts") ? { path: "../client.js", external: true } : null,
    ),
};

// The Worker imports these.
await buildConsoleAssets();

const SHELL_READER = "src/core/resources/kinds/command.ts";

/** The shell's parser is most of the hook's code, and only a call with a command needs it compiled. */
const shellApart = {
  name: "shell-apart",
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/command\.ts$/ }, ({ kind, resolveDir, path }) =>
      kind !== "entry-point" && resolve(resolveDir, path) === resolve(SHELL_READER)
        ? { path: "./hook-shell.cjs", external: true }
        : null,
    ),
};

/** Deciding calls again takes ten times the code of the rest of the verifier. */
const decisionsApart = {
  name: "decisions-apart",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/decisions\.ts$/ }, () => ({ path: "./audit-decisions.js", external: true })),
};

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
    external: Object.keys({ ...dependencies, ...peerDependencies }),
  }),
  // The hook starts for every tool call. CommonJS spares it the ES module loader, and `randomFillSync` WebCrypto.
  build({
    ...common,
    entryPoints: { hook: "src/cli/hooking/main.ts", "hook-shell": SHELL_READER },
    outdir: "dist/cli",
    outExtension: { ".js": ".cjs" },
    platform: "node",
    format: "cjs",
    // A quarter of it would be comments and indentation. Names stay, so that a stack can be read.
    minifyWhitespace: true,
    lineLimit: 200,
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "fileUrl", "crypto.getRandomValues": "fillRandomly" },
    banner: {
      js: `"use strict";
const fileUrl = require("node:url").pathToFileURL(__filename);
const fillRandomly = require("node:crypto").randomFillSync;`,
    },
    plugins: [shellApart],
  }),
  build({ ...common, entryPoints: ["src/client/index.ts"], outfile: "dist/client.js", platform: "neutral" }),
  build({
    ...common,
    entryPoints: ["src/local/index.ts"],
    outfile: "dist/local/index.js",
    platform: "neutral",
    mainFields: ["module", "main"],
    plugins: [clientErrors],
  }),
  // It imports nothing until it is asked for decisions, so that a page can load it as it is.
  build({
    ...common,
    entryPoints: ["src/audit/index.ts"],
    outfile: "dist/audit.js",
    platform: "neutral",
    plugins: [decisionsApart],
  }),
  build({
    ...common,
    entryPoints: ["src/audit/decisions.ts"],
    outfile: "dist/audit-decisions.js",
    platform: "neutral",
    mainFields: ["module", "main"],
  }),
  // Split, so that both entries share the one record of grants.
  build({
    ...common,
    entryPoints: { index: "src/host/index.ts", node: "src/host/node/index.ts" },
    outdir: "dist/host",
    platform: "neutral",
    mainFields: ["module", "main"],
    splitting: true,
    external: ["node:*", ...Object.keys({ ...dependencies, ...optionalDependencies })],
    plugins: [clientErrors],
  }),
  // Each imports its own framework and no other.
  build({
    ...common,
    entryPoints: ["ai", "openai-agents", "langchain"].map((name) => `src/client/adapters/${name}.ts`),
    outdir: "dist/adapters",
    platform: "neutral",
    mainFields: ["module", "main"],
    external: Object.keys(peerDependencies),
    plugins: [clientErrors],
  }),
  // The process in which Python runs, and its second thread.
  build({
    ...common,
    entryPoints: ["src/host/monty/child/main.ts", "src/host/monty/child/watchdog.ts"],
    outdir: "dist/python",
    platform: "node",
    external: Object.keys(optionalDependencies),
  }),
]);

// One character beyond ASCII has the whole script decoded and parsed as UTF-16. esbuild leaves some, in patterns.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync("dist/worker.js", readFileSync("dist/worker.js", "utf8").replace(/[\u0080-\uffff]/g, escaped));

// Chunks are named by their hashes. Old ones go last, so that a command that runs meanwhile still finds its own.
const built = new Set(results.flatMap(({ metafile }) => Object.keys(metafile.outputs)));
for (const folder of ["dist/cli", "dist/host"]) {
  for (const name of readdirSync(folder)) if (!built.has(`${folder}/${name}`)) rmSync(`${folder}/${name}`);
}

// Node 20 cannot import TypeScript, so the formats are bundled first.
const formats = `
  export { toJsonSchema } from "@valibot/to-json-schema";
  export { ConfigurationPart } from "./schemas/configuration.ts";
  export { PolicyTests } from "./schemas/policy-tests.ts";`;
const { outputFiles } = await build({ ...common, stdin: { contents: formats, resolveDir: "." }, write: false });
const { toJsonSchema, ConfigurationPart, PolicyTests } = await import(
  `data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`
);
for (const [name, format] of Object.entries({ configuration: ConfigurationPart, "policy-tests": PolicyTests })) {
  // What JSON Schema cannot state, such as one field that depends on another, is left to `countersign check`.
  const schema = toJsonSchema(format, { target: "draft-07", typeMode: "input", errorMode: "ignore" });
  writeFileSync(`dist/${name}.schema.json`, `${JSON.stringify(schema, null, 2)}\n`);
}

// The declarations are most of the build's time, and the tests need none but those that `npm pack` builds.
if (!process.argv.includes("--no-types")) {
  rmSync("dist/types", { recursive: true, force: true });
  const tsc = fileURLToPath(new URL("bin/tsc", import.meta.resolve("typescript/package.json")));
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });
}
