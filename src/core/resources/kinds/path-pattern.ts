import type { Workspace } from "../../../../schemas/resources.ts";
import { compare, escapeStars, MANY, overlaps, toGlob, WILD } from "../../../lang/glob.ts";
import { foldCase, type Manner, type Matcher } from "../matcher.ts";
import { and, some, type Verdict } from "../verdict.ts";
import {
  ignoresCase,
  joinPath,
  type PathParts,
  rootOf,
  type Style,
  segmentsOf,
  splitPath,
  styleOf,
  windowsFile,
} from "./path.ts";

/** A pattern placed in a workspace. */
interface Anchored {
  readonly segments: readonly string[];
  /** The most that a match can mean: opaque where the pattern's start is not known. */
  readonly certainty: Verdict;
}

function parse(pattern: string, style: Style): PathParts | undefined {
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

/** Paths and operands. A pattern is a glob by segment, and is read in the style of the session's workspace. */
export const paths: Matcher = {
  fault(pattern) {
    const names = toGlob(pattern).split(/[/\\]/);
    if (pattern.startsWith("~")) return "must not start with ~: write the directory in full, or start with **/";
    if (names.includes("..")) return "must not have .. as a segment";
    if (names.some((name) => name !== MANY && name.includes(MANY))) return "must have ** only as a whole segment";
    if (/\{[^{},]*,[^{}]*\}/.test(pattern)) return "must not have alternatives in braces: write one pattern for each";
    return undefined;
  },
  compile(patterns, manner) {
    const parsed = {
      posix: patterns.map((pattern) => parse(pattern, "posix")),
      windows: patterns.map((pattern) => parse(pattern, "windows")),
    };
    return (workspace) => {
      const style = styleOf(workspace);
      const root = rootSegments(workspace);
      const fold = (segments: readonly string[]) =>
        ignoresCase(workspace) ? segments.map((segment) => foldCase(segment, manner)) : segments;
      const anchored = parsed[style]
        .map((parts) => anchor(parts, root, manner))
        .map(({ segments, certainty }) => ({ segments: fold(segments), certainty }));

      return ({ value }) => {
        const path = fold(segmentsOf(value, style));
        return some(anchored, ({ segments, certainty }) => and(certainty, compare(segments, path, shellMayMatch)));
      };
    };
  },
  extent(pattern, workspace) {
    const style = styleOf(workspace);
    const { segments, certainty } = anchor(parse(pattern, style), rootSegments(workspace), "strict");
    return certainty === true ? { value: joinPath(segments, style) } : undefined;
  },
  spell: ({ value }) => escapeStars(value),
};
