/** The options that narrow a grant, whether it is made outright or remembers an answer. */
import { WrongUse } from "../command.ts";

export const TERM_OPTIONS = {
  lifetime: { type: "string" },
  resource: { type: "string", multiple: true },
  uses: { type: "string" },
  ttl: { type: "string" },
} as const;

export const TERMS_HELP = `  --resource KIND=PATTERN  Only calls on such resources, as in path=docs/**. Repeat it for more
  --uses N                 Only this many calls
  --ttl DURATION           Such as 30m or 7d. Without it a yes lasts 8h, or 24h if permanent, and a no does not expire`;

export interface TermValues {
  lifetime?: string | undefined;
  resource?: string[] | undefined;
  uses?: string | undefined;
  ttl?: string | undefined;
}

/** These options as fields for `readOptions`. */
export function termFields({ lifetime, resource, uses, ttl }: TermValues, defaultLifetime: string) {
  return {
    lifetime: ["--lifetime", lifetime ?? defaultLifetime],
    resources: ["--resource", resource && patternsByKind(resource)],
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
