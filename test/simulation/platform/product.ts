/** The Worker, its objects and the client, bundled from their own source to run on the simulated platform. */
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { groupBy, REPLACED } from "./globals.ts";

const ENTRY = `
  export * from "./src/worker/index.ts";
  export { createApp } from "./src/worker/app.ts";
  export { Countersign, CountersignError, Session } from "./src/client/index.ts";
  export { LIMITS } from "./schemas/limits.ts";`;

const LOCAL = "./src/local/index.ts";

const RUNTIME = "export class DurableObject { constructor(ctx, env) { this.ctx = ctx; this.env = env; } }";

/** The text of each file that `edits` change, by its path. */
export function editedSources(root: string, edits) {
  const sources = new Map();
  for (const { file, find, replace } of edits) {
    const path = resolve(root, file);
    const parts = (sources.get(path) ?? readFileSync(path, "utf8")).split(find);
    if (parts.length !== 2) throw new Error(`A mutant expects ${file} to hold this exactly once: ${find}`);
    sources.set(path, parts.join(replace));
  }
  return sources;
}

/**
 * `root` is the checkout to bundle. `edits` change the bundle, and never a file. Each run fills `host` with its own
 * globals, so runs take turns.
 */
export async function loadProduct({ root = ".", edits = [] } = {}) {
  const sources = editedSources(root, edits);
  const simulated = (bundler) => {
    bundler.onResolve({ filter: /^cloudflare:workers$/ }, ({ path }) => ({ path, namespace: "runtime" }));
    bundler.onLoad({ filter: /^/, namespace: "runtime" }, () => ({ contents: RUNTIME }));
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      sources.has(path) ? { contents: sources.get(path), loader: "ts" } : undefined,
    );
  };
  const { outputFiles } = await build({
    stdin: {
      contents: ENTRY + (existsSync(resolve(root, LOCAL)) ? `export * from "${LOCAL}";` : ""),
      resolveDir: root,
    },
    tsconfig: resolve(root, "tsconfig.json"),
    bundle: true,
    write: false,
    globalName: "product",
    target: "es2023",
    conditions: ["workerd", "worker"],
    define: Object.fromEntries(REPLACED.map((name) => [name, `host.${name.replace(".", "_")}`])),
    plugins: [{ name: "simulated", setup: simulated }],
  });

  const host = { Map_groupBy: groupBy, Date_now: () => 0 };
  const evaluate = compileFunction(`${outputFiles[0].text}; return product;`, ["host"], { filename: "product.js" });
  const policy = readFileSync(resolve(root, "schemas/policy.ts"), "utf8");
  return {
    ...evaluate(host),
    host,
    canObserve: policy.includes("  observe:"),
    canForget: existsSync(resolve(root, "schemas/subjects.ts")),
    canEdit: policy.includes("  editable:"),
  };
}
