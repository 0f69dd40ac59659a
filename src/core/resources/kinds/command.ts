import type { Workspace } from "../../../../schemas/resources.ts";
import { compare, isLiteral, MANY, toGlob } from "../../../lang/glob.ts";
import { baseName, quote } from "../../../lang/shell/syntax.ts";
import type { Matcher } from "../matcher.ts";
import { some } from "../verdict.ts";
import { ignoresCase } from "./path.ts";

const QUOTED = /('[^']*'|"[^"]*")/;
const WORD = /(?:'[^']*'|"[^"]*"|[^\s'"])+/g;

/** The words of a pattern, in which quotes keep spaces and stars. It names leading words, so any may follow. */
function parse(pattern: string): string[] {
  const unquote = (piece: string, at: number) => (at % 2 === 1 ? piece.slice(1, -1) : toGlob(piece));
  const words = (pattern.match(WORD) ?? []).map((word) => word.split(QUOTED).map(unquote).join(""));
  return [...words, MANY];
}

function spellings(words: readonly string[], workspace: Workspace | undefined): (readonly string[])[] {
  const [program = "", ...rest] = words;
  const name = baseName(program);
  const others = new Set([name, ignoresCase(workspace) ? name.toLowerCase() : name]);
  others.delete(program);
  return [words, ...Array.from(others, (other) => [other, ...rest])];
}

/** Simple commands. A pattern gives whole leading words, with `*` for one word and `**` for any number. */
export const commands: Matcher = {
  fault(pattern) {
    const unquoted = pattern.split(QUOTED).filter((_, at) => at % 2 === 0);
    if (pattern.trim() === "") return "must name a program";
    if (unquoted.some((piece) => /['"]/.test(piece))) return "must close its quotes";
    if (unquoted.some((piece) => /[|&;<>()`$]/.test(piece))) {
      return "must be the words of one command, with no operator, redirection or expansion";
    }
    return undefined;
  },
  compile(patterns, manner) {
    const compiled = patterns.map(parse);
    return (workspace) =>
      ({ words = [], runs = [] }) => {
        const tried = manner === "strict" ? [words] : [words, ...runs].flatMap((run) => spellings(run, workspace));
        return some(tried, (command) => some(compiled, (pattern) => compare(pattern, command)));
      };
  },
  extent: (pattern) => ({ value: pattern, words: parse(pattern) }),
  spell: ({ words }) => (words?.every(isLiteral) ? words.map(quote).join(" ") : undefined),
};
