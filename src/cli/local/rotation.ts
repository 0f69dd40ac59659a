/** The whole rotation of a data folder's secrets, and the step of it that a deployment needs too. */
import { existsSync } from "node:fs";
import type { MovedTenant } from "../../../schemas/tenants.ts";
import { Countersign } from "../../client/index.ts";
import { Failure, failedWith, reasonOf } from "../command.ts";
import { listAll } from "../service.ts";
import { type Credentials, type DataFolder, randomSecret } from "./data-folder.ts";
import { flush } from "./databases.ts";
import { lockFolder } from "./lock.ts";
import { withObjects } from "./runtime.ts";
import { serviceWorker } from "./server.ts";

export interface FolderRotation {
  readonly tenants: MovedTenant[];
  /** The names of the keys in the folder's files that are not live, and so were left as they are. */
  readonly dead_keys: string[];
}

/**
 * Each step leaves a folder that `serve` can run, and each can be repeated, so after a crash the same call finishes the work.
 *
 * @param keepsPrevious Leaves out the last step, so that credentials which are held elsewhere go on working.
 */
export async function rotateFolder(folder: DataFolder, keepsPrevious: boolean): Promise<FolderRotation> {
  const unused = new Failure("no_service", `There is no ${folder.credentialsFile}, and so nothing to rotate.`);
  if (!existsSync(folder.credentialsFile)) throw unused;
  const lock = await lockFolder(folder.path);
  try {
    const { secrets: found, credentials: earlier } = folder.open();
    if (!earlier) throw unused;

    // 1. Both secrets. The root key shared the old one's file, so it is replaced too.
    // A crash between the writes stops only its commands.
    const secrets = found.PREVIOUS_MASTER_SECRET
      ? found
      : { ROOT_KEY: randomSecret(), MASTER_SECRET: randomSecret(), PREVIOUS_MASTER_SECRET: found.MASTER_SECRET };
    const credentials = { ...earlier, root_key: secrets.ROOT_KEY };
    folder.writeSecrets(secrets);
    folder.writeCredentials(credentials);
    await flush(folder.path);

    const rotation = await withObjects(serviceWorker(0, secrets), folder.statePath, lock, async ({ url }) => {
      // 2. The tenants. Each moves in one transaction, and its old credentials still work.
      const root = new Countersign({ url: await url(), key: secrets.ROOT_KEY });
      const tenants = await moveTenants(root, [...new Set([credentials.tenant, ...(await tenantIds(root))])]);

      // 3. The keys in the folder's files. The old and the new both work.
      return { tenants, dead_keys: await reissueKeys(folder, credentials, root) };
    });
    await flush(folder.path);

    // 4. The old secret, which nothing in the folder needs any more.
    if (!keepsPrevious) folder.writeSecrets({ ROOT_KEY: secrets.ROOT_KEY, MASTER_SECRET: secrets.MASTER_SECRET });
    await flush(folder.path);
    return rotation;
  } finally {
    lock.release();
  }
}

export async function tenantIds(root: Countersign): Promise<string[]> {
  return (await listAll((cursor) => root.listTenants(cursor))).map(({ id }) => id);
}

/** A tenant that cannot be moved holds up no other, since fixing it may replace PREVIOUS_MASTER_SECRET. */
export async function moveTenants(root: Countersign, ids: readonly string[]): Promise<MovedTenant[]> {
  const [items, faults]: [MovedTenant[], string[]] = [[], []];
  for (const id of ids) {
    try {
      items.push(await root.moveTenant(id));
    } catch (error) {
      if (!failedWith(error, "not_configured", "unavailable", "invalid_request")) throw error;
      faults.push(`${id}: ${reasonOf(error)}`);
    }
  }
  if (faults.length === 0) return items;
  const message = `${faults.length} of ${ids.length} tenants could not be moved.`;
  throw new Failure("not_moved", message, { lines: faults, details: { items, faults } });
}

/** Reissues the keys in the folder's files, and returns the names of those that are not live. */
async function reissueKeys(folder: DataFolder, credentials: Credentials, root: Countersign): Promise<string[]> {
  const dead: string[] = [];
  const reissue = async (name: string, credential: string) => {
    const [, tenant, id] = /^cs1k\.([^.]+)\.(key_\w+)-/.exec(credential) ?? [];
    try {
      if (id) return (await root.reissueKey(id, tenant)).key;
    } catch (error) {
      if (!failedWith(error, "not_found")) throw error;
    }
    dead.push(name);
    return credential;
  };

  const keys: Record<string, string> & Credentials["keys"] = { ...credentials.keys };
  for (const [name, credential] of Object.entries(keys)) keys[name] = await reissue(name, credential);
  folder.writeCredentials({ ...credentials, keys });
  const consoleKey = folder.readConsoleKey();
  if (consoleKey) folder.writeConsoleKey(await reissue("console", consoleKey));
  return dead;
}
