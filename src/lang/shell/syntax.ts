/** What can be said of one word without the parser, which is too large for every bundle to carry. */

/** Writes a literal word so that a shell, and a pattern, read it back as it is. */
export function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;
}

/** A program's name without its directory, or the extension that Windows adds. */
export function baseName(program: string): string {
  const start = Math.max(program.lastIndexOf("/"), program.lastIndexOf("\\")) + 1;
  return program.slice(start).replace(/\.(exe|cmd|bat)$/i, "");
}

export function isAssignment(word: string): boolean {
  return /^[A-Za-z_]\w*\+?=/.test(word);
}
