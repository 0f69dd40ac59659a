import { failure, listOf } from "./failure.ts";
import type { SchemaNode } from "./node.ts";
import type { Check, Run } from "./run.ts";

export function* stringChecks({ minLength, maxLength, pattern }: SchemaNode): Iterable<Check> {
  if (minLength !== undefined) {
    const failed = failure("minLength", () => `must have at least ${characters(minLength)}`);
    yield (value, run) => (typeof value === "string" && !isLonger(value, minLength - 1, run) ? failed : undefined);
  }
  if (maxLength !== undefined) {
    const failed = failure("maxLength", () => `must have at most ${characters(maxLength)}`);
    yield (value, run) => (typeof value === "string" && isLonger(value, maxLength, run) ? failed : undefined);
  }
  if (pattern) {
    const failed = failure("pattern", () => `must match the pattern ${listOf([pattern.source])}`);
    yield (value, run) => (typeof value === "string" && !run.matches(pattern, value) ? failed : undefined);
  }
}

/** Whether a string has more than `count` code points. Each is one or two code units, which settles most cases. */
function isLonger(text: string, count: number, run: Run): boolean {
  if (text.length <= count) return false;
  if (text.length > 2 * count) return true;
  run.spendOnText(text.length);
  let codePoints = 0;
  for (const _ of text) codePoints++;
  return codePoints > count;
}

function characters(count: number): string {
  return count === 1 ? "1 character" : `${count} characters`;
}
