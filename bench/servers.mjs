// The servers under test, each on loopback with its state on disk.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Miniflare } from "miniflare";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export async function startCountersign(folder) {
  const args = [here("../dist/cli/main.js"), "serve", "--json", "--port", "0", "--data", folder];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  await once(createInterface({ input: child.stdout }), "line", { signal: AbortSignal.timeout(30_000) });
  const credentials = JSON.parse(readFileSync(join(folder, "credentials.json"), "utf8"));
  return { ...credentials, stop: () => child.kill() && once(child, "exit") };
}

export async function startFloor(folder) {
  const { outputFiles } = await build({
    entryPoints: [here("floor-worker.mjs")],
    bundle: true,
    format: "esm",
    external: ["cloudflare:*"],
    write: false,
  });
  const miniflare = new Miniflare({
    modules: [{ type: "ESModule", path: "floor.js", contents: outputFiles[0].text }],
    compatibilityDate: "2026-04-26",
    durableObjects: { FLOOR: { className: "Floor", useSQLite: true } },
    durableObjectsPersist: folder,
    unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }],
    cf: false,
  });
  return { url: (await miniflare.unsafeGetDirectURL()).origin, stop: () => miniflare.dispose() };
}
