import { Countersign, Refused, type SignInLink } from "../../client/index.ts";
import type { DataFolder } from "./data-folder.ts";

/**
 * A link to the local console. No key in `credentials.json` has all of the console's roles, so it has one of its own,
 * which is made again if it has been revoked.
 */
export async function signInLink(admin: Countersign, url: string, folder: DataFolder): Promise<SignInLink> {
  const linkFor = (key: string) => new Countersign({ url, key }).createSignInLink();
  const kept = folder.readConsoleKey();
  try {
    if (kept) return await linkFor(kept);
  } catch (error) {
    if (!(error instanceof Refused) || error.code !== "unauthenticated") throw error;
  }
  const { key } = await admin.createKey({
    name: "console",
    roles: ["admin", "approver", "auditor"],
    principal: "operator",
  });
  folder.writeConsoleKey(key);
  return linkFor(key);
}
