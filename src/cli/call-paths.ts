/** What the hook and the proxy share about the files that a call names. */
import { isJsonObject, type Json } from "../../schemas/json.ts";
import type { Workspace } from "../../schemas/resources.ts";
import { workspaceAt } from "../host/files/paths.ts";

/** A workspace on this machine. The usual disk of a Mac takes `.ENV` for `.env`. */
export function localWorkspace(root: string, roots: readonly string[] = []): Workspace {
  return { ...workspaceAt(root, roots), ...(process.platform === "darwin" && { case_sensitive: false }) };
}

/** A copy in which each text that the keys lead to is replaced. `*` is every item, as in a declaration. */
export async function replaceAt(
  value: Json,
  [key, ...rest]: readonly string[],
  replace: (text: string) => Promise<string>,
): Promise<Json> {
  if (key === undefined) return typeof value === "string" ? replace(value) : value;
  if (typeof value !== "object" || value === null) return value;
  const entries: [string, Json][] = [];
  for (const [name, item] of Object.entries(value)) {
    entries.push([name, key === "*" || key === name ? await replaceAt(item, rest, replace) : item]);
  }
  return isJsonObject(value) ? Object.fromEntries(entries) : entries.map(([, item]) => item);
}
