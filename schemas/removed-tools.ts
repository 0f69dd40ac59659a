/** A publication replaces the whole registry. The service, the client and the command line say so in the same words. */

type Named = { readonly name: string };

/** The names of the tools that `before` has and `after` lacks. */
export function removedTools(before: readonly Named[], after: readonly Named[]): string[] {
  const kept = new Set(after.map(({ name }) => name));
  return before.map(({ name }) => name).filter((name) => !kept.has(name));
}

export function removalText(names: readonly string[]): string {
  const count = names.length === 1 ? "1 tool" : `${names.length} tools`;
  return `This configuration removes ${count} of the active release: ${names.join(", ")}. A tool that is not published is denied.`;
}
