/**
 * The wildcards that every kind shares. A glob is a string in which NUL is the wildcard. No readable resource holds a
 * NUL, so a literal is a glob too, and one comparison serves a value, a shell's `*.ts` and a delegation's pattern.
 * Nothing here backtracks: for a given pattern, time is linear in the value.
 */
import type { Kleene } from "./kleene.ts";

/** Any run of characters. */
export const WILD = "\0";

/** As a whole item of a sequence, such as a path's segment or a command's word: any number of items. */
export const MANY = WILD + WILD;

export function isLiteral(glob: string): boolean {
  return !glob.includes(WILD);
}

/** Reads a pattern, in which `*` is the wildcard and `[*]` is a star. A backslash would not do: Windows needs it. */
export function toGlob(pattern: string): string {
  return pattern.replace(/\[\*\]|\*/g, (star) => (star === "*" ? WILD : "*"));
}

/** The pattern that matches only `text`. */
export function escapeStars(text: string): string {
  return text.replaceAll("*", "[*]");
}

/** Whether `glob` matches everything that `value` stands for. */
export function fits(glob: string, value: string, wild = WILD): boolean {
  const start = glob.indexOf(wild);
  if (start < 0) return glob === value;
  if (start === glob.length - wild.length) return value.startsWith(glob.slice(0, start));
  const [first = "", ...middle] = glob.split(wild);
  const last = middle.pop() ?? "";
  if (!value.startsWith(first)) return false;
  let from = first.length;
  for (const piece of middle) {
    const at = value.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return value.length - last.length >= from && value.endsWith(last);
}

/** Whether some text fits both. Where each has a wildcard to take in the other's middle, only their ends can clash. */
export function overlaps(left: string, right: string): boolean {
  if (isLiteral(right)) return fits(left, right);
  if (isLiteral(left)) return fits(right, left);
  const [[leftHead, leftTail], [rightHead, rightTail]] = [ends(left), ends(right)];
  return (
    (leftHead.startsWith(rightHead) || rightHead.startsWith(leftHead)) &&
    (leftTail.endsWith(rightTail) || rightTail.endsWith(leftTail))
  );
}

function ends(glob: string): [head: string, tail: string] {
  return [glob.slice(0, glob.indexOf(WILD)), glob.slice(glob.lastIndexOf(WILD) + 1)];
}

/** Whether `pattern` matches every sequence that `value` stands for. */
export function covers(pattern: readonly string[], value: readonly string[]): boolean {
  // Most patterns are a fixed beginning and then anything, which needs no table.
  const open = pattern.indexOf(MANY);
  const fixed = open < 0 ? pattern.length : open;
  for (let at = 0; at < fixed; at++) {
    const item = value[at];
    if (item === undefined || item === MANY || !fits(pattern[at] as string, item)) return false;
  }
  if (open < 0) return value.length === fixed;
  return open === pattern.length - 1 || aligns(pattern.slice(fixed), value.slice(fixed), fits, () => false);
}

/** True if `pattern` matches all that `value` stands for, false if it matches none of it, and otherwise opaque. */
export function compare(pattern: readonly string[], value: readonly string[], mayMeet = overlaps): Kleene {
  if (covers(pattern, value)) return true;
  if (value.every(isLiteral)) return false;
  return aligns(pattern, value, mayMeet, (glob) => mayMeet(glob, WILD)) && "opaque";
}

/** Reads `value` once, keeping which beginnings of `pattern` fit it so far. `spans` is what its MANY may stand for. */
function aligns(
  pattern: readonly string[],
  value: readonly string[],
  meets: (glob: string, item: string) => boolean,
  spans: (glob: string) => boolean,
): boolean {
  let reached = [true];
  for (const [at, glob] of pattern.entries()) reached.push(glob === MANY && reached[at] === true);

  for (const item of value) {
    const next = [item === MANY && reached[0] === true && spans(WILD)];
    for (const [at, glob] of pattern.entries()) {
      if (glob === MANY) next.push(next[at] === true || reached[at + 1] === true);
      else if (item !== MANY) next.push(reached[at] === true && meets(glob, item));
      else next.push((reached[at + 1] === true && spans(WILD)) || (next[at] === true && spans(glob)));
    }
    if (!next.includes(true)) return false;
    reached = next;
  }
  return reached[pattern.length] === true;
}
