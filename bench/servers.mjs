// The servers under test, each on loopback with its state on disk.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Miniflare } from "miniflare";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const CLI = here("../dist/cli/main.js");

export async function startCountersign(folder) {
  const args = [CLI, "serve", "--json", "--port", "0", "--data", folder];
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

/** The built Worker, and beside it one that reaches its logs directly: real calls would take many minutes to fill one. */
export async function startWithIntake(folder) {
  const [ROOT_KEY, MASTER_SECRET] = [randomBytes(32).toString("hex"), randomBytes(32).toString("hex")];
  const worker = (name, file) => ({
    name,
    modules: [{ type: "ESModule", path: `${name}.js`, contents: readFileSync(here(file), "utf8") }],
    compatibilityDate: "2026-04-26",
    unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }],
  });
  const classes = { TENANT: "Tenant", LEDGER: "Ledger", INBOX: "Inbox", AUDIT_LOG: "AuditLog" };
  const objects = Object.entries(classes).map(([binding, className]) => [binding, { className, useSQLite: true }]);
  const miniflare = new Miniflare({
    workers: [
      {
        ...worker("countersign", "../dist/worker.js"),
        bindings: { ROOT_KEY, MASTER_SECRET },
        durableObjects: Object.fromEntries(objects),
        kvNamespaces: ["SNAPSHOTS"],
      },
      {
        ...worker("intake", "intake-worker.mjs"),
        durableObjects: { AUDIT_LOG: { className: "AuditLog", scriptName: "countersign", useSQLite: true } },
      },
    ],
    durableObjectsPersist: folder,
    cf: false,
  });
  const urlOf = async (name) => (await miniflare.unsafeGetDirectURL(name)).origin;
  const [url, intakeUrl] = [await urlOf("countersign"), await urlOf("intake")];
  return { url, intakeUrl, root_key: ROOT_KEY, stop: () => miniflare.dispose() };
}
