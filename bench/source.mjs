// Node 20 cannot import TypeScript, and workerd cannot import packages, so both get bundles.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

export const inBench = (path) => fileURLToPath(new URL(path, import.meta.url));

/** One module with all that it imports, resolved as for the Worker. */
export async function bundle(path, define = {}) {
  const { outputFiles } = await build({
    entryPoints: [inBench(path)],
    bundle: true,
    format: "esm",
    target: "es2023",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    define,
    write: false,
  });
  return outputFiles[0].text;
}

export async function importSource(path) {
  const define = { "import.meta.url": JSON.stringify(new URL(path, import.meta.url)) };
  // The name keeps the whole text out of stack traces and profiles.
  const text = `${await bundle(path, define)}\n//# sourceURL=${path}`;
  return import(`data:text/javascript,${encodeURIComponent(text)}`);
}
