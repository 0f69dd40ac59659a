import { Countersign, type NewKey } from "../../client/index.ts";
import type { Credentials, DataFolder } from "./data-folder.ts";
import { lockFolder } from "./lock.ts";
import { type Runtime, startRuntime, type Variables } from "./runtime.ts";

/** The service on this machine, with its one tenant. */
export interface LocalServer extends Runtime {
  readonly credentials: Credentials;
  /** A client that holds one of the tenant's keys. */
  as(key: keyof Credentials["keys"]): Countersign;
}

/**
 * Runs the real Worker on loopback, with its state in `folder`. The first start makes the secrets, a tenant and its keys.
 *
 * @param port 0 for any free port.
 * @param settings Variables for the Worker, beside its secrets.
 * @throws Failure if the folder or the port is in use.
 */
export async function startLocalServer(
  folder: DataFolder,
  port: number,
  settings: Variables = {},
): Promise<LocalServer> {
  folder.create();
  const lock = await lockFolder(folder.path);
  let runtime: Runtime | undefined;
  const stop = async () => {
    await runtime?.stop();
    lock.release();
  };

  try {
    const { secrets, credentials: earlier } = folder.open();
    runtime = await startRuntime(port, folder.statePath, { ...settings, ...secrets }, lock);
    const { url, ended } = runtime;
    const credentials = earlier ? { ...earlier, url } : await setUpTenant(url, secrets.ROOT_KEY);
    folder.writeCredentials(credentials);
    return { url, ended, stop, credentials, as: (key) => new Countersign({ url, key: credentials.keys[key] }) };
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
