import { readdir, readlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname } from "node:path";
import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { isTemplate, type ResourceDeclaration, type Workspace } from "../../../schemas/resources.ts";
import { deriveResources, type Ground, readResource } from "../../core/resources/derive.ts";
import { styleOf } from "../../core/resources/kinds/path.ts";
import { Locator } from "../../host/files/paths.ts";
import { failedWith } from "../command.ts";

/**
 * The arguments with each declared path absolute and free of links. These are what is authorized and what is sent, so
 * it does not matter where the server would have started a relative path.
 *
 * @returns The arguments, or why the call cannot be judged.
 */
export async function withRealPaths(
  declarations: readonly ResourceDeclaration[],
  args: JsonObject,
  ground: Ground & { workspace: Workspace },
): Promise<JsonObject | string> {
  // The service denies a call that is past the limits on resources, so nothing is looked up for it.
  if ("denied" in deriveResources(declarations, args, ground)) return args;
  const { workspace } = ground;
  const locator = new Locator(workspace, readLink);
  const resolve = async (text: string) => {
    const expanded = text.replace(/^~(?=\/|$)/, homedir);
    const [path] = readResource({ kind: "path" }, expanded, workspace.root, styleOf(workspace));
    return path?.value === undefined ? text : (await locator.locate(path.value)).realPath;
  };

  let real = args;
  for (const { kind, from } of declarations) {
    if (kind === "path" && !isTemplate(from)) real = (await replaceAt(real, fromPointer(from), resolve)) as JsonObject;
  }

  // A template, a default or a redirection has no argument of its own to rewrite, and a circle of links has no end.
  const derived = deriveResources(declarations, real, ground);
  for (const { kind, value } of "denied" in derived ? [] : derived.resources) {
    if (kind !== "path" || value === undefined) continue;
    const { hasEnd, realPath } = await locator.locate(value);
    if (!hasEnd || realPath !== value) return "A path leads through a symbolic link. Name the file by its real path.";
  }
  return real;
}

/** Some servers take a missing name for the one beside it that differs only in Unicode form, so that is a link too. */
async function readLink(path: string): Promise<string | undefined> {
  try {
    return await readlink(path);
  } catch (error) {
    if (!failedWith(error, "ENOENT")) return undefined;
    const name = basename(path);
    const siblings = await readdir(dirname(path)).catch(() => []);
    return siblings.find((sibling) => sibling !== name && sibling.normalize() === name.normalize());
  }
}

/** A copy in which each text that the keys lead to is replaced. `*` is every item, as in a declaration. */
async function replaceAt(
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
