/** The folders beside the project that the agent may treat as its own. They come and go, so each call finds them anew. */

import { lstatSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path";
import { LIMITS } from "../../../schemas/limits.ts";
import { resolveDirectory, styleOf } from "../../core/resources/kinds/path.ts";
import { workspaceAt } from "../../host/files/paths.ts";
import { isLiteral } from "../../lang/glob.ts";
import { orNothing } from "../../lang/or-nothing.ts";
import type { Proposal } from "./payload.ts";
import { memberAt, readJsonFile, settingsFiles, textsIn } from "./settings.ts";

/** Of all roots together. They are sent with every call, and are stored with it. */
const MOST_BYTES = 4096;

/** As many as fit the limits, in this order. A call that touches one of the rest is judged as outside. */
export function findRoots(proposal: Proposal, project: string, added: readonly string[]): string[] {
  const listed = settingsFiles(project)
    .flatMap((file) => textsIn(memberAt(readJsonFile(file), "permissions", "additionalDirectories")))
    .map((folder) => resolve(project, folder.replace(/^~(?=[/\\]|$)/, homedir)));
  // A link in the place of a folder that the agent may change would make a root of any other.
  const own = [...ownFolders(proposal), ...worktreesOf(project)].filter(
    (folder) => !orNothing(() => lstatSync(folder))?.isSymbolicLink(),
  );
  const style = styleOf(workspaceAt(project));
  const spellings = [...added, ...listed, ...own]
    .sort((one, other) => Number(isWithin(project, one)) - Number(isWithin(project, other)))
    .flatMap((folder) => [folder, orNothing(() => realpathSync.native(folder)) ?? folder])
    .filter((folder) => isLiteral(folder) && resolveDirectory(folder, undefined, style) !== undefined);

  let bytes = 0;
  return [...new Set(spellings)].filter((folder, at) => {
    bytes += Buffer.byteLength(JSON.stringify(folder));
    return at < LIMITS.workspace_roots && bytes <= MOST_BYTES;
  });
}

/** The conversation's scratch folder, the output of its background tasks, and the results that were too long to show. */
function ownFolders({ conversation, transcript, scratchpad }: Proposal): string[] {
  const isOwn = (folder: string) => basename(folder) === conversation;
  const folders = scratchpad ? [scratchpad] : [];
  if (scratchpad && isOwn(dirname(scratchpad))) folders.push(join(dirname(scratchpad), "tasks"));

  const saved = transcript && join(dirname(transcript), conversation);
  if (saved && isOwn(saved)) {
    folders.push(join(saved, "tool-results"));
    // Before Claude Code 2.1.257, an event does not name the scratch folder.
    const temporary = join(temporaryFolder(), basename(dirname(saved)), conversation);
    if (!scratchpad) folders.push(join(temporary, "scratchpad"), join(temporary, "tasks"));
  }
  return folders.filter((folder) => isAbsolute(folder));
}

function temporaryFolder(): string {
  const user = process.getuid?.();
  const base = process.env.CLAUDE_CODE_TMPDIR;
  return user === undefined ? join(base || tmpdir(), "claude") : join(base || "/tmp", `claude-${user}`);
}

/**
 * The linked worktrees of the project's repository. Each must point back at the repository, so that no write within the
 * project can name another folder as one.
 */
function worktreesOf(project: string): string[] {
  const entry = pointedAt(join(project, ".git"));
  const list = entry ? dirname(entry) : join(project, ".git", "worktrees");
  const worktrees = (orNothing(() => readdirSync(list)) ?? []).flatMap((name) => {
    const marker = pointedAt(join(list, name, "gitdir"));
    return marker && isSameFile(pointedAt(marker), join(list, name)) ? dirname(marker) : [];
  });
  const others = worktrees.filter((folder) => !isSameFile(folder, project));
  return entry && others.length === worktrees.length ? [] : others;
}

/** The path that one of git's pointer files holds. */
function pointedAt(file: string): string | undefined {
  const text = orNothing(() => (lstatSync(file).isFile() ? readFileSync(file, "utf8") : undefined));
  return text && resolve(dirname(file), text.replace(/^gitdir: /, "").trimEnd());
}

function isSameFile(one: string | undefined, other: string): boolean {
  return one !== undefined && orNothing(() => realpathSync.native(one) === realpathSync.native(other)) === true;
}

function isWithin(project: string, folder: string): boolean {
  return folder.startsWith(project + sep);
}
