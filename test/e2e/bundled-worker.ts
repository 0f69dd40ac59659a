import { build } from "esbuild";
import { REPOSITORY } from "../repository.ts";

/** Miniflare's options for a Worker whose source imports this package. */
export async function bundledWorker(name, contents, more) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: REPOSITORY },
    bundle: true,
    format: "esm",
    external: ["cloudflare:*"],
    write: false,
  });
  return {
    name,
    modules: [{ type: "ESModule", path: `${name}.js`, contents: outputFiles[0].text }],
    compatibilityDate: "2026-04-26",
    ...more,
  };
}
