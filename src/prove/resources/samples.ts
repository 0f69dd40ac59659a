/** Texts and workspaces to try, where an example needs a resource. The evaluator says what each of them matches. */
import type { Workspace } from "../../../schemas/resources.ts";

/** The most texts that are made from two patterns. */
const MOST_BLENDS = 1500;
const MOST_ROOTS = 4;

const ROOT = "/workspace";

/** What matches few patterns, and what cannot be read. */
const PLAIN: Readonly<Record<string, readonly string[]>> = {
  path: ["x", "/x", "~/x"],
  url: ["https://x.example/", "x"],
  email: ["x@x.example", "x"],
  command: ["x", "ls", "$X", "cat $X", "touch x", "x > $X", "curl $X"],
};

/** The ways in which a shell line touches a resource of each kind. */
const IN_A_LINE: Readonly<Record<string, readonly ((text: string) => string)[]>> = {
  command: [(text) => text, (text) => `sudo ${text}`, (text) => `${text} && x`, (text) => `${text} x`],
  path: [(text) => `cat ${text}`, (text) => `echo x > ${text}`, (text) => `cat < ${text}`, (text) => `cat ${text}*`],
  operand: [(text) => `x ${text}`, (text) => `x ${text}*`],
  url: [(text) => `curl ${text}`],
};

/** Texts for an argument of the `declared` kind, the plainest first, from the patterns of each kind that it yields. */
export function textsFor(
  declared: string,
  patterns: ReadonlyMap<string, readonly string[]>,
  blends: boolean,
): string[] {
  const written = (make: (kind: string, patterns: readonly string[]) => string[]) =>
    [...patterns].flatMap(([kind, ofKind]) => {
      const texts = make(kind, ofKind);
      return declared === "command" ? (IN_A_LINE[kind] ?? []).flatMap((write) => texts.map(write)) : texts;
    });
  const plain = written((kind, ofKind) => ofKind.flatMap((pattern) => instancesOf(kind, pattern)));
  const blended = written((kind, ofKind) =>
    blendsOf(blends ? ofKind : []).flatMap((blend) => instancesOf(kind, blend).slice(0, 2)),
  );
  const respelled = plain.flatMap((text) => [text.toUpperCase(), text.replace("@", "+x@"), `${text}x`]);
  return [
    ...new Set([...(PLAIN[declared] ?? ["x", "1"]), ...plain, ...respelled, "", ...blended.slice(0, MOST_BLENDS)]),
  ];
}

function instancesOf(kind: string, pattern: string): string[] {
  const fill = (many: string, one: string) =>
    pattern
      .replace(/^\*\*?$/, (all) => (kind === "url" ? "https://*.example/**" : kind === "email" ? "*@*.example" : all))
      .replace(/^\*:\/\//, "https://")
      .replace(/(?<=\/\/[^/]*):\*/, ":8080")
      .replace(/\s+\$$/, "")
      .replace(/\[\*\]|\*\*\/|\*\*?/g, (star) =>
        star === "[*]" ? "*" : star === "**/" ? many && `${many}/` : star === "**" ? many || one : one,
      );
  const instances = [fill("", "x"), fill("y", "y"), fill("x/y", "1"), fill("", "")];
  if (kind === "url") return [...instances, `${instances[0]?.replace(/\/$/, "")}/x`];
  // What a relative pattern matches may also lie outside the workspace, and the other way round.
  return kind === "path" || kind === "operand" ? [...instances, `/x/${instances[0]}`, `./${instances[0]}`] : instances;
}

/** Patterns that may match what two others both do: the start of one, and all or the end of the other. */
function blendsOf(patterns: readonly string[]): string[] {
  const blends = new Set<string>();
  for (const first of patterns.filter((pattern) => pattern.includes("*"))) {
    for (const second of patterns) {
      if (blends.size > MOST_BLENDS) return [...blends];
      const ends = [second, second.replace(/^.*\*/, "*"), second.replace(/^.*\//, "")];
      for (const end of ends) blends.add(first.replace(/\*+(?=[^*]*$)/, () => end));
    }
  }
  return [...blends];
}

/** One search for an example: in a workspace, with the plain texts or with those made from two patterns as well. */
export interface Trial {
  readonly workspace: Workspace;
  readonly blends: boolean;
}

export const USUAL_TRIALS: readonly Trial[] = [false, true].map((blends) => ({ workspace: { root: ROOT }, blends }));

/** Those in workspaces where these path patterns match something else. */
export function unusualTrials(patterns: readonly string[]): Trial[] {
  const folders = new Set(patterns.flatMap((pattern) => /^[^*/][^*]*(?=\/)/.exec(pattern) ?? []));
  const nested = [...folders].slice(0, MOST_ROOTS).map((folder) => ({ root: ROOT, roots: [`${ROOT}/${folder}`] }));
  const others: Workspace[] = [
    { root: ROOT, case_sensitive: false },
    { root: "/" },
    { root: "C:\\workspace", style: "windows" },
  ];
  return [
    ...others.map((workspace) => ({ workspace, blends: false })),
    ...nested.map((workspace) => ({ workspace, blends: true })),
  ];
}
