// Builds the console's scripts and style sheet into one module of texts, so that the Worker serves them with no other file.
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

export async function buildConsoleAssets() {
  const { outputFiles } = await build({
    entryPoints: ["page.ts", "search.ts", "verify.ts", "style.css", "icon.svg"].map(
      (name) => `src/worker/console/browser/${name}`,
    ),
    outdir: "assets",
    loader: { ".svg": "copy" },
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    write: false,
  });
  const files = Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text]));
  const version = createHash("sha256").update(JSON.stringify(files)).digest("hex").slice(0, 12);
  mkdirSync("dist", { recursive: true });
  writeFileSync(
    "dist/console-assets.js",
    `export const version = "${version}";\nexport const files = ${JSON.stringify(files)};\n`,
  );
}
