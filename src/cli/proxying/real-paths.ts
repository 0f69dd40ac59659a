import { readdir, readlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fromPointer, type JsonObject } from "../../../schemas/json.ts";
import { isTemplate, type Workspace } from "../../../schemas/resources.ts";
import type { ToolDefinition } from "../../client/index.ts";
import { deriveResources, type Ground, readResource } from "../../core/resources/derive.ts";
import { styleOf } from "../../core/resources/kinds/path.ts";
import { Locator } from "../../host/files/paths.ts";
import { replaceAt } from "../call-paths.ts";
import { failedWith } from "../command.ts";
import { findOwnSecrets } from "./own-secrets.ts";

const THROUGH_LINK = "A path leads through a symbolic link. Name the file by its real path.";
const IS_LINK =
  "A path names a symbolic link, and this tool could be meant to change either the link or its target. " +
  "Name the target by its real path. The link itself cannot be moved or deleted here.";
const IS_UNCLEAR = "A path does not name one file for certain. Write it as an absolute path.";
const IS_SECRET = "A path leads to Countersign's own keys or records, which no tool may touch.";

/**
 * The arguments with each declared path absolute and free of links. These are what is authorized and what is sent, so
 * it does not matter where the server would have started a relative path.
 *
 * @returns The arguments, or why the call is refused.
 */
export async function withRealPaths(
  { resources: declarations = [], effect }: ToolDefinition,
  args: JsonObject,
  ground: Ground & { workspace: Workspace },
  data: string | undefined,
): Promise<JsonObject | string> {
  // The service denies a call that is past the limits on resources, so nothing is looked up for it.
  if ("denied" in deriveResources(declarations, args, ground)) return args;
  const { workspace } = ground;
  const locator = new Locator(workspace, readLink);
  let refusal: string | undefined;
  const resolve = async (text: string, mayChange: boolean) => {
    const expanded = text.replace(/^~(?=\/|$)/, homedir);
    const [path] = readResource({ kind: "path" }, expanded, workspace.root, styleOf(workspace));
    if (path?.value === undefined) {
      // A server may well take `~x/../a` or `x://../a` for a file, and one that nobody has looked at.
      if (text !== "" && !isRemoteUrl(text)) refusal = IS_UNCLEAR;
      return text;
    }
    // Sent in its place, a link's target would be what is moved or deleted.
    if (mayChange && (await isLink(path.value, locator))) refusal = IS_LINK;
    return (await locator.locate(path.value)).realPath;
  };

  let real = args;
  for (const { kind, from, access } of declarations) {
    if (kind !== "path" || isTemplate(from)) continue;
    const mayChange = access ? access === "write" : effect !== "read";
    real = (await replaceAt(real, fromPointer(from), (text) => resolve(text, mayChange))) as JsonObject;
  }
  if (refusal) return refusal;

  // A template, a default or a redirection has no argument of its own to rewrite, and a circle of links has no end.
  const derived = deriveResources(declarations, real, ground);
  if ("denied" in derived || derived.resources.length === 0) return real;
  const isOwnSecret = findOwnSecrets(data);
  for (const { kind, value } of derived.resources) {
    if ((kind !== "path" && kind !== "operand") || value === undefined) continue;
    const { hasEnd, realPath } = await locator.locate(value);
    if (isOwnSecret(realPath)) return IS_SECRET;
    if (kind === "path" && (!hasEnd || realPath !== value)) return THROUGH_LINK;
  }
  return real;
}

function isRemoteUrl(text: string): boolean {
  return /^(?!file:)[a-z][a-z0-9+.-]+:\/\//i.test(text) && !text.includes("..");
}

/** Whether a path's last name is a link, or stands for one in another Unicode form. */
async function isLink(path: string, locator: Locator): Promise<boolean> {
  const entry = join((await locator.locate(dirname(path))).realPath, basename(path));
  return (await locator.locate(entry)).realPath.normalize() !== entry.normalize();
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
