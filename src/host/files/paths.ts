/** Paths in one space, so that a policy, the log and the backend all mean the same file. */
import { LIMITS } from "../../../schemas/limits.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import { CountersignError } from "../../client/errors.ts";
import { foldCase } from "../../core/resources/kind.ts";
import {
  joinPath,
  resolveDirectory,
  resolvePath,
  segmentsOf,
  splitPath,
  styleOf,
} from "../../core/resources/kinds/path.ts";
import { isLiteral } from "../../lang/glob.ts";
import { LimitExceeded } from "../errors.ts";

/** A link's target as it is stored, or nothing for any other path, whether or not it exists. */
export type LinkReader = (path: string) => Promise<string | undefined> | string | undefined;

/** Where a path leads. */
export interface ResolvedPath {
  /** With every link resolved, but spelt under its root as the host was given it, even if that is itself a link. */
  readonly path: string;
  /** With no link in it at all. */
  readonly realPath: string;
  /** If not, its links go round in a circle, and both paths name one of them. */
  readonly hasEnd: boolean;
  readonly isInWorkspace: boolean;
}

export function workspaceAt(root: string, roots: readonly string[] = []): Workspace {
  const style = /^([A-Za-z]:|\\\\)/.test(root) ? "windows" : "posix";
  const canonical = (directory: string, name: string) => {
    const path = resolveDirectory(directory, undefined, style);
    if (path === undefined || !isLiteral(path)) throw new TypeError(`${name} must be an absolute path.`);
    return path;
  };
  return {
    root: canonical(root, "The root"),
    ...(roots.length > 0 && { roots: roots.map((each) => canonical(each, "Each of the roots")) }),
    style,
  };
}

/** Every root, starting with the one where relative paths start. */
export function allRoots({ root, roots = [] }: Workspace): string[] {
  return [root, ...roots];
}

/** The form that the service gives a path: absolute, with `.` and `..` resolved from the text alone. */
export function canonicalPath(text: string, workspace: Workspace): string {
  if (text.length > LIMITS.resource_length) throw new LimitExceeded("The path", "resource_length");
  const path = isLiteral(text) ? resolvePath(text, workspace.root, styleOf(workspace)) : undefined;
  if (path !== undefined) return path;
  const message = "The path is empty, starts with ~, or does not name one file for certain.";
  throw new CountersignError("invalid_arguments", message);
}

/** What follows a directory in a path, if that is the directory or lies within it. Both are canonical. */
export function below(directory: string, path: string, workspace: Workspace): string | undefined {
  const separator = separatorOf(workspace);
  const start = path.slice(0, directory.length);
  const isSame =
    start === directory || (separator === "\\" && foldCase(start, "strict") === foldCase(directory, "strict"));
  if (!isSame) return undefined;
  const rest = path.slice(directory.length);
  if (rest === "" || directory.endsWith(separator)) return rest;
  return rest.startsWith(separator) ? rest.slice(1) : undefined;
}

/** Follows links for one call. It asks only whether each step is a link, so a missing file leads somewhere too. */
export class Locator {
  readonly #workspace: Workspace;
  readonly #readLink: LinkReader;
  #roots: { given: string; real: string }[] | undefined;

  constructor(workspace: Workspace, readLink: LinkReader) {
    this.#workspace = workspace;
    this.#readLink = readLink;
  }

  async locate(canonical: string): Promise<ResolvedPath> {
    const workspace = this.#workspace;
    this.#roots ??= await this.#followRoots();
    const roots = this.#roots;
    /** The first root that holds a path, and the rest of that path. */
    const findRoot = (path: string, spelling: "given" | "real") => {
      for (const root of roots) {
        const rest = below(root[spelling], path, workspace);
        if (rest !== undefined) return { ...root, rest };
      }
      return undefined;
    };
    const start = findRoot(canonical, "given");
    const { reached, links } = await this.#follow(start?.real ?? workspace.root, start?.rest ?? canonical);

    // A circle that has a link outside is judged there, or the answer would tell that this link exists.
    const end = reached ?? links.find((link) => !findRoot(link, "real")) ?? links[0] ?? canonical;
    const inside = findRoot(end, "real");
    const path = inside === undefined ? end : this.#join(inside.given, inside.rest);
    return { path, realPath: end, hasEnd: reached !== undefined, isInWorkspace: inside !== undefined };
  }

  async #followRoots(): Promise<{ given: string; real: string }[]> {
    const roots = [];
    for (const given of allRoots(this.#workspace)) {
      roots.push({ given, real: (await this.#follow(given, given)).reached ?? given });
    }
    return roots;
  }

  /** Where a path leads from a directory, unless that is nowhere, and the links on the way. */
  async #follow(directory: string, path: string): Promise<{ reached: string | undefined; links: string[] }> {
    const links: string[] = [];
    const ahead: string[] = [];
    let reached = this.#pushNames(directory, path, ahead);

    while (reached !== undefined && ahead.length > 0) {
      const name = ahead.pop() as string;
      const step: string = name === ".." ? this.#parentOf(reached) : this.#join(reached, name);
      const answer = this.#readLink(step);
      // A backend in memory answers at once, and an await would cost more than its answer.
      const target: string | undefined = typeof answer === "object" ? await answer : answer;
      if (target === undefined) reached = step;
      else reached = links.push(step) > LIMITS.file_links ? undefined : this.#pushNames(reached, target, ahead);
    }
    return { reached, links };
  }

  /** Puts a path's names in front of those `ahead`, which are taken from the end, and answers with where they start. */
  #pushNames(directory: string, path: string, ahead: string[]): string | undefined {
    const style = styleOf(this.#workspace);
    const parts = splitPath(path, style);
    if (!parts) return undefined;
    ahead.push(...parts.names.toReversed());
    if (!parts.rooted) return directory;
    return joinPath(parts.volume === undefined ? segmentsOf(directory, style).slice(0, 1) : [parts.volume], style);
  }

  #join(directory: string, rest: string): string {
    const separator = separatorOf(this.#workspace);
    return rest === "" || directory.endsWith(separator) ? directory + rest : directory + separator + rest;
  }

  #parentOf(path: string): string {
    const style = styleOf(this.#workspace);
    const segments = segmentsOf(path, style);
    return joinPath(segments.slice(0, Math.max(1, segments.length - 1)), style);
  }
}

function separatorOf(workspace: Workspace): string {
  return styleOf(workspace) === "posix" ? "/" : "\\";
}
