/** Which files a search may read without naming them: source code and prose, which are not where secrets are kept. */
import { MANY, WILD } from "../../glob.ts";
import type { ShellWord } from "../words.ts";

/** Suffixes, and ripgrep's types. */
export const SOURCE =
  "c cc cjs cpp cs css cts dart ex exs go h hpp hs html java js jsx kt lua m md mdx mjs mts php proto py pyi pyx rb " +
  "rs rst scala scss sql svelte swift tex ts tsx vue zig python rust ruby kotlin csharp markdown typescript";

/** The suffixes of `*.py`, `test_*.py` or `*.{ts,tsx}`, if each is one of source code. */
export function sourceSuffixes(glob: string): string[] | undefined {
  const [, one, several] = /^(?:\*\*\/)?[\w*-]+\.(?:(\w+)|\{([\w,]+)\})$/.exec(glob.replaceAll(WILD, "*")) ?? [];
  const suffixes = (one ?? several)?.split(",");
  return suffixes?.every((suffix) => SOURCE.split(" ").includes(suffix)) ? suffixes : undefined;
}

const MOST_SOURCE_GLOBS = 64;

/** The files at any depth in these folders that have one of these names, if each name is one of source code. */
export function sourceFiles(folders: readonly ShellWord[], names: readonly string[]): ShellWord[] | undefined {
  const suffixes = [...new Set(names.flatMap((name) => sourceSuffixes(name)))];
  const count = folders.length * suffixes.length;
  if (count === 0 || count > MOST_SOURCE_GLOBS || suffixes.includes(undefined)) return undefined;
  return folders.flatMap(({ shown, file }) =>
    suffixes.map((suffix) => ({ shown, glob: MANY, file: file && `${file}/${MANY}/${WILD}.${suffix}` })),
  );
}
