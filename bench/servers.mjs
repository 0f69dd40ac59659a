// Workers under test, on workerd: on loopback, with their state on disk.
import { randomBytes } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Miniflare } from "miniflare";
import { Countersign } from "../dist/client.js";
import { bundle, inBench } from "./source.mjs";

export const CLI = inBench("../dist/cli/main.js");

export const AUDIT_DELAY_SECONDS = Number(
  /^AUDIT_DELAY_SECONDS = (\d+)$/m.exec(readFileSync(inBench("../wrangler.toml"), "utf8"))[1],
);

const CLASSES = { TENANT: "Tenant", LEDGER: "Ledger", INBOX: "Inbox", AUDIT_LOG: "AuditLog", COUNTER: "Counter" };
const SECRETS = { ROOT_KEY: randomBytes(32).toString("hex"), MASTER_SECRET: randomBytes(32).toString("hex") };

/** Requests reach it directly, as with `countersign serve`: Miniflare's own entry point is a costly proxy. */
function worker(name, contents, options) {
  return {
    name,
    modules: [{ type: "ESModule", path: `${name}.js`, contents }],
    compatibilityDate: "2026-04-26",
    unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }],
    ...options,
  };
}

/** A Worker with the service's bindings, in an isolate of its own. The one named "countersign" holds the objects. */
export function serviceWorker(name = "countersign", contents = readFileSync(inBench("../dist/worker.js"), "utf8")) {
  const scriptName = name === "countersign" ? undefined : "countersign";
  const objects = Object.entries(CLASSES).map(([key, className]) => [key, { className, scriptName, useSQLite: true }]);
  return worker(name, contents, {
    bindings: { ...SECRETS, LOOPBACK_WEBHOOKS: true },
    durableObjects: Object.fromEntries(objects),
    kvNamespaces: ["SNAPSHOTS"],
  });
}

/** One workerd process. `url` is the first Worker's, and `complaints` gathers what the process prints. */
export async function startWorkers(lab, workers = [serviceWorker()], options = {}) {
  // Miniflare does not expose workerd's process. It is the one spawned just before its output is handed over.
  let latest;
  const noteChild = (message) => {
    latest = message.process;
  };
  subscribe("child_process", noteChild);

  const server = { folder: lab.folder(), complaints: [] };
  const complain = (line) => {
    // NOSENTRY is how workerd marks what is routine.
    if (line.includes("warning: NOSENTRY")) return;
    server.complaints.push(line);
    console.error(line);
  };
  const miniflare = new Miniflare({
    workers,
    durableObjectsPersist: server.folder,
    cf: false,
    host: "127.0.0.1",
    handleRuntimeStdio(...streams) {
      server.pid = latest.pid;
      for (const input of streams) createInterface({ input }).on("line", complain);
    },
    ...options,
  });
  const stop = lab.own(() => miniflare.dispose());
  const urlOf = async (name) => (await miniflare.unsafeGetDirectURL(name)).origin;
  const url = await urlOf(workers[0].name).finally(() => unsubscribe("child_process", noteChild));
  return { ...server, url, urlOf, inspectorUrl: () => miniflare.getInspectorURL(), stop };
}

export async function startFloor(lab) {
  const durableObjects = { FLOOR: { className: "Floor", useSQLite: true } };
  return startWorkers(lab, [worker("floor", await bundle("workers/floor.mjs"), { durableObjects })]);
}

/** The same Worker with the audit delay that wrangler.toml deploys it with. Without one it drains as `serve` does. */
export function asDeployed(options) {
  return { ...options, bindings: { ...options.bindings, AUDIT_DELAY_SECONDS } };
}

let tenants = 0;

/** A new tenant, with clients for an admin and for a host that also executes. `key` is the host's. */
export async function newTenant({ url }, configuration) {
  const id = `bench-${tenants++}`;
  const { admin_key } = await new Countersign({ url, key: SECRETS.ROOT_KEY }).createTenant({ id });
  const admin = new Countersign({ url, key: admin_key });
  if (configuration) await admin.publish(configuration);
  const keyFor = async (fields) => (await admin.createKey({ name: "bench", ...fields })).key;
  const key = await keyFor({ roles: ["host", "executor"] });
  return { id, url, admin, keyFor, key, host: new Countersign({ url, key }) };
}
