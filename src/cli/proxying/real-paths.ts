import { existsSync, realpathSync } from "node:fs";
import { readdir, readlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, sep } from "node:path";
import { fromPointer, type JsonObject } from "../../../schemas/json.ts";
import { isTemplate, type Workspace } from "../../../schemas/resources.ts";
import type { ToolDefinition } from "../../client/index.ts";
import { deriveResources, type Ground, readResource } from "../../core/resources/derive.ts";
import { foldCase } from "../../core/resources/kind.ts";
import { styleOf } from "../../core/resources/kinds/path.ts";
import { Locator } from "../../host/files/paths.ts";
import { replaceAt } from "../call-paths.ts";
import { failedWith } from "../command.ts";
import { DataFolder, stateFolder } from "../local/data-folder.ts";

const THROUGH_LINK = "A path leads through a symbolic link. Name the file by its real path.";
const IS_LINK =
  "A path names a symbolic link, and this tool could be meant to change either the link or its target. " +
  "Name the target by its real path. The link itself cannot be moved or deleted here.";
const IS_UNCLEAR = "A path does not name one file for certain. Write it as an absolute path.";
const IS_SECRET = "A path leads to Countersign's own keys or records, which no tool may touch.";

/** A `..` after a name. */
function climbsBack(path: string): boolean {
  const names = path.split(/[/\\]/);
  const first = names.findIndex((name) => !["", ".", ".."].includes(name));
  return first >= 0 && names.includes("..", first);
}

type RealPaths = { ok: true; args: JsonObject } | { ok: false; reason: string };

/**
 * The arguments with each declared path absolute and free of links. These are what is authorized and what is sent, so
 * it does not matter where the server would have started a relative path. One with `rewrite: false` stays as written.
 */
export async function withRealPaths(
  { resources: declarations = [], effect }: ToolDefinition,
  args: JsonObject,
  ground: Ground & { workspace: Workspace },
  data: string | undefined,
): Promise<RealPaths> {
  // The service denies a call that is past the limits on resources, so nothing is looked up for it.
  if ("denied" in deriveResources(declarations, args, ground)) return { ok: true, args };
  const { workspace } = ground;
  // Hundreds of paths mostly share their folders, and each path is located several times.
  const links = new Map<string, Promise<string | undefined>>();
  const locator = new Locator(workspace, (path) => {
    if (!links.has(path)) links.set(path, readLink(path));
    return links.get(path);
  });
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
  /** Rules judge the text, so it must name one file. The server would follow a link before it climbed out of it. */
  const keep = (text: string) => {
    const [path] = readResource({ kind: "path" }, text, workspace.root, styleOf(workspace));
    const isUnclear = path?.value === undefined ? text !== "" && !isRemoteUrl(text) : climbsBack(text);
    if (isUnclear) refusal = IS_UNCLEAR;
    return text;
  };

  let real = args;
  for (const { kind, from, access, rewrite = true } of declarations) {
    if (kind !== "path" || isTemplate(from)) continue;
    const mayChange = access ? access === "write" : effect !== "read";
    const replace = async (text: string) => (rewrite ? resolve(text, mayChange) : keep(text));
    real = (await replaceAt(real, fromPointer(from), replace)) as JsonObject;
  }
  if (refusal) return { ok: false, reason: refusal };

  // A template, a default, a redirection or a path that stays as written may still hold a link, and a circle of links has no end.
  const derived = deriveResources(declarations, real, ground);
  if ("denied" in derived || derived.resources.length === 0) return { ok: true, args: real };
  const isOwnSecret = findOwnSecrets(data);
  for (const { kind, value } of derived.resources) {
    if ((kind !== "path" && kind !== "operand") || value === undefined) continue;
    const { hasEnd, realPath } = await locator.locate(value);
    if (isOwnSecret(realPath)) return { ok: false, reason: IS_SECRET };
    if (kind === "path" && (!hasEnd || realPath !== value)) return { ok: false, reason: THROUGH_LINK };
  }
  return { ok: true, args: real };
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

/** A key given in `COUNTERSIGN_KEY` can be read back from the proxy's process, and from those that started it. */
const PROCESS_SECRETS = /^\/proc\/\d+\/(task\/\d+\/)?(environ|mem)$/;

/**
 * Gives a test of whether a path that is free of links leads to Countersign's own keys or records, where they now lie. An
 * agent that read the keys could approve its own calls, and a policy cannot know where they are.
 *
 * @param data - The folder that `--data` names. The default one is kept from the agent in any case.
 */
function findOwnSecrets(data: string | undefined): (realPath: string) => boolean {
  const folders = [
    new DataFolder(data).path,
    new DataFolder().path,
    ...["countersign-hook", "countersign-login"].map(stateFolder),
  ];
  // Some disks ignore case and Unicode form, and elsewhere little is lost by doing so too.
  const fold = (path: string) => foldCase(path.normalize() + sep, "strict");
  const starts = folders.filter((folder) => existsSync(folder)).map((folder) => fold(realpathSync.native(folder)));
  return (realPath) => PROCESS_SECRETS.test(realPath) || starts.some((start) => fold(realPath).startsWith(start));
}
