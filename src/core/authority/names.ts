import { fits } from "../../lang/glob.ts";

/** Names or patterns, or `"*"` for all. */
export type NamePatterns = "*" | readonly string[];

/** Whether `name` fits `pattern`, in which `*` stands for any run of characters. It never backtracks. */
export function matchesName(pattern: string, name: string): boolean {
  return fits(pattern, name, "*");
}

export function coversName(patterns: NamePatterns, name: string): boolean {
  return patterns === "*" || patterns.some((pattern) => matchesName(pattern, name));
}
