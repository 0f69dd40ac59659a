/** The arguments that `approvals` and `grants` share: ids, and the terms of a grant. */

import { Failure, type OptionValues, textOptions, WrongUse } from "../command.ts";
import { printError, printJson } from "../terminal.ts";
import { SHORT_LENGTH } from "./layout.ts";

/** Checks ids before any is used, so that a credential given by mistake does not end up in a URL. */
export function readIds(given: readonly string[], prefix: string, listedBy: string): string[] {
  const form = new RegExp(`^(${prefix}_[0-9a-f]{44}|[0-9a-f]{${SHORT_LENGTH},44})$`);
  if (given.length > 0 && given.every((id) => form.test(id))) return [...new Set(given)];
  throw new WrongUse(
    `Name each by its id, or by the id's last ${SHORT_LENGTH} characters, which \`${listedBy}\` shows.`,
  );
}

/**
 * Makes a function that gives the whole of an id. `list` is called at most once, and only for a short one.
 *
 * @param kind What `list` lists, as in "No grant has such an id."
 */
export function idCompleter(kind: string, list: () => Promise<readonly { id: string }[]>) {
  let listed: ReturnType<typeof list> | undefined;
  return async (given: string): Promise<string> => {
    if (given.includes("_")) return given;
    listed ??= list();
    const [match, ...others] = (await listed).map(({ id }) => id).filter((id) => id.endsWith(given));
    if (match === undefined) throw new Failure("not_found", `No ${kind} has an id that ends so.`);
    if (others.length > 0) throw new Failure("ambiguous_id", `It could be ${[match, ...others].join(" or ")}.`);
    return match;
  };
}

/** Acts on each id in turn. A failure is reported and makes the exit code 1, and the rest are still tried. */
export async function forEachId(
  ids: readonly string[],
  json: boolean | undefined,
  act: (id: string) => Promise<void>,
): Promise<void> {
  for (const id of ids) {
    try {
      await act(id);
    } catch (error) {
      const { code, message, lines } = Failure.from(error);
      printError(`countersign: ${id}: ${message}`, ...lines);
      if (json) printJson({ id, error: { code, message } });
      process.exitCode = 1;
    }
  }
}

/** The options that narrow a grant, whether it is made outright or remembers an answer. */
export const TERM_OPTIONS = {
  ...textOptions("lifetime", "uses", "ttl"),
  resource: { type: "string", multiple: true },
  readable: { type: "string", multiple: true },
} as const;

export const TERMS_HELP = `  --resource KIND=PATTERN  Only calls on such resources, as in path=docs/**. Repeat it for more
  --readable PATTERN       With a yes: paths that may be read and not written. Repeat it for more
  --uses N                 Only this many calls
  --ttl DURATION           Such as 30m or 7d. Without it a yes lasts 8h, or a day if permanent, and a no does not expire`;

/** These options as fields for `readOptions`. */
export function termFields(values: OptionValues<typeof TERM_OPTIONS>, defaultLifetime: string, allows: boolean) {
  const { lifetime, resource, readable, uses, ttl } = values;
  if (readable && !allows)
    throw new WrongUse("--readable goes with a yes. To deny a path, use --resource path=PATTERN.");
  return {
    lifetime: ["--lifetime", lifetime ?? defaultLifetime],
    resources: ["--resource", (resource ?? readable) && patternsByKind(resource ?? [])],
    readable: ["--readable", readable],
    uses: ["--uses", uses && Number(uses)],
    ttl: ["--ttl", ttl],
  } as const;
}

function patternsByKind(given: readonly string[]): Record<string, string[]> {
  const patterns = new Map<string, string[]>();
  for (const each of given) {
    const [, kind, pattern] = /^([^=]+)=(.+)$/s.exec(each) ?? [];
    if (!kind || !pattern) throw new WrongUse("--resource must be KIND=PATTERN, such as path=docs/**.");
    patterns.set(kind, [...(patterns.get(kind) ?? []), pattern]);
  }
  return Object.fromEntries(patterns);
}
