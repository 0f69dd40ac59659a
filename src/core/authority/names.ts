/** Names or patterns, or `"*"` for all. */
export type NamePatterns = "*" | readonly string[];

/** Whether `name` fits `pattern`, in which `*` stands for any run of characters. It never backtracks. */
export function matchesName(pattern: string, name: string): boolean {
  if (!pattern.includes("*")) return pattern === name;
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop() ?? "";
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const piece of middle) {
    const at = name.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return name.length - last.length >= from && name.endsWith(last);
}

export function coversName(patterns: NamePatterns, name: string): boolean {
  return patterns === "*" || patterns.some((pattern) => matchesName(pattern, name));
}
