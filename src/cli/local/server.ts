import { readFileSync } from "node:fs";
import type { WorkerOptions } from "miniflare";
import type { LocalSetup } from "../../../schemas/oversight.ts";
import { Countersign, type NewKey } from "../../client/index.ts";
import { WORKER_FILE } from "../package-files.ts";
import { printError } from "../terminal.ts";
import type { Credentials, DataFolder } from "./data-folder.ts";
import { type Hosting, siteOptions } from "./hosting.ts";
import { lockFolder } from "./lock.ts";
import { COMPATIBILITY_DATE, LOOPBACK, OBJECTS, type Runtime, startRuntime, WORKER_NAME } from "./runtime.ts";
import { voidIfRestored } from "./voiding.ts";

/** The service on this machine, with its one tenant. */
export type LocalServer = Awaited<ReturnType<typeof startLocalServer>>;

/**
 * Runs the real Worker, with its state in `folder`. The first start makes the secrets, a tenant and its keys.
 *
 * @param port 0 for any free port.
 * @param settings Variables for the Worker, beside its secrets.
 * @param publishes Whether the caller publishes a file at each start.
 * @param hosting Loopback alone, if absent.
 * @throws Failure if the folder or the port is in use.
 */
export async function startLocalServer(
  folder: DataFolder,
  port: number,
  settings: Variables = {},
  publishes = false,
  hosting: Hosting = { host: LOOPBACK },
) {
  folder.create();
  const lock = await lockFolder(folder.path);
  let runtime: Runtime | undefined;
  const stop = async () => {
    await runtime?.stop();
    lock.release();
  };

  try {
    const { secrets, credentials: earlier } = folder.open();
    const worker = serviceWorker(port, { ...settings, ...secrets }, hosting);
    const LOCAL_SETUP = () => Response.json(setupOf(folder, publishes));
    worker.serviceBindings = { ...worker.serviceBindings, LOCAL_SETUP };
    if (await voidIfRestored(folder, worker, lock)) {
      printError(`${folder.path} is a copy from an earlier time. Its open sessions and approvals are now void.`);
    }
    runtime = await startRuntime(worker, port, folder.statePath, lock);
    const { site } = hosting;
    // Commands on this machine go straight to the port, so that they work while the proxy is down.
    const url = runtime.url + (site?.path ?? "");
    const known = earlier ?? (await setUpTenant(url, secrets.ROOT_KEY));
    const credentials = { ...known, url, public_url: site && site.origin + site.path };
    folder.writeCredentials(credentials);
    /** A client that holds one of the tenant's keys. */
    const as = (key: keyof Credentials["keys"]) => new Countersign({ url, key: credentials.keys[key] });
    return { url, ended: runtime.ended, stop, credentials, as };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function setUpTenant(url: string, root_key: string): Promise<Credentials> {
  const tenant = await new Countersign({ url, key: root_key }).createTenant({ id: "local" });
  const admin = new Countersign({ url, key: tenant.admin_key });
  const create = async (key: NewKey) => (await admin.createKey(key)).key;
  const keys = {
    admin: tenant.admin_key,
    host: await create({ name: "host", roles: ["host", "executor"] }),
    approver: await create({ name: "approver", roles: ["approver"], principal: "operator" }),
    relay: await create({ name: "relay", roles: ["relay"] }),
    auditor: await create({ name: "auditor", roles: ["auditor"] }),
  };
  return { url, root_key, tenant: tenant.id, keys };
}

/** Read when asked, since a person may put another key into the file while the server runs. */
function setupOf(folder: DataFolder, publishes: boolean): LocalSetup {
  const { tenant = "", keys = {} } = folder.readCredentials() ?? {};
  const ids = Object.entries<string>(keys).map(([name, key]) => [/\.(key_\w+)-/.exec(key)?.[1], name]);
  return { tenant, keys: Object.fromEntries(ids), publishes };
}

/** The Worker's secrets and settings, by name. */
export type Variables = Readonly<Record<string, string>>;

/** The built Worker, with the bindings that `wrangler.toml` gives it on Cloudflare. */
export function serviceWorker(
  port: number,
  variables: Variables,
  { host, site }: Hosting = { host: LOOPBACK },
): WorkerOptions {
  const hosted = site && siteOptions(site);
  return {
    ...hosted,
    // Stored objects are filed under this name.
    name: WORKER_NAME,
    modules: [
      ...(hosted?.modules ?? []),
      { type: "ESModule", path: "worker.js", contents: readFileSync(WORKER_FILE, "utf8") },
    ],
    compatibilityDate: COMPATIBILITY_DATE,
    compatibilityFlags: ["enable_request_signal"],
    bindings: { ...variables, ...(hosted?.bindings ?? { LOOPBACK_WEBHOOKS: true }) },
    durableObjects: Object.fromEntries(
      Object.entries(OBJECTS).map(([binding, className]) => [binding, { className, useSQLite: true }]),
    ),
    kvNamespaces: ["SNAPSHOTS"],
    // Requests reach the Worker directly: Miniflare's own entry point is a proxy that costs a third of the throughput.
    unsafeDirectSockets: [{ host, port }],
  };
}
