/** Paths. The canonical form comes from the text alone, so symbolic links are the caller's to resolve. */

import type { Workspace } from "../../../../schemas/resources.ts";
import { compare, escapeStars, isLiteral, MANY, overlaps, toGlob, WILD } from "../../../lang/glob.ts";
import { and, type Kleene, some } from "../../../lang/kleene.ts";
import { type Argument, foldCase, type Manner, type ResourceKind, readOne } from "../kind.ts";

export type Style = NonNullable<Workspace["style"]>;

export function styleOf(workspace: Workspace | undefined): Style {
  return workspace?.style ?? "posix";
}

export function ignoresCase(workspace: Workspace | undefined): boolean {
  return !(workspace?.case_sensitive ?? styleOf(workspace) === "posix");
}

/** A path taken apart, with `..` still among its names. */
interface PathParts {
  /** `C:` or `\\server\share`, and the empty string for the one volume of POSIX. Absent unless the path is absolute. */
  readonly volume?: string | undefined;
  /** It starts with a separator, or with a volume. */
  readonly rooted: boolean;
  readonly names: readonly string[];
}

const LIKE_A_URL = /^(file:|[a-z][a-z0-9+.-]+:\/\/)/i;
const DRIVE = /^[A-Za-z]:(?=\\)/;
const SHARE = /^\\\\[^\\:?]+\\[^\\:?]+/;
const DEVICE = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)/i;
const SHORT_NAME = /^[^.]{0,6}~\d{1,6}(\.[^.]{1,3})?$/;

/** Undefined for what Windows reads by state or rules of its own: `C:file`, devices, and shares that alias a drive. */
export function splitPath(text: string, style: Style): PathParts | undefined {
  if (style === "posix") {
    const rooted = text.startsWith("/");
    return { volume: rooted ? "" : undefined, rooted, names: named(text.split("/")) };
  }

  const path = text
    .replaceAll("/", "\\")
    .replace(/^\\\\\?\\UNC\\/i, "\\\\")
    .replace(/^\\\\\?\\(?=[A-Za-z]:\\)/, "");
  const volume = DRIVE.exec(path)?.[0].toUpperCase() ?? SHARE.exec(path)?.[0];
  if (volume === undefined) {
    if (/^([A-Za-z]:|\\\\)/.test(path)) return undefined;
    return { rooted: path.startsWith("\\"), names: named(path.split("\\")) };
  }
  if (/[. ](\\|$)|\$$/.test(volume)) return undefined;
  return { volume, rooted: true, names: named(path.slice(volume.length).split("\\")) };
}

function named(names: readonly string[]): string[] {
  return names.filter((name) => name !== "" && name !== ".");
}

/** The volume of a canonical path, and then its names. */
export function segmentsOf(canonical: string, style: Style): string[] {
  const parts = splitPath(canonical, style);
  return [parts?.volume ?? "", ...(parts?.names ?? [])];
}

export function joinPath([volume, ...names]: readonly string[], style: Style): string {
  const separator = style === "posix" ? "/" : "\\";
  return volume + separator + names.join(separator);
}

/** The file that Windows opens for a last name: a stream belongs to its file, and dots and spaces at the end go. */
function windowsFile(name: string): string {
  let end = name.includes(":") ? name.indexOf(":") : name.length;
  while (name[end - 1] === "." || name[end - 1] === " ") end--;
  return name.slice(0, end);
}

/** The canonical form of a directory that the host names. `base` is canonical, or absent if it is not known. */
export function resolveDirectory(text: string, base: string | undefined, style: Style): string | undefined {
  const parts = text === "" || text.startsWith("~") ? undefined : splitPath(text, style);
  if (!parts) return undefined;
  const start = parts.volume === undefined ? base && segmentsOf(base, style) : [parts.volume];
  if (!start) return undefined;

  const segments = parts.rooted ? start.slice(0, 1) : start;
  for (const [at, written] of parts.names.entries()) {
    if (written === "..") {
      if (segments.length > 1 && segments.pop() === MANY) return undefined;
    } else if (style === "posix") {
      segments.push(written);
    } else {
      // Programs differ on whether they trim a directory's name, so only the last name may need it.
      const name = windowsFile(written);
      if (name !== written && at < parts.names.length - 1) return undefined;
      if (name === "" || DEVICE.test(name) || /[<>"|?*]/.test(name)) return undefined;
      segments.push(name);
    }
  }
  return joinPath(segments, style);
}

/** The canonical form of a path that a model wrote, or undefined if it cannot be told which file that is. */
export function resolvePath(text: string, base: string | undefined, style: Style): string | undefined {
  const path = resolveDirectory(text, base, style);
  if (path === undefined || style === "posix") return path;
  // A short name such as `ENV~1` is another name for some file, unless the host itself spells the directory so.
  const known = segmentsOf(base ?? "", style);
  return segmentsOf(path, style).some((name, at) => SHORT_NAME.test(name) && name !== known[at]) ? undefined : path;
}

function readPath(text: string, { cwd, style }: Argument): string | undefined {
  // Some tools take a URL for a path, and would not look for it under the directory.
  return LIKE_A_URL.test(text) ? undefined : resolvePath(text, cwd, style);
}

/** The canonical root, if there is a workspace and its root is absolute. */
export function rootOf(workspace: Workspace | undefined): string | undefined {
  return workspace && resolveDirectory(workspace.root, undefined, styleOf(workspace));
}

/** A workspace for each root, with that root alone. A pattern means all that it means in any of them. */
export function byRoot(workspace: Workspace | undefined): (Workspace | undefined)[] {
  if (!workspace?.roots) return [workspace];
  const { roots, ...first } = workspace;
  return [first, ...roots.map((root) => ({ ...first, root }))];
}

/** A pattern placed in a workspace. */
interface Anchored {
  readonly segments: readonly string[];
  /** The most that a match can mean: opaque where the pattern's start is not known. */
  readonly certainty: Kleene;
}

function parsePattern(pattern: string, style: Style): PathParts | undefined {
  const parts = splitPath(toGlob(pattern), style);
  if (!parts || style === "posix") return parts;
  // A stream is matched as its file, so a pattern for the stream alone would say more than it seems to.
  return parts.names.some((name) => name.includes(":")) ? undefined : { ...parts, names: parts.names.map(windowsFile) };
}

function anchor(parts: PathParts | undefined, root: readonly string[] | undefined, manner: Manner): Anchored {
  if (!parts) return { segments: [MANY], certainty: "opaque" };
  const { volume, rooted, names } = parts;
  const from = (...start: readonly string[]) => ({ segments: [...start, ...names], certainty: true });

  if (volume !== undefined) return from(volume);
  // Whoever forbids `**/.env` means every such file, and whoever permits `**/*.ts` means those of the workspace.
  const floats = !rooted && names[0] === MANY && names.length > 1;
  if (manner === "generous" && (rooted || floats)) return from(WILD);
  if (!root) return { ...from(WILD, MANY), certainty: "opaque" };
  return from(...(rooted ? root.slice(0, 1) : root));
}

function rootSegments(workspace: Workspace | undefined): string[] | undefined {
  const root = rootOf(workspace);
  return root === undefined ? undefined : segmentsOf(root, styleOf(workspace));
}

/** A shell's wildcard does not match the dot that starts a name. */
function shellMayMatch(glob: string, name: string): boolean {
  return !(name.startsWith(WILD) && glob.startsWith(".")) && overlaps(glob, name);
}

function namesIn(path: string): string[] {
  return named(foldCase(path, "generous").split(/[/\\]/));
}

/** A pattern is a glob by segment, and is read in the style of the session's workspace. */
export const paths: ResourceKind = {
  // Marked pure, so that the hook, which only resolves paths, is bundled without their patterns.
  read: /* @__PURE__ */ readOne(readPath),
  syntaxFault(pattern) {
    const names = toGlob(pattern).split(/[/\\]/);
    if (pattern.startsWith("~")) return "must not start with ~: write the directory in full, or start with **/";
    if (names.includes("..")) return "must not have .. as a segment";
    if (names.some((name) => name !== MANY && name.includes(MANY))) return "must have ** only as a whole segment";
    if (/\{[^{},]*,[^{}]*\}/.test(pattern)) return "must not have alternatives in braces: write one pattern for each";
    return undefined;
  },
  compile(patterns, manner) {
    const parsed = {
      posix: patterns.map((pattern) => parsePattern(pattern, "posix")),
      windows: patterns.map((pattern) => parsePattern(pattern, "windows")),
    };
    return (workspace) => {
      const style = styleOf(workspace);
      const roots = byRoot(workspace).map(rootSegments);
      const fold = (segments: readonly string[]) =>
        ignoresCase(workspace) ? segments.map((segment) => foldCase(segment, manner)) : segments;
      const anchored = parsed[style]
        .flatMap((parts) =>
          (parts?.volume === undefined ? roots : [undefined]).map((root) => anchor(parts, root, manner)),
        )
        .map(({ segments, certainty }) => ({ segments: fold(segments), certainty }));

      return ({ value }) => {
        const path = fold(segmentsOf(value, style));
        return some(anchored, ({ segments, certainty }) => and(certainty, compare(segments, path, shellMayMatch)));
      };
    };
  },
  partsOfPattern(pattern) {
    // A grant is read in the style of each session that meets it.
    const [posix = [], windows = []] = (["posix", "windows"] as const).map((style) => {
      const { volume = "", names = [] } = parsePattern(pattern, style) ?? {};
      return namesIn([volume, ...names].join("/"));
    });
    return posix.filter((name) => isLiteral(name) && windows.includes(name));
  },
  partsOf: ({ value }) => namesIn(value),
  extent(pattern, workspace) {
    const style = styleOf(workspace);
    const { segments, certainty } = anchor(parsePattern(pattern, style), rootSegments(workspace), "strict");
    return certainty === true ? { value: joinPath(segments, style) } : undefined;
  },
  exactPattern: ({ value }) =>
    value.endsWith(MANY) ? `${escapeStars(value.slice(0, -MANY.length))}**` : escapeStars(value),
  similarPattern({ value }, style, isTarget) {
    const segments = segmentsOf(value, style);
    const known = segments.findIndex((name) => !isLiteral(name));
    const [own, folder] = known < 0 ? [segments, segments.slice(0, -1)] : [undefined, segments.slice(0, known)];
    // A home, the root or the devices are too much to offer whole, so what lies directly in one stands for itself.
    const isBroad = (names: readonly string[]) =>
      /^((home|users)(\/[^/]*)?|root|dev|proc|sys)?$/i.test(names.slice(1).join("/"));
    const under = (names: readonly string[], rest: string) => joinPath([...names.map(escapeStars), rest], style);
    const isShallow = isTarget && folder.length === segments.length - 1 && segments.at(-1) !== MANY;
    if (!isBroad(folder)) return under(folder, isShallow ? "*" : "**");
    return own && (isTarget || isBroad(own) ? escapeStars(value) : under(own, "**"));
  },
};
