/** Paths in one space, so that a policy, the log and the backend all mean the same file. */
import { LIMITS } from "../../../schemas/limits.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import { CountersignError } from "../../client/errors.ts";
import { isLiteral } from "../../core/resources/glob.ts";
import {
  joinPath,
  resolveDirectory,
  resolvePath,
  segmentsOf,
  splitPath,
  styleOf,
} from "../../core/resources/kinds/path.ts";
import { foldCase } from "../../core/resources/matcher.ts";
import { LimitExceeded } from "../errors.ts";

/** A link's target as it is stored, or nothing for any other path, whether or not it exists. */
export type LinkReader = (path: string) => Promise<string | undefined> | string | undefined;

/** Where a path leads. */
export interface Place {
  /** With every link resolved, but spelt under the root as the host was given it, even if that is itself a link. */
  readonly path: string;
  /** With no link in it at all. Absent if the links go round in a circle. */
  readonly realPath: string | undefined;
  readonly isInWorkspace: boolean;
}

export function workspaceAt(root: string): Workspace {
  const style = /^([A-Za-z]:|\\\\)/.test(root) ? "windows" : "posix";
  const canonical = resolveDirectory(root, undefined, style);
  if (canonical === undefined || !isLiteral(canonical)) throw new TypeError("The root must be an absolute path.");
  return { root: canonical, style };
}

/** The form that the service gives a path: absolute, with `.` and `..` resolved from the text alone. */
export function canonicalPath(text: string, workspace: Workspace): string {
  if (text.length > LIMITS.resource_length) throw new LimitExceeded("The path", "resource_length");
  const path = isLiteral(text) ? resolvePath(text, workspace.root, styleOf(workspace)) : undefined;
  if (path !== undefined) return path;
  throw new CountersignError(
    "invalid_arguments",
    "The path is empty, starts with ~, or does not name one file for certain.",
  );
}

/** The names that lead from a directory down to a path, if it is that directory or lies within it. */
export function namesBelow(directory: string, path: string, workspace: Workspace): string[] | undefined {
  const style = styleOf(workspace);
  return below(segmentsOf(directory, style), segmentsOf(path, style), workspace);
}

function below(directory: readonly string[], path: readonly string[], workspace: Workspace): string[] | undefined {
  const fold = (name = "") => (styleOf(workspace) === "windows" ? foldCase(name, "strict") : name);
  return directory.every((name, at) => at < path.length && fold(name) === fold(path[at]))
    ? path.slice(directory.length)
    : undefined;
}

/** Follows the links in a canonical path. It asks only whether each step is a link, so a missing file leads somewhere too. */
export async function locate(canonical: string, workspace: Workspace, readLink: LinkReader): Promise<Place> {
  const style = styleOf(workspace);
  const [root, asked] = [segmentsOf(workspace.root, style), segmentsOf(canonical, style)];
  const { reached: realRoot = root } = await follow(root.slice(0, 1), root.slice(1), workspace, readLink);
  const names = below(root, asked, workspace);
  const { reached, links } = await follow(
    names ? realRoot : asked.slice(0, 1),
    names ?? asked.slice(1),
    workspace,
    readLink,
  );

  // A circle that has a link outside is judged there, or the answer would tell that this link exists.
  const end = reached ?? links.find((link) => !below(realRoot, link, workspace)) ?? links[0] ?? asked;
  const inside = below(realRoot, end, workspace);
  const path = joinPath(inside ? [...root, ...inside] : end, style);
  return { path, realPath: reached && joinPath(reached, style), isInWorkspace: inside !== undefined };
}

/** Where the names lead from `start`, unless that is nowhere, and the links on the way. */
async function follow(start: readonly string[], names: readonly string[], workspace: Workspace, readLink: LinkReader) {
  const style = styleOf(workspace);
  const ahead = names.toReversed();
  const links: string[][] = [];
  let reached = [...start];
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    if (name === "..") {
      if (reached.length > 1) reached.pop();
      continue;
    }
    reached.push(name);
    const target = await readLink(joinPath(reached, style));
    if (target === undefined) continue;

    const parts = splitPath(target, style);
    if (links.push(reached) > LIMITS.file_links || !parts) return { links };
    reached = parts.volume === undefined ? reached.slice(0, parts.rooted ? 1 : -1) : [parts.volume];
    ahead.push(...parts.names.toReversed());
  }
  return { reached, links };
}
